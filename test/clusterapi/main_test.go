// Package clusterapi tests mhc-manager with Cluster API's own controllers at work: owners, the built-in check, and clusterctl.
package clusterapi

import (
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{})
}

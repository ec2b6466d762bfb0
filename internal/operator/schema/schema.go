// Package schema follows which fields the installed CRDs of Cluster API have.
package schema

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A write that the API server has pruned leads to a read at most this often.
const minInterval = time.Second

// Schema tells which kinds have no status.deprecated, as from Cluster API 1.16 on.
type Schema struct {
	lacking atomic.Pointer[targets.WithoutDeprecatedStatus]
	pruned  chan struct{}
	others  *ctrllog.KubeAPIWarningLogger
}

// New returns one by which both kinds have it.
func New() *Schema {
	return &Schema{pruned: make(chan struct{}, 1), others: ctrllog.NewKubeAPIWarningLogger(ctrllog.KubeAPIWarningLoggerOptions{Deduplicate: true})}
}

// WithoutDeprecatedStatus returns the result of the last read. A nil Schema has none.
func (s *Schema) WithoutDeprecatedStatus() targets.WithoutDeprecatedStatus {
	if s == nil || s.lacking.Load() == nil {
		return targets.WithoutDeprecatedStatus{}
	}
	return *s.lacking.Load()
}

// HandleWarningHeaderWithContext has the CRDs read again when the API server has dropped that field of a write, as after an upgrade of Cluster API.
func (s *Schema) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, message string) {
	if !strings.Contains(message, `unknown field "status.deprecated`) {
		s.others.HandleWarningHeaderWithContext(ctx, code, agent, message)
		return
	}
	select {
	case s.pruned <- struct{}{}:
	default:
	}
}

// Read reports whether anything has changed. A CRD that cannot be read is taken to be as it was.
func (s *Schema) Read(ctx context.Context, reader client.Reader, log logr.Logger) (changed bool) {
	before := s.WithoutDeprecatedStatus()
	now := before
	for resource, lacks := range map[string]*bool{"machines": &now.Machines, "machinehealthchecks": &now.HealthChecks} {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := reader.Get(ctx, client.ObjectKey{Name: resource + "." + clusterv1.GroupVersion.Group}, crd); err != nil {
			log.Info("Whether a CRD has status.deprecated cannot be read; apply config/rbac again", "resource", resource, "err", err)
		}
		for _, version := range crd.Spec.Versions {
			if version.Name == clusterv1.GroupVersion.Version {
				status := version.Schema.OpenAPIV3Schema.Properties["status"]
				_, has := status.Properties["deprecated"].Properties["v1beta1"]
				*lacks = !has && len(status.Properties) > 0
			}
		}
	}
	if s.lacking.Store(&now); now != before {
		log.Info("Writing status.deprecated only where the CRD has it", "onMachines", !now.Machines, "onHealthChecks", !now.HealthChecks)
	}
	return now != before
}

// Follow reads again at an interval, and after a warning, until ctx ends.
func (s *Schema) Follow(ctx context.Context, reader client.Reader, log logr.Logger, interval time.Duration, changed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.pruned:
		case <-time.After(interval):
		}
		if s.Read(ctx, reader, log) {
			changed()
		}
		time.Sleep(minInterval)
	}
}

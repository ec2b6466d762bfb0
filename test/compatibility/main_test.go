// Package compatibility holds today's code to what each release offered and stored. A folder
// under testdata/releases is the record of one release, so no git history is needed. Never edit one.
package compatibility

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const module = "github.com/mhc-manager/mhc-manager"

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{WebhooksOnly: true})
}

// release is the folder of one release.
type release string

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	for _, folder := range glob(t, sandbox.Root("test", "compatibility", "testdata", "releases", "*")) {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, release(folder)) })
	}
}

func (r release) path(elements ...string) string {
	return filepath.Join(append([]string{string(r)}, elements...)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	return paths
}

// run returns the output of a command of the checkout.
func run(t *testing.T, command string, args ...string) string {
	t.Helper()
	binary, err := sandbox.Build(t.Context(), "./cmd/"+command)
	must(t, err)
	output, err := sandbox.Run(t.Context(), nil, binary, args...)
	must(t, err)
	return output
}

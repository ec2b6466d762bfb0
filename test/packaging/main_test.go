// Package packaging tests what users install: the chart, the rights, the commands and the monitoring.
// Its tests install and uninstall, and so run one after another.
package packaging

import (
	"context"
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{NoCore: true, NotInstalled: true})
}

// tool runs a program of hack/tool.sh against the sandbox.
func tool(ctx context.Context, name string, args ...string) (string, error) {
	path, err := sandbox.Tool(name)
	if err != nil {
		return "", err
	}
	env := []string{"KUBECONFIG=" + box.Management.Kubeconfig}
	for _, variable := range []string{"KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		env = append(env, variable+"="+box.Dir)
	}
	return sandbox.Run(ctx, env, path, args...)
}

func mustRun(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := tool(t.Context(), name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

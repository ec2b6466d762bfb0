// Package hack tests the scripts beside it.
package hack

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestKubebuilderAssetsNeverMakeAToolLinkToItself(t *testing.T) {
	script, err := os.ReadFile("tool.sh")
	if err != nil {
		t.Fatal(err)
	}
	for assets, arrange := range map[string]string{
		"bin/tools": "ln -s ../../cache/etcd bin/tools/etcd",
		"alias":     "ln -s ../../cache/etcd bin/tools/etcd && ln -s bin/tools alias",
		"links":     "cp cache/etcd bin/tools && mkdir links && ln -s ../bin/tools/etcd links",
		"cache":     "true",
	} {
		root := t.TempDir()
		if err := os.WriteFile(filepath.Join(root, "tool.sh"), script, 0o755); err != nil {
			t.Fatal(err)
		}
		command := exec.CommandContext(t.Context(), "sh", "-ec", `mkdir -p hack cache bin/tools; mv tool.sh hack
			printf '#!/bin/sh\necho served\n' >cache/etcd; chmod +x cache/etcd
			`+arrange+`
			hack/tool.sh etcd; bin/tools/etcd`)
		command.Dir, command.Env = root, append(os.Environ(), "KUBEBUILDER_ASSETS="+filepath.Join(root, assets))
		if output, err := command.CombinedOutput(); err != nil || string(output) != "served\n" {
			t.Errorf("with KUBEBUILDER_ASSETS=%s: %v: %s", assets, err, output)
		}
	}
}

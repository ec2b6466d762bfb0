package hack

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

func TestEachKrewArchiveHoldsItsPlatformsPluginAndIsInTheManifest(t *testing.T) {
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"kubectl-mhc-linux-amd64", "kubectl-mhc-darwin-arm64", "mhc-manager-linux-amd64"} {
		must(os.WriteFile(filepath.Join(dir, name), []byte(name), 0o755))
	}
	for _, described := range []string{"v1.2.3", "1.2.3", "v1.2.3-4-gabcdef0-dirty", "0123456", "dev"} {
		must(exec.CommandContext(t.Context(), "./krew.sh", dir, described, "https://releases.example/v1/").Run())
		var manifest struct {
			Spec struct {
				Version   string
				Platforms []struct {
					Selector         struct{ MatchLabels struct{ OS, Arch string } }
					URI, SHA256, Bin string
				}
			}
		}
		written, err := os.ReadFile(filepath.Join(dir, "mhc.yaml"))
		must(err)
		must(yaml.Unmarshal(written, &manifest))
		if _, err := version.ParseSemantic(manifest.Spec.Version); err != nil || len(manifest.Spec.Platforms) != 2 || strings.HasPrefix(manifest.Spec.Version, "v1.2.3") != strings.Contains(described, "1.2.3") {
			t.Fatalf("%v:\n%s", err, written)
		}
		for _, platform := range manifest.Spec.Platforms {
			name := "kubectl-mhc-" + platform.Selector.MatchLabels.OS + "-" + platform.Selector.MatchLabels.Arch
			archive, err := os.ReadFile(filepath.Join(dir, path.Base(platform.URI)))
			must(err)
			binary, err := exec.CommandContext(t.Context(), "tar", "-xzOf", filepath.Join(dir, path.Base(platform.URI)), platform.Bin).Output()
			must(err)
			if string(binary) != name || platform.SHA256 != fmt.Sprintf("%x", sha256.Sum256(archive)) || platform.URI != "https://releases.example/v1/"+name+".tar.gz" {
				t.Errorf("%+v holds %s", platform, binary)
			}
		}
	}
}

package packaging

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestMakeDistGivesProgramsThatRunAndSumsThatMatch(t *testing.T) {
	dist, unpacked, platform := t.TempDir(), t.TempDir(), runtime.GOOS+"-"+runtime.GOARCH
	says := func(program string, args []string, words ...string) string {
		t.Helper()
		output, err := sandbox.Run(t.Context(), nil, program, args...)
		if err == nil {
			err = rig.Contains(output, words...)
		}
		if err != nil {
			t.Fatal(err)
		}
		return output
	}
	const earlier = "kubectl-mhc-plan9-386"
	says("touch", []string{filepath.Join(dist, earlier)})
	says("make", []string{"dist", "DIST=" + dist, "VERSION=v1.2.3", "IMG=registry.example/mhc:v1.2.3", "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH})

	archive := "kubectl-mhc-" + platform + ".tar.gz"
	says("tar", []string{"-xzf", filepath.Join(dist, archive), "-C", unpacked})
	says(filepath.Join(unpacked, "kubectl-mhc"), []string{"--version"}, "v1.2.3")
	says(filepath.Join(dist, "mhc-manager-"+platform), []string{"--version"}, "v1.2.3")

	var sums strings.Builder
	for _, file := range []struct{ name, has string }{
		{"install.yaml", "image: registry.example/mhc:v1.2.3"}, {"kubectl-mhc-" + platform, ""}, {archive, ""}, {"mhc-manager-" + platform, ""},
		{"mhc.yaml", "/releases/download/v1.2.3/" + archive},
	} {
		content, err := os.ReadFile(filepath.Join(dist, file.name))
		if err != nil || !strings.Contains(string(content), file.has) {
			t.Fatalf("%s lacks %q: %v", file.name, file.has, err)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), file.name)
	}
	says("cat", []string{filepath.Join(dist, "checksums.txt")}, strings.SplitAfter(sums.String(), "\n")...)
	if _, err := os.Stat(filepath.Join(dist, earlier)); err == nil {
		t.Error("a file of an earlier run is left")
	}
}

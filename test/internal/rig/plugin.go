package rig

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/mhc-manager/mhc-manager/internal/plugin"
)

// Spaces are what a table pads its cells with.
var Spaces = regexp.MustCompile(` +`)

// Plugin runs a command line of `kubectl mhc` as an administrator, unless that names another kubeconfig.
func (w *World) Plugin(input, line string) (stdout, stderr string, code int) {
	var out, errOut bytes.Buffer
	args := strings.Fields(line)
	after := 1 + strings.Count(args[0], "__complete")
	args = slices.Insert(args, after, "--kubeconfig", w.Box.Management.Kubeconfig, "-n", w.Key.Namespace)
	code = plugin.Run(w.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: &errOut})
	return out.String(), errOut.String(), code
}

// WantExit requires an exit code of the plugin, and words in what it prints.
func (w *World) WantExit(code int, input, line string, words ...string) {
	w.Helper()
	stdout, stderr, got := w.Plugin(input, line)
	w.Logf("$ kubectl mhc %s\n%s", line, stdout+stderr)
	w.Must(cmp.Or(Require(got == code, "it exits with %d, not %d", got, code), Contains(Spaces.ReplaceAllString(stdout+stderr, " "), words...)))
}

// Says is WantExit for a command that succeeds, and asks nothing.
func (w *World) Says(line string, words ...string) {
	w.Helper()
	w.WantExit(0, "", line, words...)
}

package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

// intended returns the safety annotation that a key is, or nearly is.
func intended(key string) string {
	prefix, name := "", strings.ToLower(key)
	if i := strings.LastIndex(name, "/"); i >= 0 {
		prefix, name = name[:i], name[i+1:]
	} else if rest, found := strings.CutPrefix(name, "cluster.x-k8s.io"); found {
		prefix, name = "cluster.x-k8s.io", rest
	}
	name = separators.Replace(name)
	// "paused" is two edits from many words, so only Cluster API's prefix earns that benefit of the doubt.
	ours := levenshtein.ComputeDistance(prefix, "cluster.x-k8s.io") <= 3
	switch {
	case name == "paused" || name == "pause" || ours && levenshtein.ComputeDistance(name, "paused") <= 2:
		return clusterv1.PausedAnnotation
	case levenshtein.ComputeDistance(name, "skipremediation") <= 3 || ours && slices.Contains([]string{"skip", "remediationskip", "noremediation"}, name):
		return clusterv1.MachineSkipRemediationAnnotation
	}
	return ""
}

// typos remembers what each key was meant to be: the Machines of a Cluster share theirs.
type typos map[string]string

// Mistyped explains each label and annotation of a Machine or MachineHealthCheck that looks like protection and is none.
func Mistyped(kind string, object metav1.Object) []string {
	return typos{}.on(kind, object)
}

func (t typos) on(kind string, object metav1.Object) []string {
	var found []string
	inspect := func(form string, keys map[string]string) {
		for key := range keys {
			right, known := t[key]
			if !known {
				right = intended(key)
				t[key] = right
			}
			misplaced := kind != "Machine" && right == clusterv1.MachineSkipRemediationAnnotation
			if right == "" || input.Annotated(object, right) && !misplaced {
				continue
			}
			remedy := "the annotation " + right
			if misplaced {
				remedy += " on a Machine, or " + clusterv1.PausedAnnotation + " here"
			}
			found = append(found, fmt.Sprintf("%s %s has the %s %s, which protects nothing: use %s", kind, object.GetName(), form, text.Line(key, 100), remedy))
		}
	}
	inspect("annotation", object.GetAnnotations())
	inspect("label", object.GetLabels())
	slices.Sort(found)
	return found
}

package lint

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	// These can change a pool's size or labels, or a selector.
	transformers = []string{"patches", "patchesJson6902", "patchesStrategicMerge", "commonLabels", "labels", "replicas", "replacements", "transformers"}
)

func isKustomization(file, kind string) bool {
	return kind == "Kustomization" || (kind == "" || kind == "Component") && slices.Contains(kustomizationNames, filepath.Base(file))
}

// patch is an entry of a kustomization that changes a check or a policy, or may do so.
type patch struct {
	file string
	line int
	// of is what it changes, or empty if its target leaves that open. path is its own file, if it has one.
	of, path string
}

const embeddedCheck = "health check of a Cluster or a ClusterClass"

var (
	// A JSON patch parts a path with slashes, and a replacement with dots.
	holderInPatch   = regexp.MustCompile(`spec[/.](topology|controlPlane|workers)\b|kind"?: *["']?Cluster(Class)?\b`)
	embeddedInPatch = regexp.MustCompile(`\b(healthCheck|machineHealthCheck)\b`)
)

// kustomization takes kustomize's or Flux's. Its patches to checks and policies may be inline, or no objects, and then get no finding of their own.
func (l *Linter) kustomization(file string, source object) {
	l.pools.someAreUnread = l.pools.someAreUnread || slices.ContainsFunc(transformers, func(key string) bool { return hasKey(source.node, key) })
	var search func(*yaml.Node)
	search = func(node *yaml.Node) {
		of, possibly := patchedBy(object{node: node})
		if of != "" || possibly {
			found := patch{file: file, line: source.linesBefore + node.Line, of: of}
			if path := (object{node: node}).field("path"); path != "" {
				found.path = filepath.Join(filepath.Dir(file), path)
			}
			l.patches = append(l.patches, found)
			return
		}
		for _, child := range node.Content {
			search(child)
		}
	}
	search(source.node)
}

// patchedBy returns what a part of a kustomization changes, if that is one of ours. possibly is true of a target that fits those among others.
func patchedBy(part object) (of string, possibly bool) {
	if match := kindInText.FindStringSubmatch(part.node.Value); match != nil {
		return match[1], false
	}
	if holderInPatch.MatchString(part.node.Value) && embeddedInPatch.MatchString(part.node.Value) {
		return embeddedCheck, false
	}
	if part.node.Kind != yaml.MappingNode {
		return "", false
	}
	target := object{node: cmp.Or(part.child("target"), part.child("select"))}
	if target.node == nil || target.node.Kind != yaml.MappingNode {
		return "", false
	}
	if kind := target.field("kind"); slices.Contains(judgedKinds, kind) {
		return kind, false
	}
	return "", slices.ContainsFunc(judgedKinds, func(kind string) bool {
		return mayFit(target.field("kind"), kind) && mayFit(target.field("group"), groups[kind])
	})
}

// mayFit takes a field of a target, which is a regular expression.
func mayFit(pattern, name string) bool {
	fits, _ := regexp.MatchString("^(?:"+pattern+")$", name)
	return fits || pattern == "" || hasVariable(pattern)
}

// operation takes an entry of a JSON patch that is a file of its own, and so does not show its target.
func (l *Linter) operation(file string, source object) {
	if path := source.field("path"); holderInPatch.MatchString(path) && (embeddedInPatch.MatchString(path) || hasEmbeddedCheck(source)) {
		l.patches = append(l.patches, patch{file: file, line: source.line(), of: embeddedCheck})
	}
}

// passOverPatches leaves out one whose own file has such a finding, and one that may change a check where there is none.
func (l *Linter) passOverPatches() {
	told := sets.New[string]()
	for _, finding := range l.report.Findings {
		if finding.passesOver {
			told.Insert(filepath.Clean(finding.File))
		}
	}
	for _, p := range l.patches {
		switch {
		case told.Has(p.path):
		case p.of != "":
			l.passOver(p.file, p.line, Warning, "this is a kustomize patch to a "+p.of+", and is not checked: "+renderOverlay)
		case l.report.Checked > 0:
			l.passOver(p.file, p.line, Warning, "the target of this kustomize patch may be a health check or a policy, and the patch is not checked: name one kind there. Or, "+renderOverlay)
		}
	}
}

package lint

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

// PlainKustomization is the one name of a manifest that has no extension.
const PlainKustomization = "Kustomization"

const embeddedCheck = "health check of a Cluster or a ClusterClass"

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", PlainKustomization}
	// These fields of kustomize, Flux and Argo CD can change a check, or a pool's name, size or labels.
	transformers = []string{
		"patches", "patchesJson6902", "patchesStrategicMerge", "replacements", "transformers", "components", "target", "targets", "vars",
		"commonLabels", "labels", "commonAnnotations", "commonMetadata", "replicas", "namePrefix", "nameSuffix", "postBuild",
	}
	kustomizeFields = append([]string{"namespace", "kind", "path", "select"}, transformers...)

	// A JSON patch parts a path with slashes, and a replacement with dots.
	holderInPatch   = regexp.MustCompile(`spec[/.](topology|controlPlane|workers)\b|kind"?: *["']?Cluster(Class)?\b`)
	checkInPatch    = regexp.MustCompile(`^/spec/(checks|remediation/(triggerIf|templateRef)|maxUnhealthy|unhealthy\w+|nodeStartupTimeout|remediationTemplate)\b`)
	embeddedInPatch = regexp.MustCompile(`\b(healthCheck|machineHealthCheck)\b`)
)

// overlays collects what kustomizations would do, since lint applies none.
type overlays struct {
	patches []patch
	// lastJSONPatch is the file of the last one that changes a check or a policy.
	lastJSONPatch string
	// changing are the kustomizations that have any of the transformers, or set a namespace.
	changing []place
	// namespaces are those that they set.
	namespaces []string
}

type place struct {
	file string
	line int
}

// patch is a part of a kustomization that is known to change a check or a policy.
type patch struct {
	place
	// of is what it changes, and path its own file, if it has one.
	of, path string
}

// isKustomization is also true of the parts of one that may have a file of their own: transformers and replacements.
func isKustomization(file string, source object) bool {
	kind, apiVersion := source.field("kind"), source.field("apiVersion")
	return kind == "Kustomization" || (kind == "" || kind == "Component") && slices.Contains(kustomizationNames, filepath.Base(file)) ||
		apiVersion == "builtin" || kind == "" && source.has("source") && source.has("targets") ||
		strings.HasPrefix(apiVersion, "argoproj.io/") && hasKey(source.node, "kustomize")
}

func (l *Linter) kustomization(file string, source object) {
	normalizeFields(source.node)
	all, here, fields := &l.overlays, place{file, source.line()}, object{node: cmp.Or(source.child("spec"), source.node)}
	transforms := source.field("apiVersion") == "builtin" || slices.ContainsFunc(transformers, func(key string) bool { return hasKey(fields.node, key) })
	if transforms || fields.has("namespace") || fields.has("targetNamespace") {
		all.changing = append(all.changing, here)
	}
	all.namespaces = append(all.namespaces, fields.field("namespace"), fields.field("targetNamespace"))
	l.pools.someAreUnread = l.pools.someAreUnread || transforms
	var search func(*yaml.Node)
	search = func(node *yaml.Node) {
		found := patch{place: place{file, source.linesBefore + node.Line}, of: patchedBy(object{node: node})}
		if found.of == "" {
			for _, child := range node.Content {
				search(child)
			}
			return
		}
		if path := (object{node: node}).field("path"); path != "" {
			found.path = filepath.Join(filepath.Dir(file), path)
		}
		all.patches = append(all.patches, found)
	}
	search(source.node)
}

// normalizeFields spells the fields that are looked for in one way, since kustomize takes them in any letter case.
func normalizeFields(node *yaml.Node) {
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			normalizeFields(child)
		} else if at := slices.IndexFunc(kustomizeFields, func(field string) bool { return strings.EqualFold(field, child.Value) }); at >= 0 {
			child.Value = kustomizeFields[at]
		}
	}
}

// patchedBy returns what a part of a kustomization says that it changes, if that is a check or a policy.
func patchedBy(part object) string {
	if target := cmp.Or(part.child("target"), part.child("select")); target != nil {
		if kind := (object{node: target}).field("kind"); slices.Contains(judgedKinds, kind) {
			return kind
		}
	}
	if match := kindInText.FindStringSubmatch(part.node.Value); match != nil {
		return match[1]
	}
	if holderInPatch.MatchString(part.node.Value) && embeddedInPatch.MatchString(part.node.Value) {
		return embeddedCheck
	}
	return ""
}

// operation takes an entry of a JSON patch that is a file of its own, which gets one finding at most.
func (l *Linter) operation(d *document, source object) {
	found, path := patch{place: place{d.file, source.line()}}, source.field("path")
	switch {
	case slices.Contains(judgedKinds, d.target.kind()):
		found.of = d.target.Kind
	case d.target.kind() == "" && checkInPatch.MatchString(path):
		found.of = checkKind
	case holderInPatch.MatchString(path) && (embeddedInPatch.MatchString(path) || hasEmbeddedCheck(source)):
		found.of = embeddedCheck
	}
	if found.of != "" && l.overlays.lastJSONPatch != d.file {
		l.overlays.lastJSONPatch = d.file
		l.passOverPatch(found)
	}
}

func (l *Linter) passOverPatch(p patch) {
	l.passOver(p.file, p.line, Warning, "this is a kustomize patch to a "+p.of+", and is not checked: "+renderOverlay)
}

// passOverPatches leaves out one whose own file has such a finding.
func (l *Linter) passOverPatches() {
	told := sets.New[string]()
	for _, finding := range l.report.Findings {
		if finding.passesOver {
			told.Insert(filepath.Clean(finding.File))
		}
	}
	for _, p := range l.overlays.patches {
		if !told.Has(p.path) {
			l.passOverPatch(p)
		}
	}
}

// mayJoinNamespaces reports whether a kustomization may bring a check and a pool together that are written apart.
func (o overlays) mayJoinNamespaces(checks []check, all []pool) bool {
	namespaces := sets.New[string]()
	for _, c := range checks {
		namespaces.Insert(c.mhc.Namespace)
	}
	for _, p := range all {
		namespaces.Insert(p.namespace)
	}
	return len(o.changing) > 0 && len(namespaces.Delete("")) > 1 && len(namespaces.Delete(o.namespaces...)) > 0
}

// doubtOverlays gives one warning for all that may change a check without saying so.
func (l *Linter) doubtOverlays() {
	changing := l.overlays.changing
	if len(changing) == 0 || len(l.overlays.patches) > 0 || l.overlays.lastJSONPatch != "" {
		return
	}
	which := "this kustomization is"
	if len(changing) > 1 {
		which = fmt.Sprintf("this kustomization and %d more are", len(changing)-1)
	}
	l.note(Finding{File: changing[0].file, Line: changing[0].line, Severity: Warning, isDoubt: true,
		Message: which + " not applied, and may change a health check or a policy: " + renderOverlay})
}

package lint

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
)

var (
	// sops takes its own field off before an object is applied.
	topFields      = []string{"apiVersion", "kind", "metadata", "spec", "status", "sops"}
	metadataFields = slices.Sorted(maps.Keys(metav1.ObjectMeta{}.SwaggerDoc()))
)

// lintEnvelope finds what the API server refuses outside the spec, in any kind.
func lintEnvelope(root value, kind string) {
	metadata := root.at("metadata")
	lintFields(root, topFields, "check its indentation, since all settings are under spec")
	lintFields(metadata, metadataFields, "check its indentation")
	var annotations map[string]string
	metadata.at("annotations").into(&annotations)
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if problems := validation.IsQualifiedName(strings.ToLower(key)); len(problems) > 0 && !hasVariable(key) {
			metadata.at("annotations").fail("the API server refuses the annotation %s: %s", key, firstRule(problems))
		}
	}
	const lowerCase = "use lower-case letters, digits and hyphens, with a letter or a digit at each end"
	switch name := metadata.at("name"); {
	case root.isPatch:
		// Where the kustomization has a target, any name will do.
	case name.text() == "" && metadata.at("generateName").text() == "":
		name.fail("the %s has no name: give it one, as a string", kind)
	case name.text() != "" && len(validation.IsDNS1123Subdomain(name.text())) > 0:
		name.fail("the API server refuses the name %q: %s, and at most 253 of them", name.text(), lowerCase)
	}
	if namespace := metadata.at("namespace"); namespace.text() != "" && len(validation.IsDNS1123Label(namespace.text())) > 0 {
		namespace.fail("no namespace can be called %q: %s", namespace.text(), lowerCase)
	}
	var written map[string]string
	metadata.at("labels").into(&written)
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(written[key])); len(problems) > 0 && !hasVariable(key+written[key]) {
			metadata.at("labels").fail("the API server refuses the label %s=%s: %s", key, written[key], firstRule(problems))
		}
	}
}

// lintSelectorLabels leaves out a patch, which removes a label in this way, and a value that a variable stands for.
func lintSelectorLabels(spec value) {
	for _, selector := range []string{"selector", "healthCheckSelector", "clusterSelector"} {
		for _, label := range spec.at(selector + ".matchLabels").children() {
			if !label.present() && !spec.isPartial {
				label.fail(`the API server drops a label without a value, so the selector would match more than it says: give it one, or ""`)
			}
		}
	}
}

func lintFields(holder value, known []string, remedy string) {
	fields, _ := holder.data.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if slices.Contains(known, name) {
			continue
		}
		unknown := value{document: holder.document, path: join(holder.path, name)}
		if meant := pitfall.Nearest(name, known); meant == "" {
			unknown.fail("there is no such field: %s", remedy)
		} else {
			unknown.fail("there is no such field: write %s", meant)
		}
	}
}

func firstRule(problems []string) string {
	rule, _, _ := strings.Cut(problems[0], " (e.g.")
	return rule
}

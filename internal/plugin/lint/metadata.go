package lint

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// lintMetadata finds what the API server refuses in that of any kind.
func lintMetadata(metadata value, kind string) {
	const lowerCase = "use lower-case letters, digits and hyphens, with a letter or a digit at each end"
	switch name := metadata.at("name"); {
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
			rule, _, _ := strings.Cut(problems[0], " (e.g.")
			metadata.at("labels").fail("the API server refuses the label %s=%s: %s", key, written[key], rule)
		}
	}
}

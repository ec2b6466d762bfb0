package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"
)

var (
	// A variable in these only names something, and its stand-in does as well.
	namingFields = []string{"clusterName", "selector", "healthCheckSelector", "clusterSelector", "templateRef", "remediationTemplate"}
	textFields   = []string{"name", "namespace", "key", "conditionType", "reasonPattern"}
)

// document knows where each field of one object stands in its file.
type document struct {
	linter *Linter
	file   string
	lines  map[string]int
	// settled are the fields that need no further finding: they have an error, or hold a variable.
	settled map[string]bool
	failed  bool
	// A patch with a target is applied whatever its version.
	target *Target
	// isPartial is true when fields may be missing, as in a patch.
	isPatch, isPartial bool
}

// value is a field of a document, which may be absent.
type value struct {
	*document
	path string
	data any
}

// load reads scalars as kubectl does, to which an unquoted False or no is a boolean.
func (d *document) load(source object) (value, bool) {
	d.lines, d.settled = map[string]int{"": source.line()}, map[string]bool{}
	root := value{document: d}
	plain, err := yaml.Marshal(d.index(source.node, "", source.linesBefore))
	if err == nil {
		plain, err = kubeyaml.YAMLToJSON(plain)
	}
	if err == nil {
		err = json.Unmarshal(plain, &root.data)
	}
	if err != nil {
		root.fail("the object cannot be read (%v): correct its YAML", err)
	}
	return root, err == nil
}

// index notes the line of each field, and returns the node without aliases and comments.
func (d *document) index(node *yaml.Node, path string, linesBefore int) *yaml.Node {
	node = resolve(node)
	plain := &yaml.Node{Kind: node.Kind, Style: node.Style &^ yaml.FlowStyle, Tag: node.Tag, Value: node.Value}
	if hasVariable(node.Value) {
		d.settled[path] = true
	}
	seen := map[string]bool{}
	for i, child := range node.Content {
		inner := fmt.Sprintf("%s[%d]", path, i)
		switch {
		case node.Kind != yaml.MappingNode:
			d.lines[inner] = linesBefore + child.Line
		case i%2 == 0:
			inner = join(path, child.Value)
			d.settled[inner] = d.settled[inner] || hasVariable(child.Value)
			d.lines[inner] = linesBefore + child.Line
			if seen[child.Value] && child.Tag != "!!merge" {
				value{document: d, path: inner}.fail("the field is given twice, and only one would count: remove the other")
			}
			seen[child.Value] = true
		case node.Content[i-1].Tag == "!!merge":
			inner = path
		default:
			inner = join(path, node.Content[i-1].Value)
		}
		plain.Content = append(plain.Content, d.index(child, inner, linesBefore))
	}
	return plain
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func (v value) at(path string) value {
	for name := range strings.SplitSeq(path, ".") {
		fields, _ := v.data.(map[string]any)
		v.path, v.data = join(v.path, name), fields[name]
	}
	return v
}

func (v value) items() []value {
	list, _ := v.data.([]any)
	items := make([]value, len(list))
	for i, item := range list {
		items[i] = value{v.document, fmt.Sprintf("%s[%d]", v.path, i), item}
	}
	return items
}

// children returns the entries of a list, or the fields of an object but for some.
func (v value) children(except ...string) []value {
	inner := v.items()
	fields, _ := v.data.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(except, name) {
			inner = append(inner, value{v.document, join(v.path, name), fields[name]})
		}
	}
	return inner
}

func (v value) present() bool { return v.data != nil }

func (v value) text() string {
	s, _ := v.data.(string)
	return s
}

// into reports whether the value is present and fits the typed target.
func (v value) into(target any) bool {
	encoded, err := json.Marshal(v.data)
	return v.present() && err == nil && json.Unmarshal(encoded, target) == nil
}

// withoutVariables leaves out each field that is a variable where a number, a list or an object may belong. Names keep their stand-ins.
func withoutVariables(data any, inName bool) any {
	switch data := data.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, field := range data {
			isName := inName || slices.Contains(namingFields, name)
			if written, _ := field.(string); !hasVariable(written) || isName || slices.Contains(textFields, name) {
				kept[name] = withoutVariables(field, isName)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(data))
		for i, entry := range data {
			kept[i] = withoutVariables(entry, inName)
		}
		return kept
	}
	return data
}

// line is that of the field, or of the nearest one around it.
func (v value) line() int {
	for path := v.path; ; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if line, found := v.lines[path]; found {
			return line
		}
	}
}

func (v value) report(severity Severity, message string) {
	if !v.settled[v.path] {
		v.linter.note(Finding{File: v.file, Line: v.line(), Severity: severity, Field: v.path, Message: message})
		v.settled[v.path], v.failed = severity == Error, v.failed || severity == Error
	}
}

func (v value) fail(format string, args ...any) { v.report(Error, fmt.Sprintf(format, args...)) }

func (v value) warn(format string, args ...any) { v.report(Warning, fmt.Sprintf(format, args...)) }

// unrendered reports a template's action inside a quoted string.
func unrendered(v value) bool {
	why := whyUnrendered(fmt.Append(nil, v.data))
	if why != "" {
		v.settled[v.path] = false
		v.fail("%s", why)
	}
	return why != ""
}

func (v value) failIf(message string) {
	if message != "" {
		v.fail("%s", message)
	}
}

func (v value) warnIf(message string) {
	if message != "" {
		v.warn("%s", message)
	}
}

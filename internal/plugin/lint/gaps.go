package lint

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
)

// These find what cannot be checked, so that it is not taken to be fine.

// ytt keeps its code in comments, so a template of it is valid YAML.
var (
	yttValue   = regexp.MustCompile(`\s#@ \S`)
	yttControl = regexp.MustCompile(`^#@(overlay/|yaml/| (if|elif|else|for|def)\b)`)
)

// gaps has the first line of each kind in an object, or 0.
type gaps struct {
	// block is a variable on a line of its own.
	block, ytt int
}

// noteGaps gives each line to the object that it is in. ytt's code on a line of its own is about the YAML that follows.
func noteGaps(objects []object, data []byte, blocks []int) {
	var current *object
	number, code := 0, 0
	for line := range bytes.Lines(data) {
		if number++; bytes.HasPrefix(line, []byte("---")) {
			current = nil
		}
		for ; len(objects) > 0 && objects[0].line() <= number; objects = objects[1:] {
			current = &objects[0]
		}
		content := bytes.TrimSpace(line)
		isYAML := len(content) > 0 && content[0] != '#'
		if bytes.Contains(line, []byte("#@")) && (isYAML && yttValue.Match(line) || yttControl.Match(content)) {
			code = cmp.Or(code, number)
		}
		if current == nil {
			continue
		}
		if _, isBlock := slices.BinarySearch(blocks, number); isBlock {
			current.block = cmp.Or(current.block, number)
		}
		if isYAML {
			current.ytt, code = cmp.Or(current.ytt, code), 0
		}
	}
}

// blockFields hold many settings, where any other field has one.
var blockFields = []string{
	"spec", "healthCheck", "machineHealthCheck", "checks", "remediation", "triggerIf", "unhealthyConditions", "unhealthyNodeConditions", "unhealthyMachineConditions",
	"unhealthyExpressions", "defaults", "limits", "detection", "breaker", "pace", "recovery", "rules", "match", "steps",
}

// variableForBlock returns the line of a variable that stands for one of those, or for an entry of one, or 0.
func (o object) variableForBlock(node *yaml.Node) int {
	for i, child := range node.Content {
		key := ""
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			key = node.Content[i-1].Value
		}
		if key == "variables" || key == "patches" {
			// A topology's own may have any field.
			continue
		}
		if slices.Contains(blockFields, key) {
			if hasVariable(child.Value) || child.Kind == yaml.SequenceNode && slices.ContainsFunc(child.Content, func(entry *yaml.Node) bool { return hasVariable(entry.Value) }) {
				return o.linesBefore + child.Line
			}
		}
		if line := o.variableForBlock(child); line > 0 {
			return line
		}
	}
	return 0
}

// miscased returns a key like Kind, of what is meant to be a check or a policy, or nil.
func (o object) miscased() (key *yaml.Node) {
	meant := false
	for pair := range slices.Chunk(o.node.Content, 2) {
		for _, name := range []string{"apiVersion", "kind"} {
			if pair[0].Value != name && strings.EqualFold(pair[0].Value, name) {
				key = cmp.Or(key, pair[0])
			}
		}
		meant = meant || strings.EqualFold(pair[0].Value, "kind") && pitfall.Nearest(pair[1].Value, judgedKinds) != ""
	}
	if !meant {
		return nil
	}
	return key
}

// invisibleSpaces come with text from a web page, and YAML takes them for a part of a key.
const invisibleSpaces = "\u00a0\u200b"

var plainSpaces = strings.NewReplacer("\u00a0", " ", "\u200b", "")

// pastedKey returns the first key with an invisible space, in an object of Cluster API's or ours, or nil.
func (o object) pastedKey() *yaml.Node {
	if !slices.ContainsFunc(o.node.Content, func(field *yaml.Node) bool { return strings.Contains(field.Value, clusterAPI+"/") }) {
		return nil
	}
	return findKey(o.node, func(key string) bool { return strings.ContainsAny(key, invisibleSpaces) })
}

// secondObject returns the line at which another object begins for want of a separator, or 0.
func (o object) secondObject() int {
	seen := map[string]bool{}
	for i := 0; i < len(o.node.Content); i += 2 {
		key := o.node.Content[i]
		name := strings.TrimPrefix(key.Value, "---")
		if (name == "apiVersion" || name == "kind") && (name != key.Value || seen[name] && seen["apiVersion"] && seen["kind"] && seen["metadata"]) {
			return o.linesBefore + key.Line
		}
		seen[name] = true
	}
	return 0
}

// findKey searches all of a node but its aliases.
func findKey(node *yaml.Node, matches func(string) bool) *yaml.Node {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && matches(child.Value) {
			return child
		}
		if inner := findKey(child, matches); inner != nil {
			return inner
		}
	}
	return nil
}

func hasKey(node *yaml.Node, key string) bool {
	return findKey(node, func(written string) bool { return written == key }) != nil
}

var (
	embeddedInText = regexp.MustCompile(`\b(healthCheck|machineHealthCheck)"? *:`)
	kindInText     = regexp.MustCompile(`(?m)(?:^|[{},>])[ \t-]*"?kind"? *: *["']?(` + strings.Join(judgedKinds, "|") + `)\b`)
	// A JSON patch and a replacement have no apiVersion.
	manifestInText = regexp.MustCompile(`(?i)"apiVersion"\s*:\s*"([^"]*/|v1"|builtin")|"(op|fieldPaths)"\s*:`)
	specInText     = regexp.MustCompile(`(?m)^[ \t-]*spec:`)
)

// wrapped calls found with each health check or policy inside another object, as a field or as text.
func wrapped(node *yaml.Node, found func(kind string, line int)) {
	for _, child := range node.Content {
		inner := object{node: child}
		if child.Kind == yaml.MappingNode && slices.Contains(judgedKinds, inner.field("kind")) && inner.has("spec") {
			found(inner.field("kind"), child.Line)
		} else if match := kindInText.FindStringSubmatch(child.Value); match != nil && specInText.MatchString(child.Value) {
			found(match[1], child.Line)
		} else {
			wrapped(child, found)
		}
	}
}

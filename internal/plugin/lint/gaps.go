package lint

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These find what cannot be checked, so that it is not taken to be fine.

// ytt keeps its code in comments, so a template of it is valid YAML.
var yttPattern = regexp.MustCompile(`(^|\s)#@( \S|overlay/|yaml/)`)

// gaps has the first line of each kind in an object, or 0.
type gaps struct {
	// block is a variable on a line of its own.
	block, ytt int
}

// noteGaps gives each line to the object that it is in. An overlay's annotation comes before its object.
func noteGaps(objects []object, data []byte, blocks []int) {
	number, next, inside := 0, 0, false
	for line := range bytes.Lines(data) {
		number++
		inside = inside && !bytes.HasPrefix(line, []byte("---"))
		for ; next < len(objects) && objects[next].line() <= number; next++ {
			inside = true
		}
		if _, isBlock := slices.BinarySearch(blocks, number); isBlock && inside && objects[next-1].block == 0 {
			objects[next-1].block = number
		}
		owner := next - 1
		if !inside || bytes.HasPrefix(line, []byte("#@")) {
			owner = next
		}
		isCode := bytes.Contains(line, []byte("#@")) && yttPattern.Match(line) && (owner < next || bytes.HasPrefix(line, []byte("#@overlay/")))
		if isCode && owner < len(objects) && objects[owner].ytt == 0 {
			objects[owner].ytt = number
		}
	}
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

// hasKey searches all of a node but its aliases.
func hasKey(node *yaml.Node, key string) bool {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key || hasKey(child, key) {
			return true
		}
	}
	return false
}

var (
	kindInText = regexp.MustCompile(`(?m)^[ \t-]*kind: *["']?(` + checkKind + `|` + policyKind + `|` + fleetKind + `)\b`)
	specInText = regexp.MustCompile(`(?m)^[ \t-]*spec:`)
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

package lint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes = 32 << 20
	maxDepth = 200
	// Aliases may add this many nodes to a file.
	maxAliased = 1 << 18
)

// The YAML parser takes no surrogate pair, no escaped slash, and no tab before a value.
var (
	surrogatePattern = regexp.MustCompile(`\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)
	jsonToYAML       = strings.NewReplacer(`\\`, `\\`, `\/`, "/", "\t", " ")
)

// refusal is why a file cannot be read on.
type refusal struct {
	line    int
	message string
}

// object is one Kubernetes object of a file.
type object struct {
	node *yaml.Node
	// linesBefore is the number of lines that the parser did not see.
	linesBefore int
	// gaps are what its YAML does not show.
	gaps
}

func (o object) line() int { return o.linesBefore + o.node.Line }

func (o object) child(key string) *yaml.Node {
	for i := 0; i+1 < len(o.node.Content); i += 2 {
		if o.node.Content[i].Value == key {
			return resolve(o.node.Content[i+1])
		}
	}
	for i := 0; i+1 < len(o.node.Content); i += 2 {
		if o.node.Content[i].Tag == "!!merge" {
			return object{node: resolve(o.node.Content[i+1])}.child(key)
		}
	}
	return nil
}

func (o object) has(key string) bool { return o.child(key) != nil }

func (o object) field(key string) string {
	if child := o.child(key); child != nil {
		return child.Value
	}
	return ""
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func readText(content io.Reader) ([]byte, *refusal) {
	data, err := io.ReadAll(io.LimitReader(content, maxBytes+1))
	if err == nil && len(data) > maxBytes {
		return nil, &refusal{1, "the input is larger than 32 MiB: split it, or pass only the manifests"}
	}
	if err == nil {
		data, err = toUTF8(data)
	}
	if err != nil {
		return nil, &refusal{1, "it cannot be read: " + err.Error()}
	}
	// Files that were joined with cat keep their byte-order marks.
	return bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n")), nil
}

// read returns the objects that come before any refusal.
func read(data []byte, known *variables) ([]object, *refusal) {
	data, blocks := known.substitute(data)

	r := &reader{data: data, sizes: map[*yaml.Node]int{}}
	defer func() { noteGaps(r.objects, data, blocks) }()
	for _, part := range splitJSON(data) {
		if refused := r.parse(part); refused != nil {
			return r.objects, refused
		}
		r.linesBefore += bytes.Count(part, []byte("\n"))
	}
	return r.objects, nil
}

func toUTF8(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return data, err
}

// splitJSON makes YAML of a stream of JSON values. Any other input stays whole.
func splitJSON(data []byte) [][]byte {
	var parts [][]byte
	decoder := json.NewDecoder(bytes.NewReader(data))
	for start := int64(0); ; start = decoder.InputOffset() {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return parts
		} else if err != nil {
			return [][]byte{data}
		}
		part := surrogatePattern.ReplaceAll(data[start:decoder.InputOffset()], []byte(`\ufffd`))
		parts = append(parts, []byte(jsonToYAML.Replace(string(part))))
	}
}

type reader struct {
	data        []byte
	objects     []object
	linesBefore int
	// sizes holds the number of nodes under each anchor.
	sizes   map[*yaml.Node]int
	aliased int
}

func (r *reader) parse(data []byte) *refusal {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			refused := explainSyntax(data, err)
			return &refusal{r.linesBefore + refused.line, refused.message}
		}
		if _, refused := r.measure(&document, 0); refused != nil {
			return refused
		}
		for _, node := range document.Content {
			if node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
				why := cmp.Or(whyUnrendered([]byte(node.Value)), "this is plain text, not a Kubernetes object: pass a manifest in YAML or JSON")
				return cmp.Or(fenceIn(data), &refusal{r.linesBefore + node.Line, why})
			}
			r.collect(node)
		}
	}
}

// measure counts the nodes that expanding the aliases would make, without making them.
func (r *reader) measure(node *yaml.Node, depth int) (int, *refusal) {
	refuse := func(message string) (int, *refusal) { return 0, &refusal{r.linesBefore + node.Line, message} }
	if depth > maxDepth {
		return refuse("it is nested more than 200 levels deep, which no manifest is: check what made the file")
	}
	if node.Kind == yaml.AliasNode {
		size, finished := r.sizes[node.Alias]
		if r.aliased += size; !finished || r.aliased > maxAliased {
			return refuse("its aliases expand without bound: write the values out")
		}
		return size, nil
	}
	// A long string counts by its length, because each alias of it is a copy.
	size := 1 + len(node.Value)/64
	for i, child := range node.Content {
		// {{ .Values.name }} is valid YAML: a mapping whose key is a mapping.
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.MappingNode {
			return refuse(renderFirst(r.data))
		}
		inside, refused := r.measure(child, depth+1)
		if refused != nil {
			return 0, refused
		}
		size += inside
	}
	if node.Anchor != "" {
		r.sizes[node] = size
	}
	return size, nil
}

func (r *reader) collect(node *yaml.Node) {
	o := object{node: resolve(node), linesBefore: r.linesBefore}
	switch {
	case o.node.Kind == yaml.SequenceNode:
		for _, item := range o.node.Content {
			r.collect(item)
		}
	case o.node.Kind != yaml.MappingNode:
	case strings.HasSuffix(o.field("kind"), "List") && o.has("items"):
		r.collect(o.child("items"))
	default:
		r.objects = append(r.objects, o)
	}
}

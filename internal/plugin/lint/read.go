package lint

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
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

	// variableMark begins the stand-in for a clusterctl variable that has no default. It is valid in a name and in a label.
	variableMark = "var0-"
	renderFirst  = "this is a template that has not been rendered: render it first, as in `helm template CHART | kubectl mhc lint -f -`"
)

var (
	variablePattern  = regexp.MustCompile(`\$\{ *(\w+) *(:?[=-]([^}\n]*))?\}`)
	surrogatePattern = regexp.MustCompile(`\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)
	linePattern      = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// A ClusterClass and cloud-init have {{ }} too, but not these words of Helm's.
	actionPattern = regexp.MustCompile(`\{\{[^}\n]*(\.Values|\.Release|\.Chart|\binclude |\btoYaml )`)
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
}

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

// read returns the objects that come before any refusal.
func read(content io.Reader) ([]object, *refusal) {
	data, err := io.ReadAll(io.LimitReader(content, maxBytes+1))
	if err == nil && len(data) > maxBytes {
		return nil, &refusal{1, "the input is larger than 32 MiB: split it, or pass only the manifests"}
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return nil, &refusal{1, "it cannot be read: " + err.Error()}
	}
	// Files that were joined with cat keep their byte-order marks.
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n"))
	data = variablePattern.ReplaceAllFunc(data, substitute)

	r := &reader{sizes: map[*yaml.Node]int{}}
	for _, part := range splitJSON(data) {
		if refused := r.parse(part); refused != nil {
			return r.objects, refused
		}
		r.linesBefore += bytes.Count(part, []byte("\n"))
	}
	return r.objects, nil
}

func substitute(variable []byte) []byte {
	match := variablePattern.FindSubmatch(variable)
	if match[2] != nil {
		return match[3]
	}
	return []byte(variableMark + strings.ToLower(strings.ReplaceAll(string(match[1]), "_", "")))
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
		// YAML has no surrogate pairs, and no tabs before a value.
		part := surrogatePattern.ReplaceAll(data[start:decoder.InputOffset()], []byte(`\ufffd`))
		parts = append(parts, bytes.ReplaceAll(part, []byte("\t"), []byte(" ")))
	}
}

type reader struct {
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
			return r.syntaxError(data, err)
		}
		if _, refused := r.measure(&document, 0); refused != nil {
			return refused
		}
		for _, node := range document.Content {
			if node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
				return &refusal{r.linesBefore + node.Line, "this is plain text, not a Kubernetes object: pass a manifest in YAML or JSON"}
			}
			r.collect(node)
		}
	}
}

func (r *reader) syntaxError(data []byte, err error) *refusal {
	if at := actionPattern.FindIndex(data); at != nil {
		return &refusal{bytes.Count(data[:at[0]], []byte("\n")) + 1, renderFirst}
	}
	if at := bytes.Index(data, []byte("\u00a0")); at >= 0 {
		return &refusal{bytes.Count(data[:at], []byte("\n")) + 1, "this is not valid YAML, and has a no-break space, as text from a web page often does: use plain spaces"}
	}
	line, message := 1, err.Error()
	if match := linePattern.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = message[len(match[0]):]
	}
	return &refusal{r.linesBefore + max(line, 1), "this is not valid YAML (" + message + "): correct it at or just after this line; indent with spaces"}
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
			return refuse(renderFirst)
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
	o := object{resolve(node), r.linesBefore}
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

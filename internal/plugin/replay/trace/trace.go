// Package trace reads the faults that Nodes have had, from a CSV file or the answer of a Prometheus range query.
package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const (
	maxBytes = 256 << 20
	maxSpans = 200_000
	// Each Node gets every type of condition that the trace has.
	maxConditions = 100
	// Each decision looks at all that a Node has.
	maxOverlapping = 100
	// That of a Node's name is the longest that Kubernetes allows, and a reason is cut at the same length.
	maxText = 253
)

// KubeletConditions are on every Node, Ready first. A Machine's NodeHealthy sums them up.
var KubeletConditions = []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}

var errTooLarge = errors.New("it is larger than 256 MiB: take a shorter period, or ask Prometheus only for the samples around faults, as `kubectl mhc replay --help` shows")

// Trace is what has happened to some Nodes. Its times are whole seconds, in UTC.
type Trace struct {
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Notes tell what was joined, left out or supposed.
	Notes []string `json:"notes,omitempty"`
	// Nodes are those with a fault, by name. Faults are by their start.
	Nodes  []*Node  `json:"-"`
	Faults []*Fault `json:"-"`
}

// Node is known to have existed from From until Until.
type Node struct {
	Name, Zone  string
	From, Until time.Time
}

// Fault is an unbroken time in which one condition of a Node was unhealthy. Those with different reasons may overlap.
type Fault struct {
	Node       *Node
	Condition  corev1.NodeConditionType
	Start, End time.Time
	// EndUnseen is true when only the Node or the samples ended, so that the fault may have gone on.
	EndUnseen bool
	// States begin with one at Start.
	States []State
}

// State is what a condition said from an instant on.
type State struct {
	Since  time.Time
	Status corev1.ConditionStatus
	Reason string
}

// Listed has the statuses that checks call unhealthy, by the type of the condition.
type Listed map[corev1.NodeConditionType][]corev1.ConditionStatus

// Add lists one more.
func (l Listed) Add(condition corev1.NodeConditionType, status corev1.ConditionStatus) {
	if !slices.Contains(l[condition], status) {
		l[condition] = append(l[condition], status)
	}
}

// Healthy returns the status that a condition has without a fault.
func (l Listed) Healthy(condition corev1.NodeConditionType) corev1.ConditionStatus {
	if condition == corev1.NodeReady || slices.Contains(l[condition], corev1.ConditionFalse) && !slices.Contains(l[condition], corev1.ConditionTrue) {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

// isHealthy is false where neither Kubernetes nor a check tells.
func (l Listed) isHealthy(condition corev1.NodeConditionType, status corev1.ConditionStatus) bool {
	return pitfall.HealthyNodeStatus(string(condition), string(status)) != "" || len(l[condition]) > 0 && status == l.Healthy(condition) && !slices.Contains(l[condition], status)
}

// Read takes the file's name for its errors.
func Read(name string, content io.Reader, listed Listed) (*Trace, error) {
	b := newBuilder(listed)
	data, err := readAll(content)
	// What is pasted from a chat ends with a Markdown fence. The one that opens it is passed over like any title.
	data = bytes.TrimSuffix(bytes.TrimRight(data, " \t\r\n"), []byte("```"))
	switch start := jsonStart.FindSubmatchIndex(data[:min(len(data), 10_000)]); {
	case err != nil:
	case len(data) == 0:
		err = errors.New("it is empty: check whatever made it")
	case start != nil:
		err = b.addAnswers(data[start[2]:], bytes.Count(data[:start[2]], []byte("\n")))
	default:
		err = b.addTable(data)
	}
	if err == nil {
		err = b.finish()
	}
	if at := (lineError{}); errors.As(err, &at) {
		return nil, fmt.Errorf("%s: line %d: %w", name, at.line, at.error)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &b.Trace, nil
}

func readAll(content io.Reader) ([]byte, error) {
	if file, ok := content.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxBytes {
			return nil, errTooLarge
		}
	}
	data, err := io.ReadAll(io.LimitReader(content, maxBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxBytes {
		return nil, errTooLarge
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return data, err
}

type lineError struct {
	line int
	error
}

// builder collects what either format tells.
type builder struct {
	Trace
	listed Listed
	// These go by the name in lower case.
	nodes      map[string]*Node
	conditions map[string]corev1.NodeConditionType
	spans      []span
}

func newBuilder(listed Listed) *builder {
	b := &builder{listed: listed, nodes: map[string]*Node{}, conditions: map[string]corev1.NodeConditionType{}}
	for _, condition := range slices.Concat(KubeletConditions, slices.Sorted(maps.Keys(listed))) {
		b.conditions[strings.ToLower(string(condition))] = condition
	}
	return b
}

func (b *builder) note(format string, args ...any) {
	b.Notes = append(b.Notes, fmt.Sprintf(format, args...))
}

func (b *builder) node(name, zone string) (*Node, error) {
	if len(name) > maxText {
		return nil, fmt.Errorf("%s is too long for the name of a Node: check the columns and the quotes", quoted(name))
	}
	key := strings.ToLower(name)
	node := b.nodes[key]
	if node == nil {
		node = &Node{Name: name}
		b.nodes[key] = node
	}
	zone = strings.ToLower(text.Cut(zone, maxText))
	if zone != "" && node.Zone != "" && zone != node.Zone {
		return nil, fmt.Errorf("%s is in the zone %s, and earlier in %s: give each Node one zone", quoted(name), quoted(zone), quoted(node.Zone))
	}
	node.Name, node.Zone = max(node.Name, name), cmp.Or(zone, node.Zone)
	return node, nil
}

func (b *builder) condition(written string) (corev1.NodeConditionType, error) {
	key := strings.ToLower(strings.TrimSpace(written))
	if _, known := b.conditions[key]; !known {
		if len(b.conditions) >= maxConditions+len(b.listed) {
			return "", fmt.Errorf("there are over %d types of condition: put what varies into the reason", maxConditions)
		}
		b.conditions[key] = corev1.NodeConditionType(text.Cut(written, maxText))
	}
	return b.conditions[key], nil
}

func statusOf(written string) (corev1.ConditionStatus, error) {
	for _, status := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown} {
		if strings.EqualFold(written, string(status)) {
			return status, nil
		}
	}
	return "", fmt.Errorf("the status is %s: write True, False or Unknown", quoted(written))
}

func (b *builder) add(s span) error {
	if b.spans = append(b.spans, s); len(b.spans) > maxSpans {
		return errors.New("there are over 200,000 faults: take a shorter period")
	}
	return nil
}

func (b *builder) finish() (err error) {
	joined, overlaps := join(b.spans)
	if b.Faults, err = chain(joined); err != nil {
		return err
	}
	if overlaps > 0 {
		b.note("Faults of one Node, condition and reason that overlap count as one: %d were joined to others.", overlaps)
	}
	faulty, unlisted, unseen := map[*Node]bool{}, map[string]bool{}, 0
	for _, fault := range b.Faults {
		faulty[fault.Node] = true
		for _, state := range fault.States {
			if !slices.Contains(b.listed[fault.Condition], state.Status) {
				unlisted[fmt.Sprintf("%s=%s", fault.Condition, state.Status)] = true
			}
		}
		if fault.EndUnseen {
			unseen++
		}
	}
	if len(unlisted) > 0 {
		b.note("No check lists the Node condition %s.", namesOf(unlisted))
	}
	if unseen > 0 {
		b.note("Faults that end only because their Node or the samples do: %d. They might have lasted longer (+), so no deletion for one counts as needless, and a longer timeout may look better than it is.", unseen)
	}
	b.Nodes = slices.SortedFunc(maps.Keys(faulty), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func namesOf(set map[string]bool) string {
	return strings.Join(text.First(slices.Sorted(maps.Keys(set)), 5), ", ")
}

func quoted(written string) string { return fmt.Sprintf("%q", text.Cut(written, 60)) }

package properties

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// model is a Cluster on the fake clock, and what the test itself knows about it.
type model struct {
	*rig.World
	t *rapid.T
	// limit is the breaker's, and maxInFlight is 0 without one.
	limit, maxInFlight int
	ignoresStarting    bool
	traits             map[string][]rig.Trait
	// downSince is when each Node stopped being Ready, or was deleted.
	downSince map[string]time.Time
	made      int
}

func maybe(t *rapid.T, parts *[]string, part string) bool {
	chosen := rapid.Bool().Draw(t, part)
	if chosen {
		*parts = append(*parts, part)
	}
	return chosen
}

func newModel(t *rapid.T, w *rig.World) *model {
	m := &model{World: w, t: t, limit: rapid.IntRange(1, 6).Draw(t, "limit"), traits: map[string][]rig.Trait{}, downSince: map[string]time.Time{}}
	w.AllowMarks(rig.Any)
	w.AllowRequests(1000, rig.Any)
	w.Template()
	check := []string{rig.Limit(fmt.Sprint(m.limit))}
	maybe(t, &check, rig.Reboot)
	w.Check("mhc", check...)
	if rapid.IntRange(0, 3).Draw(t, "policy") > 0 {
		var policy []string
		maybe(t, &policy, "detection: {timeoutClock: Continuous}")
		maybe(t, &policy, "detection: {startupEndsAt: NodeReady}")
		maybe(t, &policy, "detection: {nodeDeletedGraceSeconds: 60, updateGraceSeconds: 600}")
		maybe(t, &policy, "breaker: {cooldownSeconds: 120}")
		maybe(t, &policy, "breaker: {failureDomain: {unhealthyPercent: 60, minUnhealthy: 2}}")
		maybe(t, &policy, "pace: {retry: {limit: 2, backoffSeconds: 60, stableSeconds: 900}}")
		m.ignoresStarting = maybe(t, &policy, "breaker: {ignore: [Starting, Deleting]}")
		if m.maxInFlight = rapid.IntRange(0, 2).Draw(t, "maxInFlight"); m.maxInFlight > 0 {
			policy = append(policy, fmt.Sprintf("pace: {maxInFlight: %d}", m.maxInFlight))
		}
		reboot := rig.RebootStep(200)
		policy = append(policy, rapid.SampledFrom([]string{
			"steps: [{type: Owner}]", "steps: [" + reboot + ", {type: Owner}]", "steps: [" + reboot + ", " + reboot + ", {type: Owner}]", "steps: [" + reboot + "]",
		}).Draw(t, "steps"))
		w.Policy("p", policy...)
	}
	size := rapid.IntRange(2, 5).Draw(t, "size")
	w.Pool(size)
	for i := range size {
		m.add(false, rig.InZone(fmt.Sprint("z", i%2)))
	}
	m.settle()
	return m
}

func (m *model) add(starting bool, traits ...rig.Trait) {
	name := fmt.Sprintf("m%02d", m.made)
	m.made++
	if m.traits[name] = traits; starting {
		traits = append(slices.Clip(traits), rig.NoNode)
	}
	m.Machine(name, traits...)
}

func (m *model) names() []string { return slices.Sorted(maps.Keys(m.traits)) }

func (m *model) snapshot() *targets.Snapshot {
	link := m.Sim.Link
	m.Sim.Link = targets.LinkUp
	snapshot, err := m.Sim.Snapshot(m.Context(), m.Key)
	m.Must(err)
	m.Sim.Link = link
	return snapshot
}

func (m *model) hasNode(name string) bool {
	return m.snapshot().Workload.Nodes[m.NodeName(name)] != nil
}

func (m *model) setReady(name string, status corev1.ConditionStatus) {
	if status == corev1.ConditionTrue {
		delete(m.downSince, name)
	} else if m.downSince[name].IsZero() {
		m.downSince[name] = m.Now().Truncate(time.Second)
	}
	if !m.hasNode(name) {
		m.AddNode(name, m.Ready(status))
		m.SetNodeRef(name)
		return
	}
	m.SetNode(corev1.NodeReady, status, 0, name)
}

func (m *model) toggle(kind, name, key string) {
	annotations := m.GetCheck(name).Annotations
	if kind == rig.Machine {
		annotations = m.GetMachine(name).Annotations
	}
	if _, found := annotations[key]; found {
		m.Unannotate(kind, name, key)
	} else {
		m.Annotate(kind, name, key, "")
	}
}

// replaceMarked does the owner's part.
func (m *model) replaceMarked() {
	for _, name := range m.names() {
		if rig.IsMarked(m.GetMachine(name)) {
			traits := m.traits[name]
			delete(m.traits, name)
			m.Delete(rig.Machine, name)
			m.add(true, traits...)
		}
	}
}

// pass lets time go by, and stops wherever the Plan asks to be woken.
func (m *model) pass(d time.Duration) *healthcheck.Plan {
	for end := m.Now().Add(d); ; {
		plan := m.settle()
		if !m.Now().Before(end) {
			return plan
		}
		if m.Sim.Now = end; !plan.WakeAt.IsZero() && plan.WakeAt.Before(end) {
			m.Sim.Now = plan.WakeAt
		}
	}
}

// disturb makes one thing happen.
func (m *model) disturb() {
	name := rapid.SampledFrom(m.names()).Draw(m.t, "machine")
	switch event := rapid.SampledFrom(strings.Fields(
		"Unknown Unknown Unknown False True wait wait wait wait owner owner delete skip remediate pause pauseCluster link update giveUp")).Draw(m.t, "event"); event {
	case "Unknown", "False", "True":
		m.setReady(name, corev1.ConditionStatus(event))
	case "wait":
		m.pass(time.Duration(rapid.SampledFrom([]int{1, 150, 301, 700}).Draw(m.t, "seconds")) * time.Second)
	case "owner":
		m.replaceMarked()
	case "delete":
		if m.hasNode(name) {
			m.DeleteNode(name)
		}
	case "skip":
		m.toggle(rig.Machine, name, clusterv1.MachineSkipRemediationAnnotation)
	case "remediate":
		m.toggle(rig.Machine, name, clusterv1.RemediateMachineAnnotation)
	case "pause":
		m.toggle(rig.Check, "mhc", clusterv1.PausedAnnotation)
	case "pauseCluster":
		paused := m.snapshot().Cluster.Spec.Paused
		m.EditSpec(rig.Cluster, m.Key.Name, fmt.Sprint("paused: ", paused == nil || !*paused))
	case "link":
		m.Sim.Link = map[targets.Link]targets.Link{targets.LinkUp: targets.LinkDown, targets.LinkDown: targets.LinkUp}[m.Sim.Link]
	case "update":
		m.SetMachine(name, clusterv1.MachineUpdatingCondition, metav1.ConditionTrue, "InPlace", 0)
	case "giveUp":
		if _, err := m.GetRequest(rig.RequestKind, name); err == nil {
			m.EditStatus(rig.RequestKind, name, "phase: Deleting machine")
		}
	}
	m.settle()
}

// calm ends every fault but the broken Nodes, and lets owners and replacements work.
func (m *model) calm() *healthcheck.Plan {
	m.Sim.Link = targets.LinkUp
	m.EditSpec(rig.Cluster, m.Key.Name, "paused: false")
	m.Unannotate(rig.Check, "mhc", clusterv1.PausedAnnotation)
	for quiet := 0; ; {
		made := m.made
		for _, name := range m.names() {
			if !m.GetMachine(name).Status.NodeRef.IsDefined() {
				m.setReady(name, corev1.ConditionTrue)
			}
		}
		plan := m.pass(30 * time.Minute)
		if m.replaceMarked(); m.made > made {
			quiet = 0
		} else if quiet++; quiet == 2 {
			return plan
		}
		if m.made > 100 {
			m.t.Fatal("Machines are replaced for ever")
		}
	}
}

func (m *model) openRecords(snapshot *targets.Snapshot) int {
	return len(slices.DeleteFunc(slices.Clone(snapshot.Records), func(r *v1beta1.MachineRemediation) bool { return r.Spec.Outcome != "" }))
}

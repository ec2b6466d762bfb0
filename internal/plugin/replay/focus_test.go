package replay

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/plugin/lint"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
)

var scenarios = flag.Uint64("scenarios", 150, "How many are played with and without a replay's short cuts.")

type dice struct{ *rand.Rand }

func oneOf[T any](d dice, all ...T) T { return all[d.IntN(len(all))] }

// maybe returns a field of a YAML map in so many of 100 cases.
func (d dice) maybe(percent int, format string, values ...any) string {
	if d.IntN(100) >= percent {
		return ""
	}
	return fmt.Sprintf(format, values...) + ", "
}

func (d dice) steps() string {
	reboot := func(name string) string {
		return fmt.Sprintf("{%stype: External, timeoutSeconds: %d, templateRef: {apiVersion: example.com/v1, kind: RebootTemplate, name: %s}}",
			d.maybe(70, "limit: {count: %d, withinSeconds: %d}", 1+d.IntN(3), oneOf(d, 900, 3600, 86400)), oneOf(d, 600, 1200, 7200), name)
	}
	const owner = "{type: Owner}"
	return "steps: [" + strings.Join(oneOf(d,
		[]string{owner}, []string{reboot("soft")}, []string{reboot("soft"), owner}, []string{reboot("soft"), reboot("hard"), owner},
		[]string{reboot("soft"), "{type: Approval, timeoutSeconds: 3600}", owner}, []string{reboot("soft"), "{type: Approval}", owner},
	), ", ") + "]"
}

// checkWithPolicy selects the pool that all others do.
func (d dice) checkWithPolicy(name, selector, conditions string) string {
	return fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: %[1]s, labels: {policy: %[1]s}},
  spec: {%sclusterName: demo, selector: {matchLabels: {%s}}, checks: {unhealthyNodeConditions: [%s]}}}
---
{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: RemediationPolicy, metadata: {name: %[1]s}, spec: {healthCheckSelector: {matchLabels: {policy: %[1]s}},
  %[5]s}}
---
`, name, d.maybe(30, "remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 40%%}}"), selector, conditions,
		"detection: {"+d.maybe(40, "flapping: {failures: 3, withinSeconds: %d}", oneOf(d, 1800, 7200))+d.maybe(40, "timeoutClock: Continuous")+d.maybe(30, "startupEndsAt: NodeReady")+
			"}, breaker: {"+d.maybe(25, "cooldownSeconds: 300")+d.maybe(25, "ignore: [Starting, Deleting]")+d.maybe(25, "failureDomain: {unhealthyPercent: 50, minUnhealthy: 2}")+
			"}, pace: {"+d.maybe(35, "maxInFlight: %s", oneOf(d, "1", "20%"))+d.maybe(20, "rate: {limit: 3, perSeconds: 3600}")+
			d.maybe(80, "retry: {limit: %d, backoffSeconds: %d, stableSeconds: %d}", 1+d.IntN(3), oneOf(d, 60, 600), oneOf(d, 600, 3600, 7200))+
			"}, "+d.maybe(30, "recovery: {healthyForSeconds: %d}", oneOf(d, 120, 900))+d.steps())
}

func (d dice) manifests() string {
	const ready, gpu = `{type: Ready, status: Unknown, timeoutSeconds: 300}`, `{type: GpuBroken, status: "True", timeoutSeconds: 120}`
	selector := oneOf(d, "pool: a", "pool: a", "pool: a", `cluster.x-k8s.io/control-plane: ""`)
	fleet := oneOf(d, "", "", "", "{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: FleetRemediationPolicy, metadata: {name: all}, spec: {clusterSelector: {}, limits: {maxInFlight: 1}}}")
	if d.IntN(4) == 0 {
		return d.checkWithPolicy("a", selector, ready) + d.checkWithPolicy("b", selector, gpu) + fleet
	}
	return d.checkWithPolicy("a", selector, ready+", "+gpu) + fleet
}

// trace has faults that follow one another within seconds, and within hours.
func (d dice) trace() *trace.Trace {
	t, zones := &trace.Trace{From: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}, oneOf(d, []string{""}, []string{"east", "west"})
	upTo := func(seconds ...int) time.Duration { return time.Duration(1+d.IntN(oneOf(d, seconds...))) * time.Second }
	for place := range 3 + d.IntN(5) {
		node, end := &trace.Node{Name: fmt.Sprint("n", place), Zone: zones[place%len(zones)]}, t.From
		t.Nodes = append(t.Nodes, node)
		for range d.IntN(10) {
			start := end.Add(upTo(300, 3000, 10000, 30000))
			end = start.Add(upTo(200, 1500, 1500, 12000))
			fault := &trace.Fault{Node: node, Condition: corev1.NodeReady, Start: start, End: end,
				States: []trace.State{{Since: start, Status: corev1.ConditionUnknown, Reason: oneOf(d, "Curable", "Broken")}}}
			if d.IntN(4) == 0 {
				fault.Condition, fault.States[0].Status = "GpuBroken", corev1.ConditionTrue
			}
			t.Faults = append(t.Faults, fault)
		}
	}
	slices.SortStableFunc(t.Faults, func(a, b *trace.Fault) int { return a.Start.Compare(b.Start) })
	return t
}

// One short cut is to prune each record as soon as the operator may, so this also shows that pruning changes no decision.
func TestTheShortCutsChangeNoResult(t *testing.T) {
	for seed := range *scenarios {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		var linter lint.Linter
		manifests := d.manifests()
		linter.Add("manifests", strings.NewReader(manifests))
		contents, obstacles, _ := linter.Contents()
		if len(obstacles) > 0 {
			t.Fatalf("%s\nhas %+v", manifests, obstacles)
		}
		settings, err := SettingsOf(contents, "")
		if err != nil {
			t.Fatal(err)
		}
		s := Scenario{Trace: d.trace(), Assumptions: Assumptions{
			Replacement: oneOf(d, 10*time.Minute, time.Hour), Startup: 2 * time.Minute, Reboot: oneOf(d, 90*time.Second, 330*time.Second),
			RebootCures: oneOf(d, nil, []string{CuresAll}, []string{CuresAll}, []string{"Curable"}), Response: oneOf(d, 0, 10*time.Minute, 2*time.Hour),
		}}
		if s.Pool, err = NewPool(s.Trace, len(s.Trace.Nodes)+d.IntN(8), 0); err != nil {
			t.Fatal(err)
		}
		play := func(exhaustive bool) []Totals {
			s.Exhaustive = exhaustive
			result, err := s.Run(t.Context(), settings, func() {})
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			all := []Totals{result.Totals}
			for _, outcome := range result.Outcomes {
				all = append(all, outcome.Totals())
			}
			return all
		}
		if short, whole := play(false), play(true); !reflect.DeepEqual(short, whole) {
			t.Errorf("seed %d: the short cuts change %+v to %+v, under\n%s", seed, whole[0], short[0], manifests)
		}
	}
}

package differential

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// prediction is exactly what we must make of one Machine, and the corrections, by their numbers in docs/differences.md, that went into it.
type prediction struct {
	machine *clusterv1.Machine
	// acting are the checks that select it and are not paused, and judgements is what each makes of it.
	acting     []*clusterv1.MachineHealthCheck
	judgements []judgement
	// paused are the other checks that select it.
	paused      []*clusterv1.MachineHealthCheck
	joint       judgement
	before      machineView
	want        machineView
	corrections []string
}

func (p *prediction) by(correction string, applies bool) {
	if applies && correction != "" {
		p.corrections = append(p.corrections, correction)
	}
}

func (v machineView) failed() bool    { return strings.HasPrefix(v.verdict, "False") }
func (v machineView) repairing() bool { return v.mark != "" || v.request != "" }

func (v machineView) withoutRepair() machineView {
	return machineView{verdict: v.verdict, oldVerdict: v.oldVerdict}
}

func (p *prediction) excluded() bool {
	return annotated(p.machine, clusterv1.PausedAnnotation) || annotated(p.machine, clusterv1.MachineSkipRemediationAnnotation)
}

func (p *prediction) healthy() bool {
	return p.machine.DeletionTimestamp == nil && strings.HasPrefix(p.joint.verdict, "True")
}

func selects(mhc *clusterv1.MachineHealthCheck, m *clusterv1.Machine) bool {
	selector, _ := metav1.LabelSelectorAsSelector(&mhc.Spec.Selector)
	return m.Spec.ClusterName == key.Name && selector.Matches(labels.Set(m.Labels))
}

var reasonsInOrder = []string{"False/HasRemediateAnnotation", "False/UnhealthyMachine", "False/NodeDeleted", "False/NodeStartupTimeout", "False/UnhealthyNode", "", "True/HealthCheckSucceeded"}

// predict settles the verdicts first, since the breakers count them, and then the repairs.
func predict(t *testing.T, builtIn *peer, f *fleet) []*prediction {
	judged := make([][]judgement, len(f.checks))
	for i := range f.checks {
		judged[i] = builtIn.judge(t, f, &f.checks[i])
	}
	all := make([]*prediction, len(f.machines))
	for i := range f.machines {
		p := &prediction{machine: &f.machines[i], before: f.machineView(i), want: f.machineView(i)}
		var paused []judgement
		for c := range f.checks {
			if mhc := &f.checks[c]; selects(mhc, p.machine) && annotated(mhc, clusterv1.PausedAnnotation) {
				paused, p.paused = append(paused, judged[c][i]), append(p.paused, mhc)
			} else if selects(mhc, p.machine) {
				p.acting, p.judgements = append(p.acting, mhc), append(p.judgements, judged[c][i])
			}
		}
		switch all[i] = p; {
		case *f.cluster.Spec.Paused || len(paused)+len(p.acting) == 0:
			p.acting = nil
		case p.excluded():
			p.acting = nil
			p.withdraw("3", true)
		case len(p.acting) == 0:
			p.withdraw("19", !paused[0].failed() && paused[0].doubt == "")
		default:
			p.by("12", len(paused) > 0)
			p.predictVerdict(f)
		}
	}
	predictRepairs(f, all)
	return all
}

// withdraw takes back the repair of a Machine that is not checked any more.
func (p *prediction) withdraw(correction string, dropsVerdict bool) {
	if p.machine.DeletionTimestamp != nil {
		return
	}
	if p.want = p.before.withoutRepair(); dropsVerdict && p.before.failed() {
		p.want = machineView{}
	}
	p.by(correction, p.want != p.before)
}

func (p *prediction) predictVerdict(f *fleet) {
	p.joint = slices.MinFunc(p.judgements, func(a, b judgement) int {
		return slices.Index(reasonsInOrder, a.verdict) - slices.Index(reasonsInOrder, b.verdict)
	})
	p.by("12", len(p.acting) > 1)
	p.by("2", mirrorIsDown(p.machine) && slices.ContainsFunc(p.acting, listsMirror))
	p.by("4", !f.holds(clusterv1.ClusterInfrastructureReadyCondition))
	p.by("18", f.lacksNodeRef(p.machine))
	if p.healthy() && p.awaitsReady(f) && !p.beganUnderPausedCheck(f) {
		p.joint = judgement{doubt: "16"}
		p.by("16", true)
	}
	if p.joint.failed() || p.healthy() {
		p.want.verdict, p.want.oldVerdict = p.joint.verdict, p.joint.oldVerdict
	}
}

// awaitsReady reports whether a request of ours has left its Node in another state than Ready, or than the one that it failed in.
func (p *prediction) awaitsReady(f *fleet) bool {
	ready := f.ready(p.machine)
	return f.byUs && p.before.request != "" && ready != "" && ready != corev1.ConditionTrue &&
		!slices.ContainsFunc(f.lastCauses[p.machine.Name], func(cause fault) bool { return cause.name == "Node Ready" && cause.status == string(ready) })
}

// beganUnderPausedCheck reports whether the check of the Machine's repair has been paused, which leaves it to the others' verdict.
func (p *prediction) beganUnderPausedCheck(f *fleet) bool {
	return slices.ContainsFunc(p.paused, func(mhc *clusterv1.MachineHealthCheck) bool { return p.began(mhc, f.records) })
}

// mayStillHaveItsFault is about a Machine under repair that is now neither failed nor healthy.
func (p *prediction) mayStillHaveItsFault(f *fleet) bool {
	m, causes, node := p.machine, f.lastCauses[p.machine.Name], f.nodes[p.machine.Name]
	inDoubt := slices.ContainsFunc(p.judgements, func(j judgement) bool { return j.doubt != "" })
	var faults []fault
	for _, mhc := range p.acting {
		faults = append(faults, f.faults(m, mhc)...)
	}
	cannotTell := func(cause fault) bool {
		switch {
		case slices.ContainsFunc(faults, func(now fault) bool { return now.name == cause.name }) && f.gateIsClosed(m):
			return true
		case cause.name == "Machine NodeReady":
			return node == nil || slices.ContainsFunc(p.acting, func(mhc *clusterv1.MachineHealthCheck) bool { return f.mirrorIsInDoubt(m, mhc) })
		case cause.name == "Machine InfrastructureReady":
			return node == nil && !f.lists(p.acting, cause.name)
		case strings.HasPrefix(cause.name, "Node "):
			return node == nil
		}
		return false
	}
	follows := func(now fault) bool {
		if p.before.request != "" && !now.since.Before(f.lastRound) {
			return true
		}
		ofItsType := slices.ContainsFunc(causes, func(cause fault) bool { return cause.name == now.name })
		if now.status == "" || f.gateIsClosed(m) || !ofItsType {
			return false
		}
		// The built-in controller does not say since when.
		return f.byUs && !slices.ContainsFunc(causes, func(cause fault) bool {
			return cause.name == now.name && cause.status == now.status && cause.since.Equal(now.since)
		}) ||
			!f.byUs && now.since.After(f.lastRound)
	}
	return p.awaitsReady(f) || inDoubt && slices.ContainsFunc(causes, cannotTell) || slices.ContainsFunc(faults, follows)
}

func (f *fleet) lists(checks []*clusterv1.MachineHealthCheck, name string) bool {
	return slices.ContainsFunc(checks, func(mhc *clusterv1.MachineHealthCheck) bool {
		return slices.ContainsFunc(mhc.Spec.Checks.UnhealthyMachineConditions, func(listed clusterv1.UnhealthyMachineCondition) bool { return "Machine "+listed.Type == name })
	})
}

package differential

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// count is a check's breaker, over the joint verdicts.
type count struct{ expected, healthy, least, most int }

func countOf(mhc *clusterv1.MachineHealthCheck, all []*prediction) (c count) {
	for _, p := range all {
		if slices.Contains(p.acting, mhc) {
			if c.expected++; p.healthy() {
				c.healthy++
			}
		}
	}
	if trigger := mhc.Spec.Remediation.TriggerIf; trigger.UnhealthyInRange != "" {
		_, _ = fmt.Sscanf(trigger.UnhealthyInRange, "[%d-%d]", &c.least, &c.most)
	} else {
		c.most, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(trigger.UnhealthyLessThanOrEqualTo, new(intstr.FromString("100%"))), c.expected, false)
	}
	return c
}

func (c count) allows() bool {
	return c.least <= c.expected-c.healthy && c.expected-c.healthy <= c.most
}

func hasTemplate(mhc *clusterv1.MachineHealthCheck) bool {
	return mhc.Spec.Remediation.TemplateRef.IsDefined()
}

func (p *prediction) began(mhc *clusterv1.MachineHealthCheck, records []v1beta1.MachineRemediation) bool {
	return slices.ContainsFunc(records, func(r v1beta1.MachineRemediation) bool {
		return r.Spec.MachineName == p.machine.Name && r.Spec.Outcome == "" && r.Spec.HealthCheck == mhc.Name
	})
}

// limiting returns the checks whose limits hold: the one that repairs, the one whose template is used, and one that fails the Machine.
func (p *prediction) limiting(records []v1beta1.MachineRemediation) []*clusterv1.MachineHealthCheck {
	fails := func(mhc *clusterv1.MachineHealthCheck) bool {
		return p.judgements[slices.Index(p.acting, mhc)].failed()
	}
	rank := func(mhc *clusterv1.MachineHealthCheck) string {
		return fmt.Sprint(!p.began(mhc, records), !fails(mhc), !hasTemplate(mhc))
	}
	checks := []*clusterv1.MachineHealthCheck{slices.MinFunc(p.acting, func(a, b *clusterv1.MachineHealthCheck) int { return cmp.Compare(rank(a), rank(b)) })}
	for _, is := range []func(*clusterv1.MachineHealthCheck) bool{hasTemplate, fails} {
		if i := slices.IndexFunc(p.acting, is); i >= 0 && !slices.ContainsFunc(checks, is) {
			checks = append(checks, p.acting[i])
		}
	}
	return checks
}

// mayBeAnotherCluster reports whether no Node has ever matched a Machine, and the want of a Node is all that is wrong.
func (p *prediction) mayBeAnotherCluster(f *fleet) bool {
	members := 0
	for _, m := range f.machines {
		if m.Spec.ClusterName == key.Name && f.nodes[m.Name] != nil {
			return false
		} else if m.Spec.ClusterName == key.Name && controlPlane(&m) {
			members++
		}
	}
	known := slices.ContainsFunc(f.checks, func(mhc clusterv1.MachineHealthCheck) bool {
		return strings.Contains(mhc.Annotations[v1beta1.ClusterAnnotation], "kubeSystemUID")
	})
	seemsRestored := !f.holds(clusterv1.ClusterControlPlaneInitializedCondition) && members > 1
	return !known && (p.joint.verdict == "False/NodeDeleted" || p.joint.verdict == "False/NodeStartupTimeout" && seemsRestored)
}

func predictRepairs(f *fleet, all []*prediction) {
	var controlPlaneQueue []*prediction
	for _, p := range all {
		if len(p.acting) == 0 {
			continue
		}
		external := slices.ContainsFunc(p.acting, hasTemplate)
		isOver := func(mhc *clusterv1.MachineHealthCheck) bool { return !countOf(mhc, all).allows() }
		// A mark that one check withdraws is made again if another fails the Machine, and allows it.
		overLimit := slices.ContainsFunc(p.limiting(f.records), isOver) && (!p.joint.failed() || p.before.mark == "" || slices.ContainsFunc(p.limiting(nil), isOver))
		// A pause does not turn a check's reboot into another's replacement.
		held := overLimit || p.mayBeAnotherCluster(f) || !external && slices.ContainsFunc(p.paused, hasTemplate)
		p.by("22", !overLimit && p.mayBeAnotherCluster(f))
		switch {
		case p.machine.DeletionTimestamp != nil:
			p.by("9", external)
		case p.healthy():
			p.want = p.want.withoutRepair()
			p.by("6", external)
			p.by("7", p.before.request != "" && overLimit)
			p.by("20", p.before.mark != "")
		case !p.joint.failed() && p.before.repairing() && (!p.mayStillHaveItsFault(f) || p.beganUnderPausedCheck(f)):
			p.want = machineView{}
			p.by("20", true)
		case p.before.mark != "" && (held || external), p.before.request != "" && !external && p.joint.failed():
			p.by("19", held)
			if p.want = p.want.withoutRepair(); p.joint.failed() && !held {
				controlPlaneQueue = p.begin(f, external, controlPlaneQueue)
			}
		case p.before.repairing():
		case !p.joint.failed() || held:
			p.want = p.want.withoutRepair()
			p.by("8", p.before.requested != "")
		default:
			controlPlaneQueue = p.begin(f, external, controlPlaneQueue)
		}
	}
	predictControlPlaneTurns(f, all, controlPlaneQueue)
}

// predictControlPlaneTurns gives the one request to the most urgent Machine that endangers no quorum.
func predictControlPlaneTurns(f *fleet, all, queue []*prediction) {
	slices.SortStableFunc(queue, func(a, b *prediction) int { return cmp.Compare(a.urgency(f), b.urgency(f)) })
	for _, p := range queue {
		waits := slices.ContainsFunc(all, func(other *prediction) bool {
			return other != p && other.machine.Spec.ClusterName == key.Name && controlPlane(other.machine) &&
				(other.machine.DeletionTimestamp != nil || other.want.repairing() || other.starting() ||
					f.ready(p.machine) == corev1.ConditionTrue && f.ready(other.machine) != corev1.ConditionTrue)
		})
		if p.by("5", waits); !waits {
			p.request()
		}
	}
}

func (p *prediction) starting() bool {
	return len(p.acting) > 0 && !p.joint.failed() && !p.machine.Status.NodeRef.IsDefined()
}

// begin leaves a control plane's request in a queue.
func (p *prediction) begin(f *fleet, external bool, queue []*prediction) []*prediction {
	switch p.want = p.want.withoutRepair(); {
	case !external:
		p.want.mark, p.want.oldMark = "False/WaitingForRemediation", "False/WaitingForRemediation/Warning"
	case !f.template:
		p.want.requested = "False/RemediationTemplateNotFound"
		p.by("8", true)
	case controlPlane(p.machine):
		return append(queue, p)
	default:
		p.request()
	}
	return queue
}

func (p *prediction) request() {
	p.want.requested, p.want.request = "False/WaitingForRemediation", fmt.Sprintf(
		"map[strategy:map[type:Reboot]] map[cluster.x-k8s.io/cluster-name:demo] map[cluster.x-k8s.io/cloned-from-groupkind:%sTemplate.%s cluster.x-k8s.io/cloned-from-name:reboot] [{%s Machine %s %s <nil> <nil>}]",
		requestKind, sandbox.Provider.Group, clusterv1.GroupVersion, p.machine.Name, p.machine.UID)
}

// urgency sorts the annotated first, and then those that have been unhealthy for longest.
func (p *prediction) urgency(f *fleet) string {
	since := time.Now().Truncate(time.Second)
	for _, cause := range f.causes(p.machine, p.acting) {
		if !cause.since.IsZero() && cause.since.Before(since) {
			since = cause.since
		}
	}
	return fmt.Sprint(!annotated(p.machine, clusterv1.RemediateMachineAnnotation), since.UTC().Format(time.RFC3339))
}

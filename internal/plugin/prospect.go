package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// prospect is the next thing that will happen to a Machine, and the command that changes it.
type prospect struct {
	What    string    `json:"what"`
	At      time.Time `json:"at,omitzero"`
	Purpose string    `json:"purpose,omitempty"`
	Command string    `json:"command,omitempty"`
}

func (p prospect) unless(purpose, namespace, format string, args ...any) prospect {
	p.Purpose, p.Command = purpose, "kubectl "+fmt.Sprintf(format, args...)+" -n "+namespace
	return p
}

func prospectOf(ctx context.Context, mgmt *management, c *cluster, m *healthcheck.MachinePlan) (prospect, error) {
	if idle, found := idleProspect(mgmt, c, m); found {
		return idle, nil
	}
	name, namespace := m.Machine.Name, m.Machine.Namespace
	pausable := func(p prospect) prospect {
		return p.unless("To keep it as it is", namespace, "mhc pause machine/%s --for 2h", name)
	}
	deadline := m.Deadline()
	switch {
	case !m.AwaitsApprovalSince.IsZero() && m.Hold == nil:
		return prospect{What: "Its repair waits for approval"}.unless("To see what follows, and approve it", namespace, "mhc approve %s", name), nil
	case c.unreadable() != "":
		lacking := map[bool]string{true: "fleet policy", false: "Node"}[c.hidesFleetPolicy()]
		return prospect{What: "That cannot be told without its " + lacking}.unless("For its controller's account", namespace, "describe machinehealthcheck %s", m.RepairedBy), nil
	case m.Hold != nil:
		return prospect{What: "Its repair is " + fate(m), At: m.Hold.Until, Purpose: m.Hold.Purpose, Command: m.Hold.Command}, nil
	case starts(m):
		return pausable(prospect{What: "It is about to be " + m.Repair}), nil
	case m.Repair != "" && m.State == healthcheck.Healthy:
		return prospect{What: "It has recovered, and " + m.Repair}, nil
	case m.Repair != "":
		return pausable(prospect{What: "Its repair is under way: " + m.Repair}), nil
	case m.State == healthcheck.Healthy:
		return prospect{What: "Nothing, while it stays healthy"}.unless("To have it repaired all the same", namespace, "mhc remediate %s", name), nil
	case deadline.IsZero():
		return prospect{What: "Nothing: no timeout is running"}.unless("To have it repaired", namespace, "mhc remediate %s", name), nil
	}
	later, err := mgmt.decide(ctx, c.Snapshot, deadline)
	if err != nil {
		return prospect{}, err
	}
	then := "only a check that does not act fails it"
	if future := machineIn(later, name); future.State == healthcheck.Failed {
		then = "it fails, and is " + fate(future)
	}
	return pausable(prospect{What: fmt.Sprintf("If nothing changes by %s, %s", when(deadline, mgmt.now), then), At: deadline}), nil
}

// idleProspect covers the Machines that no check acts on now.
func idleProspect(mgmt *management, c *cluster, m *healthcheck.MachinePlan) (prospect, bool) {
	name, namespace := m.Machine.Name, m.Machine.Namespace
	selecting := slices.DeleteFunc(slices.Clone(c.plan.HealthChecks), func(check *healthcheck.CheckPlan) bool {
		return !slices.ContainsFunc(m.Assessments, func(a healthcheck.Assessment) bool { return a.HealthCheck == check.Stored.Name })
	})
	paused := slices.IndexFunc(selecting, func(check *healthcheck.CheckPlan) bool { return check.Paused && !check.Observes })
	switch {
	case !m.Machine.DeletionTimestamp.IsZero():
		return prospect{What: "It is being deleted, which cannot be undone"}.unless("To see what that waits for", namespace, "describe machine %s", name), true
	case len(selecting) == 0:
		return prospect{What: "Nothing: no MachineHealthCheck selects it"}.unless("To compare its labels with the selectors", namespace, "get machine %s --show-labels", name), true
	case c.paused():
		return prospect{What: "Nothing while the Cluster is paused"}.unless("To end that", namespace, `patch cluster %s --type=merge -p '{"spec":{"paused":false}}'`, c.Key.Name), true
	case annotated(m.Machine, clusterv1.PausedAnnotation):
		return prospect{What: "Nothing while it is paused" + pauseTerms(m.Machine)}.unless("To end the pause", namespace, "mhc resume machine/%s", name), true
	case m.State == healthcheck.Excluded:
		return prospect{What: "Nothing while it has the annotation " + clusterv1.MachineSkipRemediationAnnotation}.
			unless("To have it checked again", namespace, "annotate machine %s %s-", name, clusterv1.MachineSkipRemediationAnnotation), true
	case m.State == healthcheck.Unchecked && paused >= 0:
		mhc := selecting[paused].Stored
		return prospect{What: "Nothing while MachineHealthCheck " + mhc.Name + " is paused" + pauseTerms(mhc)}.unless("To end the pause", namespace, "mhc resume mhc/%s", mhc.Name), true
	case m.State == healthcheck.Unchecked:
		kind, policy := rpol.Split(selecting[0].Policy.Name)
		return prospect{What: "Nothing while " + kind + " " + policy + " only observes"}.unless("To change its mode", namespace, "edit %s %s", strings.ToLower(kind), policy), true
	}
	if holder := mgmt.controllerOf(selecting[0].Stored); holder.Liveness == gone {
		what := "Nothing until instance " + holder.Instance + " of mhc-manager runs again"
		if !holder.FailoverAt.IsZero() {
			what += ", or the built-in controller takes over at " + when(holder.FailoverAt, mgmt.now)
		}
		return prospect{
			What:    what,
			Purpose: "To find its Pods", Command: "kubectl get pods -A -l app.kubernetes.io/name=mhc-manager",
		}, true
	}
	return prospect{}, false
}

func pauseTerms(object client.Object) string {
	terms := healthcheck.PauseTerms(object)
	if annotated(object, v1beta1.PauseUntilAnnotation) {
		terms += "; the pause outlasts that time while a Machine under it is failing"
	}
	return terms
}

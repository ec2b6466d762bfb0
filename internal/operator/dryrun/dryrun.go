// Package dryrun tells what a Plan would do, and where the built-in controller has done otherwise.
package dryrun

import (
	"context"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// The built-in controller makes one pass in 15 s, so being later than us is no difference yet.
const builtInDelay = 20 * time.Second

// Trial is the dry run of one Cluster.
type Trial struct {
	// annotations replaces those that a dry run may not write.
	annotations map[types.UID]labels.Set
	seen        map[finding]observation
}

type finding struct {
	machine            types.UID
	action, difference string
}

type observation struct {
	first time.Time
	told  bool
}

// Restore puts what the last pass would have stored into a snapshot.
func (t *Trial) Restore(snapshot *targets.Snapshot) {
	for i, mhc := range snapshot.HealthChecks {
		if annotations := t.annotations[mhc.UID]; annotations != nil {
			restored := *mhc
			restored.Annotations = labels.Merge(mhc.Annotations, annotations)
			snapshot.HealthChecks[i] = &restored
		}
	}
}

// Report logs and counts each finding once. It returns when to look again, or zero.
func (t *Trial) Report(ctx context.Context, key types.NamespacedName, plan *healthcheck.Plan, m *metrics.Metrics, now time.Time) time.Time {
	t.annotations = map[types.UID]labels.Set{}
	for _, check := range plan.HealthChecks {
		desired := check.Desired.Annotations
		t.annotations[check.Stored.UID] = labels.Set{v1beta1.ClocksAnnotation: desired[v1beta1.ClocksAnnotation], v1beta1.ClusterAnnotation: desired[v1beta1.ClusterAnnotation]}
	}

	before := maps.Clone(t.seen)
	t.seen = map[finding]observation{}
	var again time.Time
	// due reports whether a finding has lasted for patience, the first time that it has.
	due := func(f finding, patience time.Duration) bool {
		s, known := before[f]
		if !known {
			s.first = now
		}
		at := s.first.Add(patience)
		if now.Before(at) && (again.IsZero() || at.Before(again)) {
			again = at
		}
		t.seen[f] = observation{first: s.first, told: !now.Before(at)}
		return !s.told && !now.Before(at)
	}
	for _, machine := range plan.Machines {
		action, difference, patience := compare(machine)
		if action != "" && due(finding{machine: machine.Machine.UID, action: action}, 0) {
			log.FromContext(ctx).Info("Dry run: would act", "Machine", machine.Machine.Name, "action", action, "why", grounds(machine))
			m.CountDryAction(key, action)
		}
		if difference != "" && due(finding{machine: machine.Machine.UID, difference: difference}, patience) {
			log.FromContext(ctx).Info("Dry run: differs from the built-in controller", "Machine", machine.Machine.Name, "difference", difference, "why", grounds(machine))
			m.CountDryDifference(key, difference)
		}
	}
	return again
}

// compare names what we would do, and how that differs from what the built-in controller has done once it has lasted for patience.
func compare(machine *healthcheck.MachinePlan) (action, difference string, patience time.Duration) {
	switch planned := machine.Action(); planned {
	case healthcheck.ActionMark, healthcheck.ActionRequest:
		return string(planned), "OnlyWeWouldRepair", builtInDelay
	case healthcheck.ActionUnmark:
		// An owner deletes a marked Machine at once, so there is no time to wait.
		return "Withdraw", "OnlyBuiltInRepairs", 0
	case healthcheck.ActionDeleteRequest:
		return "Withdraw", "OnlyBuiltInRepairs", builtInDelay
	case healthcheck.ActionVerdict:
		return "", "Verdict", builtInDelay
	}
	return "", "", 0
}

func grounds(machine *healthcheck.MachinePlan) string {
	parts := []string{string(machine.State)}
	for _, cause := range machine.Causes {
		parts = append(parts, cause.Message)
	}
	if machine.Hold != nil {
		parts = append(parts, machine.Hold.Message)
	}
	return strings.Join(parts, "; ")
}

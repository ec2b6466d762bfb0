package hold

import (
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// clusterPaused is about the annotation, which owners ignore. Under spec.paused nothing is written at all.
func clusterPaused(in Input) *Hold {
	if !in.Cluster.Annotated {
		return nil
	}
	return &Hold{Message: fmt.Sprintf("the Cluster has the annotation %s; it waits until that is removed", clusterv1.PausedAnnotation)}
}

// healthCheckPaused keeps a pause from handing a Machine to a check with a laxer policy, or with no template.
func healthCheckPaused(in Input) *Hold {
	switch h, byPolicy := PausedCheckOver(in.Machine); {
	case h == nil:
		return nil
	case byPolicy:
		return &Hold{Message: fmt.Sprintf("%s covers it through MachineHealthCheck %s; it waits until that is resumed", rpol.Title(h.Policy.Name), h.Name)}
	default:
		return &Hold{Message: fmt.Sprintf("its repair is by the template of MachineHealthCheck %s; it waits until that is resumed", h.Name)}
	}
}

// PausedCheckOver returns the first paused MachineHealthCheck that a Machine waits for, or nil.
func PausedCheckOver(m *verdict.Machine) (_ *input.HealthCheck, byPolicy bool) {
	for _, h := range m.HealthChecks {
		if waits, byPolicy := m.WaitsFor(h); waits {
			return h, byPolicy
		}
	}
	return nil, false
}

func policyPaused(in Input) *Hold {
	paused := in.Machine.PausedPolicy(in.Cluster)
	if paused == nil {
		return nil
	}
	if until := rpol.PauseOf(paused).Until; !until.IsZero() {
		return &Hold{Until: until, Message: fmt.Sprintf("%s is paused until %s", rpol.Title(paused.Name), text.Time(until))}
	}
	return &Hold{Message: fmt.Sprintf("%s is paused; it waits until that is resumed", rpol.Title(paused.Name))}
}

func poolPaused(in Input) *Hold {
	// A paused MachineSet leaves a mark alone by itself, and Cluster API's own tests pause one to look at its marks.
	if in.Machine.Pool().Kind == "MachineSet" && in.Repair.Step().TemplateRef == nil {
		return nil
	}
	for _, ref := range in.Machine.Pools() {
		if in.Cluster.Snapshot.Pools[ref].Paused {
			return &Hold{Message: fmt.Sprintf("no repair starts in %s %s until its annotation %s is removed", text.Line(ref.Kind, 63), text.Line(ref.Name, 253), clusterv1.PausedAnnotation), Recheck: recheckLater}
		}
	}
	return nil
}

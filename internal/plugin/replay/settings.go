package replay

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/plugin/lint"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// Settings are what one run differs in. Their objects are never changed.
type Settings struct {
	Name string
	// Checks are of one Cluster, and all select the Machines.
	Checks                       []*decode.HealthCheck
	Policies                     []*decode.Policy
	FleetPolicies                []*v1beta1.FleetRemediationPolicy
	MachineLabels, ClusterLabels labels.Set
	// Chosen names the check whose Machines they are, and OtherChecks those of the manifests that select others.
	Chosen      string
	OtherChecks []string
	// HasOwnPolicy is true when the manifests have a RemediationPolicy, in whichever namespace.
	HasOwnPolicy bool
}

// WithoutPolicy returns the checks alone.
func (s Settings) WithoutPolicy() Settings {
	s.Name, s.Policies, s.FleetPolicies, s.HasOwnPolicy = "no policy", nil, nil, false
	return s
}

// SettingsOf takes the Machines of the check that is named, or else of the first that is not for a control plane. The manifests must have a check.
func SettingsOf(manifests lint.Contents, named string) (Settings, error) {
	chosen, err := choose(manifests, named)
	if err != nil {
		return Settings{}, err
	}
	// An object without a namespace is in whichever it is applied to.
	isBeside := func(namespace string) bool {
		return namespace == chosen.Namespace || namespace == "" || chosen.Namespace == ""
	}
	s := Settings{Chosen: manifests.NameOf(chosen), HasOwnPolicy: len(manifests.Policies) > 0, FleetPolicies: manifests.FleetPolicies, MachineLabels: manifests.MachineLabels(chosen), ClusterLabels: manifests.ClusterLabels(chosen)}
	for _, check := range manifests.Checks {
		selector, err := healthcheck.SelectorOf(&check.MachineHealthCheck)
		switch {
		case err != nil || !isBeside(check.Namespace) || !selector.Matches(s.MachineLabels):
			s.OtherChecks = append(s.OtherChecks, manifests.NameOf(check))
		case slices.ContainsFunc(s.Checks, func(other *decode.HealthCheck) bool { return other.Name == check.Name }):
			return s, twice("MachineHealthCheck", manifests.AsWritten(check.Name))
		default:
			s.Checks = append(s.Checks, check.HealthCheck)
		}
	}
	if len(s.Checks) == 0 {
		return s, fmt.Errorf("the selector of MachineHealthCheck %s can match no Machine: correct it", manifests.AsWritten(chosen.Name))
	}
	for _, policy := range manifests.Policies {
		if !isBeside(policy.Namespace) {
			continue
		}
		if slices.ContainsFunc(s.Policies, func(other *decode.Policy) bool { return other.Name == policy.Name }) {
			return s, twice("RemediationPolicy", manifests.AsWritten(policy.Name))
		}
		s.Policies = append(s.Policies, policy)
	}
	return s, nil
}

func choose(manifests lint.Contents, named string) (lint.Check, error) {
	if named == "" {
		return manifests.Checks[max(slices.IndexFunc(manifests.Checks, func(c lint.Check) bool { return !c.ForControlPlane }), 0)], nil
	}
	found, problem := manifests.Find(named), "several MachineHealthChecks are"
	switch {
	case len(found) == 0:
		found, problem = manifests.Checks, "no MachineHealthCheck is"
	case len(found) == 1:
		return found[0], nil
	case found[0].Namespace == found[1].Namespace:
		return lint.Check{}, twice("MachineHealthCheck", named)
	}
	var names []string
	for _, check := range found {
		names = append(names, manifests.NameOf(check))
	}
	return lint.Check{}, fmt.Errorf("%s named %s: pass --check with one of %s", problem, named, strings.Join(text.First(names, 10), ", "))
}

func twice(kind, name string) error {
	return fmt.Errorf("%s %s is there twice: pass one with -f, and the other with --against", kind, name)
}

// ListedBy returns the Node conditions that the checks of any run ask about.
func ListedBy(all ...Settings) trace.Listed {
	listed := trace.Listed{}
	for _, settings := range all {
		for _, check := range settings.Checks {
			for _, condition := range check.Spec.Checks.UnhealthyNodeConditions {
				listed.Add(condition.Type, condition.Status)
			}
			for _, condition := range check.Spec.Checks.UnhealthyMachineConditions {
				listMirrored(listed, condition.Type, corev1.ConditionStatus(condition.Status))
			}
			for _, entry := range check.Expressions {
				for _, query := range expression.Compile(entry.Expression).Queries {
					if status := corev1.ConditionStatus(query.Status); query.Kind == expression.Node {
						listed.Add(corev1.NodeConditionType(query.Type), status)
					} else {
						listMirrored(listed, query.Type, status)
					}
				}
			}
		}
	}
	return listed
}

// listMirrored lists the Node conditions that give a Machine's condition a status.
func listMirrored(listed trace.Listed, ofMachine string, status corev1.ConditionStatus) {
	if status == corev1.ConditionTrue || ofMachine != clusterv1.MachineNodeReadyCondition && ofMachine != clusterv1.MachineNodeHealthyCondition {
		return
	}
	if listed.Add(corev1.NodeReady, status); ofMachine == clusterv1.MachineNodeHealthyCondition && status == corev1.ConditionFalse {
		for _, pressure := range trace.KubeletConditions[1:] {
			listed.Add(pressure, corev1.ConditionTrue)
		}
	}
}

// healthyConditions has the kubelet's first, and then the others that the trace names.
func healthyConditions(t *trace.Trace, settings Settings) []corev1.NodeCondition {
	unhealthy, types := ListedBy(settings), slices.Clone(trace.KubeletConditions)
	for _, fault := range t.Faults {
		if !slices.Contains(types, fault.Condition) {
			types = append(types, fault.Condition)
		}
		for _, state := range fault.States {
			unhealthy.Add(fault.Condition, state.Status)
		}
	}
	conditions := make([]corev1.NodeCondition, len(types))
	for i, condition := range types {
		conditions[i] = corev1.NodeCondition{Type: condition, Status: unhealthy.Healthy(condition)}
	}
	return conditions
}

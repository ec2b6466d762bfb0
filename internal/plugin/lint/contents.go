package lint

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
)

// Contents are the checks and policies of some files, as the API server would store them.
type Contents struct {
	// Checks has those that topologies make too. Those of ClusterClasses are there only if there is no other, and no topology that could have used them.
	Checks        []Check
	Policies      []*decode.Policy
	FleetPolicies []*v1beta1.FleetRemediationPolicy

	pools     []pool
	clusters  []metav1.ObjectMeta
	variables variables

	inSeveralNamespaces bool
}

// Check is a MachineHealthCheck of either version.
type Check struct {
	*decode.HealthCheck
	ForControlPlane bool

	check check
}

// Contents ends the run. It also returns what keeps them from being complete and sound: errors, and all about what was passed over.
// doubts tell of what may change them before they are applied.
func (l *Linter) Contents() (_ Contents, obstacles, doubts []Finding) {
	pools, generated := l.pools.resolve(l.checks)
	checks := slices.Concat(l.checks, generated)
	if len(checks) == 0 && !slices.ContainsFunc(l.pools.clusters, func(cluster topology) bool { return cluster.holder.present() }) {
		checks = l.classChecks
	}
	c := Contents{Policies: l.policies.own, FleetPolicies: l.policies.ofFleet, pools: pools, clusters: l.policies.clusters, variables: l.variables}
	for _, check := range checks {
		c.Checks = append(c.Checks, Check{check.typed(), check.example().isControlPlane(), check})
		c.inSeveralNamespaces = c.inSeveralNamespaces || check.mhc.Namespace != checks[0].mhc.Namespace
	}
	for _, spec := range l.specs {
		if field, found := firstVariable(spec); found {
			delete(field.settled, field.path)
			field.fail("a variable without a default has no value here: fill it in, as `clusterctl generate` does")
		}
	}
	for _, finding := range l.finish(pools, generated).Findings {
		if finding.Severity == Error || finding.passesOver {
			obstacles = append(obstacles, finding)
		} else if finding.isDoubt {
			doubts = append(doubts, finding)
		}
	}
	return c, obstacles, doubts
}

func firstVariable(v value) (value, bool) {
	for _, each := range v.children(namingFields...) {
		if field, found := firstVariable(each); found {
			return field, true
		}
	}
	// A $ in a rule's pattern or in an expression is no variable.
	return v, standInPattern.MatchString(v.text())
}

func (c check) typed() *decode.HealthCheck {
	typed, spec, names := &decode.HealthCheck{MachineHealthCheck: *c.mhc}, c.spec, c.names
	seconds := func(timeout value) *int32 {
		if length, ok := duration(timeout); ok {
			return new(int32(min(length/time.Second, 1<<31-1)))
		}
		return nil
	}
	checks, remediation := &typed.Spec.Checks, &typed.Spec.Remediation
	checks.NodeStartupTimeoutSeconds = seconds(spec.at(names.startup))
	for _, item := range spec.at(names.nodeConditions).items() {
		checks.UnhealthyNodeConditions = append(checks.UnhealthyNodeConditions, clusterv1.UnhealthyNodeCondition{
			Type: corev1.NodeConditionType(item.at("type").text()), Status: corev1.ConditionStatus(item.at("status").text()), TimeoutSeconds: seconds(item.at(names.timeout)),
		})
	}
	for _, item := range spec.at(names.machineConditions).items() {
		checks.UnhealthyMachineConditions = append(checks.UnhealthyMachineConditions, clusterv1.UnhealthyMachineCondition{
			Type: item.at("type").text(), Status: metav1.ConditionStatus(item.at("status").text()), TimeoutSeconds: seconds(item.at(names.timeout)),
		})
	}
	spec.at("checks.unhealthyExpressions").into(&typed.Expressions)
	spec.at(names.limit).into(&remediation.TriggerIf.UnhealthyLessThanOrEqualTo)
	spec.at(names.template).into(&remediation.TemplateRef)
	remediation.TriggerIf.UnhealthyInRange = spec.at(names.bounds).text()
	return typed
}

// NameOf returns a check's name as it is written, behind its namespace if other checks are in others.
func (c Contents) NameOf(check Check) string {
	if c.inSeveralNamespaces {
		return c.AsWritten(check.Namespace + "/" + check.Name)
	}
	return c.AsWritten(check.Name)
}

// Find returns the checks with a name, which may have the namespace before it.
func (c Contents) Find(name string) []Check {
	return slices.DeleteFunc(slices.Clone(c.Checks), func(check Check) bool {
		return c.AsWritten(check.Name) != name && c.AsWritten(check.Namespace+"/"+check.Name) != name
	})
}

// HasPolicy reports whether there is one of either kind.
func (c Contents) HasPolicy() bool { return len(c.Policies)+len(c.FleetPolicies) > 0 }

// MachineLabels returns those of the first pool of workers that a check selects, or else the least that it needs.
func (c Contents) MachineLabels(of Check) labels.Set {
	if i := slices.IndexFunc(c.pools, func(p pool) bool { return !p.isControlPlane() && of.check.selects(p) }); i >= 0 {
		return c.pools[i].labels
	}
	return labels.Merge(of.check.example().labels, labels.Set{clusterv1.ClusterNameLabel: of.Spec.ClusterName})
}

// ClusterLabels returns those of a check's Cluster, if that is among the files.
func (c Contents) ClusterLabels(of Check) labels.Set {
	for _, cluster := range c.clusters {
		if cluster.Name == of.Spec.ClusterName && cluster.Namespace == of.Namespace {
			return cluster.Labels
		}
	}
	return nil
}

// WithChecksOf returns its policies beside the checks, pools and Clusters of other files.
func (c Contents) WithChecksOf(other Contents) Contents {
	c.Checks, c.inSeveralNamespaces, c.pools, c.clusters = other.Checks, other.inSeveralNamespaces, other.pools, slices.Concat(c.clusters, other.clusters)
	return c
}

// NextLinter returns one for other files, in which each variable has the same stand-in.
func (c Contents) NextLinter() *Linter { return &Linter{variables: c.variables} }

// AsWritten puts the variables back into a name.
func (c Contents) AsWritten(name string) string { return c.variables.asWritten(name) }

package lint

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// check is a MachineHealthCheck whose selector is sound.
type check struct {
	mhc      *clusterv1.MachineHealthCheck
	selector labels.Selector
	root     value
	limit    value
}

// pool is a MachineDeployment or a control plane, with the labels of its Machines.
type pool struct {
	namespace string
	labels    labels.Set
	// replicas is negative when the manifest does not say.
	replicas int
}

func (l *Linter) addCheck(root value, names layout) {
	mhc := &clusterv1.MachineHealthCheck{}
	if metadata := root.at("metadata"); metadata.present() && !metadata.into(&mhc.ObjectMeta) {
		metadata.fail("a name, label or annotation is not a string: put its value in quotes")
	}
	for _, message := range healthcheck.Mistyped(checkKind, mhc) {
		root.at("metadata").warn("%s", message)
	}
	mhc.Spec.ClusterName = root.at("spec.clusterName").text()
	written := root.at("spec.selector")
	if !written.into(&mhc.Spec.Selector) || mhc.Spec.ClusterName == "" {
		return
	}
	selector, err := healthcheck.SelectorOf(mhc)
	switch fields, _ := written.data.(map[string]any); {
	case err != nil && strings.Contains(err.Error(), variableMark):
	case err != nil:
		written.fail("correct the selector: %v", err)
	case len(mhc.Spec.Selector.MatchLabels)+len(mhc.Spec.Selector.MatchExpressions) > 0:
		c := check{mhc: mhc, selector: selector, root: root}
		if !root.at("spec").at(names.bounds).present() {
			c.limit = root.at("spec").at(names.limit)
		}
		l.checks = append(l.checks, c)
	case len(fields) == 0 || slices.ContainsFunc([]string{"matchLabels", "matchExpressions"}, func(key string) bool { _, found := fields[key]; return found }):
		written.fail("the selector is empty, which Cluster API refuses: for all of a Cluster's Machines, match the label %s", clusterv1.ClusterNameLabel)
	}
}

func (l *Linter) addPool(root value, kind string) {
	p := pool{namespace: root.at("metadata.namespace").text(), replicas: -1}
	root.at("spec.replicas").into(&p.replicas)
	name := root.at("metadata.name").text()
	if kind == "MachineDeployment" {
		root.at("spec.template.metadata.labels").into(&p.labels)
		p.labels = labels.Merge(p.labels, labels.Set{clusterv1.MachineDeploymentNameLabel: name, clusterv1.ClusterNameLabel: root.at("spec.clusterName").text()})
	} else {
		// Only its own label ties a control plane to a Cluster here.
		var own metav1.ObjectMeta
		root.at("metadata").into(&own)
		root.at("spec.machineTemplate.metadata.labels").into(&p.labels)
		p.labels = labels.Merge(p.labels, labels.Set{
			clusterv1.MachineControlPlaneLabel: "", clusterv1.MachineControlPlaneNameLabel: name, clusterv1.ClusterNameLabel: own.Labels[clusterv1.ClusterNameLabel],
		})
	}
	l.pools = append(l.pools, p)
}

func (c check) selects(p pool) bool {
	return p.namespace == c.mhc.Namespace && c.selector.Matches(p.labels)
}

// example returns the least that a Machine needs to be selected.
func (c check) example() pool {
	p := pool{namespace: c.mhc.Namespace, labels: labels.Set{}}
	requirements, _ := c.selector.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.In:
			p.labels[r.Key()] = r.ValuesUnsorted()[0]
		case selection.Exists:
			p.labels = labels.Merge(labels.Set{r.Key(): ""}, p.labels)
		default:
		}
	}
	return p
}

func (l *Linter) compare() {
	rulesOf := l.policies.rulesFinder()
	acting := slices.DeleteFunc(slices.Clone(l.checks), func(c check) bool { return rulesOf(c).Mode == v1beta1.ModeObserve })
	reaches, complete := reachesOf(acting, l.pools)
	if !complete {
		acting[0].root.warn("the selectors are too many and too broad to compare, so overlaps and rounding were not checked: lint one Cluster at a time")
		return
	}
	for place, c := range acting {
		lintRounding(c, reaches[place].replicas, rulesOf(c).Breaker.MinAllowed)
		if i := slices.IndexFunc(reaches[place].rivals, func(rival int) bool { return rival < place && acting[rival].mhc.Name != c.mhc.Name }); i >= 0 {
			other := acting[reaches[place].rivals[i]]
			c.root.at("spec.selector").warn("it overlaps that of MachineHealthCheck %s (%s:%d), and a Machine fails if either says so: narrow one of them, unless that is meant",
				other.mhc.Name, other.root.file, other.root.line())
		}
	}
}

func lintRounding(c check, replicas int, minAllowed int32) {
	limit := intstr.FromString(c.limit.text())
	breaker, err := healthcheck.NewBreaker(clusterv1.MachineHealthCheckRemediationTriggerIf{UnhealthyLessThanOrEqualTo: &limit}, replicas, minAllowed)
	if err == nil && replicas > 0 && breaker.Max == 0 && limit.StrVal != "0%" {
		c.limit.warn("%s of the %d replicas that this check selects rounds down to 0, so nothing is ever repaired: use a number, or a policy's breaker.minAllowed", limit.StrVal, replicas)
	}
}

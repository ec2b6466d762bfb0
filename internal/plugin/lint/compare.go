package lint

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// check is a MachineHealthCheck whose selector is sound.
type check struct {
	mhc      *clusterv1.MachineHealthCheck
	selector labels.Selector
	// written is its selector, or for a topology's check all of it. limit is absent beside bounds, which win.
	written, limit, bounds value
	spec                   value
	names                  layout
	line                   int
	// minAllowed is that of its policy, once all files are read.
	minAllowed int32
}

func newCheck(mhc *clusterv1.MachineHealthCheck, selector labels.Selector, written, spec value, names layout) check {
	c := check{mhc: mhc, selector: selector, written: written, spec: spec, names: names, bounds: spec.at(names.bounds), line: written.line()}
	if !c.bounds.present() {
		c.limit = spec.at(names.limit)
	}
	return c
}

func (l *Linter) addCheck(root value, names layout) {
	mhc := &clusterv1.MachineHealthCheck{}
	if metadata := root.at("metadata"); metadata.present() && !metadata.into(&mhc.ObjectMeta) {
		if metadata.data = withoutVariables(metadata.data, false); !metadata.into(&mhc.ObjectMeta) {
			metadata.fail("a name, label or annotation is not a string: put its value in quotes")
		}
	}
	for _, message := range healthcheck.Mistyped(checkKind, mhc) {
		root.at("metadata").warn("%s", message)
	}
	mhc.Spec.ClusterName = root.at("spec.clusterName").text()
	written := root.at("spec.selector")
	if root.isPartial {
		l.partialChecks = append(l.partialChecks, newCheck(mhc, labels.Nothing(), written, root.at("spec"), names))
		return
	}
	if !written.into(&mhc.Spec.Selector) || mhc.Spec.ClusterName == "" {
		return
	}
	selector, err := healthcheck.SelectorOf(mhc)
	switch fields, _ := written.data.(map[string]any); {
	case err != nil && hasVariable(err.Error()):
	case err != nil:
		written.fail("correct the selector: %v", err)
	case len(mhc.Spec.Selector.MatchLabels)+len(mhc.Spec.Selector.MatchExpressions) > 0:
		c := newCheck(mhc, selector, written, root.at("spec"), names)
		c.line = root.line()
		l.checks = append(l.checks, c)
	case len(fields) == 0 || slices.ContainsFunc([]string{"matchLabels", "matchExpressions"}, func(key string) bool { _, found := fields[key]; return found }):
		written.fail("the selector is empty, which Cluster API refuses: for all of a Cluster's Machines, match the label %s", clusterv1.ClusterNameLabel)
	}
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

func (l *Linter) compare(all []pool, generated []check) {
	rulesOf := l.policies.rulesFinder()
	thoseThatAct := func(checks []check) (acting []check) {
		for _, c := range checks {
			if rules := rulesOf(c); rules.Mode != v1beta1.ModeObserve {
				c.minAllowed = rules.Breaker.MinAllowed
				acting = append(acting, c)
			}
		}
		return acting
	}
	acting := thoseThatAct(slices.Concat(generated, l.checks))
	limited := slices.Concat(acting, thoseThatAct(l.classChecks))
	// A patch lacks the labels by which a policy selects its check.
	if !l.policies.anyObserves() {
		limited = append(limited, thoseThatAct(l.partialChecks)...)
	}
	for _, c := range limited {
		lintZero(c)
	}
	reaches, complete := reachesOf(acting, all)
	if !complete {
		acting[0].written.warn("the selectors are too many and too broad to compare, so overlaps and pools were not checked: lint one Cluster at a time")
		return
	}
	l.pools.someAreUnread = l.pools.someAreUnread || l.overlays.mayJoinNamespaces(acting, all)
	l.report.PoolsPassedOver = l.pools.someAreUnread && len(all) > 0 && len(acting) > 0
	for place, c := range acting {
		r := reaches[place]
		if !l.pools.someAreUnread {
			lintReach(c, r)
		}
		if i := slices.IndexFunc(r.rivals, func(rival int) bool { return rival < place && acting[rival].mhc.Name != c.mhc.Name }); i >= 0 {
			other := acting[r.rivals[i]]
			c.written.warn("check %s overlaps MachineHealthCheck %s (%s:%d), and a Machine fails if either says so: narrow one of them, unless that is meant",
				c.mhc.Name, other.mhc.Name, other.written.file, other.line)
		}
	}
}

// allowed returns how many of some Machines may be unhealthy, or -1 if the check's limit is absent or cannot be read.
func (c check) allowed(machines int) int {
	trigger := clusterv1.MachineHealthCheckRemediationTriggerIf{UnhealthyInRange: c.bounds.text()}
	if c.limit.into(&trigger.UnhealthyLessThanOrEqualTo) || trigger.UnhealthyInRange != "" {
		if breaker, err := healthcheck.NewBreaker(trigger, machines, c.minAllowed); err == nil {
			return breaker.Max
		}
	}
	return -1
}

func lintZero(c check) {
	const remedy = "raise it, or use a policy with mode: Observe if that is meant"
	switch {
	case c.allowed(100) != 0:
	case c.bounds.present():
		c.bounds.warn("a range that ends at 0 repairs nothing: %s", remedy)
	default:
		c.limit.warn("a limit of 0 repairs nothing: %s", remedy)
	}
}

func lintReach(c check, r *reach) {
	switch {
	case r.mayReachOthers:
	case r.pools == 0 && r.hasCandidates:
		remedy := "use a label of the pool's template, or " + clusterv1.MachineDeploymentNameLabel
		if c.example().labels[clusterv1.MachineControlPlaneLabel] != "" {
			remedy = "give " + clusterv1.MachineControlPlaneLabel + ` the value ""`
		}
		c.written.warn("it matches none of the pools of Cluster %s in the input, so nothing is checked: %s", c.mhc.Spec.ClusterName, remedy)
	case r.replicas > 0 && c.limit.present() && c.allowed(r.replicas) == 0 && c.allowed(100) > 0:
		c.limit.warn("%s of the %d replicas that check %s selects rounds down to 0, so nothing is repaired at that size: use a number, or a policy's breaker.minAllowed", c.limit.text(), r.replicas, c.mhc.Name)
	}
}

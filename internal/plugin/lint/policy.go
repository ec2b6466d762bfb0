package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// Kubernetes puts these on Nodes that work, for as long as people keep them cordoned.
var routineTaints = []v1beta1.Key{corev1.TaintNodeUnschedulable, "node-role.kubernetes.io/control-plane"}

func lintPause(root value, kind string, policy metav1.Object) {
	for _, message := range healthcheck.Mistyped(kind, policy) {
		root.at("metadata").warn("%s", message)
	}
	if rpol.PauseOf(policy).Unreadable {
		root.at("metadata.annotations").warn("%s is not a time, so the pause never ends: write one like 2030-01-31T18:00:00Z", v1beta1.PauseUntilAnnotation)
	}
}

// lintSpec finds, in a policy's spec or a fleet's defaults, what passes the schema and does not do what was meant.
func lintSpec(written value, spec v1beta1.RemediationPolicySpec) {
	lintRules(written.at("rules"), spec.Rules)
	lintDetection(written.at("detection"), spec)
	lintLimits(written.at("steps"), spec.Steps)
	if limit := spec.Breaker.Cluster; limit != nil && limit.MinUnhealthy <= 1 && limit.UnhealthyPercent <= 10 && !hasVariable(fmt.Sprint(written.at("breaker.cluster").data)) {
		written.at("breaker.cluster").warn("one failed Machine may reach this, and so hold its own repair: set minUnhealthy to 2 or more")
	}
}

// A * straight after a letter is a habit from file names.
var globPattern = regexp.MustCompile(`^\w+\*$`)

func lintRules(list value, rules []v1beta1.Rule) {
	for i, written := range list.items() {
		match := rules[i].Match
		written.at("match.conditionType").failIf(pitfall.NodeConditionType(match.ConditionType))
		if first := slices.IndexFunc(rules[:i], func(earlier v1beta1.Rule) bool { return covers(earlier.Match, match) }); first >= 0 {
			written.at("match").warn("rule %s comes first and matches all that this one does, so this is never used: put it before that one", rules[first].Name)
		}
		if globPattern.MatchString(match.ReasonPattern) {
			written.at("match.reasonPattern").warn("this is a regular expression, in which * repeats the letter before it: write %s.*", strings.TrimSuffix(match.ReasonPattern, "*"))
		}
		if rules[i].ReportOnly && match.ConditionType == "" && rpol.RuleFor(rules, string(corev1.NodeReady), "NodeStatusUnknown") == i {
			written.at("match").warn("this also matches a dead kubelet, which would then never be repaired: add a conditionType")
		}
		lintLimits(written.at("steps"), rules[i].Steps)
	}
}

func lintLimits(list value, steps []v1beta1.Step) {
	for i, written := range list.items() {
		if limit := steps[i].Limit; limit != nil && limit.WithinSeconds < steps[i].TimeoutSeconds {
			written.at("limit.withinSeconds").warn("this is shorter than the step's timeout, so the limit is hardly ever reached: a day is 86400")
		}
	}
}

func lintDetection(detection value, spec v1beta1.RemediationPolicySpec) {
	if timeout := spec.Detection.ProvisioningTimeoutSeconds; timeout > 0 && time.Duration(timeout)*time.Second < quickestStart {
		detection.at("provisioningTimeoutSeconds").warn("few hosts are ready within %d s, so every new Machine would be replaced: allow some minutes", timeout)
	}
	planned := ptr.Deref(spec.Detection.PlannedWork, v1beta1.PlannedWork{}).NodeTaints
	for i, written := range detection.at("unhealthyNodeTaints").items() {
		switch taint := rpol.Taints(spec)[i]; {
		case slices.Contains(routineTaints, taint.Key):
			written.at("key").warn("working Nodes keep the taint %s, so their Machines would be replaced: remove it, unless that is meant", taint.Key)
		case slices.Contains(planned, taint.Key):
			written.at("key").warn("plannedWork has this taint too, so planned work would fail its Machine: remove it from one of them")
		case taint.TimeoutSeconds == 0 && taint.Key != corev1.TaintNodeOutOfService:
			written.at("timeoutSeconds").warn("if a Node has this taint while it starts, every new Machine would be replaced: allow some minutes")
		}
	}
	for i, written := range detection.at("plannedWork.nodeTaints").items() {
		if planned[i] == corev1.TaintNodeUnreachable || planned[i] == corev1.TaintNodeNotReady {
			written.warn("Kubernetes puts this taint on every failed Node, so each repair would wait out the grace: remove it")
		}
	}
}

func covers(earlier, later v1beta1.RuleMatch) bool {
	// A match is empty only where a variable hides it.
	return earlier != v1beta1.RuleMatch{} && (earlier.ConditionType == "" || earlier.ConditionType == later.ConditionType) && slices.Contains([]string{"", ".*", later.ReasonPattern}, earlier.ReasonPattern)
}

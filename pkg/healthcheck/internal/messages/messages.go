// Package messages is the only code that reads a stored message. Words are for people, so do not add to it.
package messages

import (
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

var (
	ourCondition     = regexp.MustCompile(`^\* (?P<kind>Node|Machine) condition (?P<type>.+?) is (?P<status>.+?), unhealthy since (?P<since>\S+) \(`)
	builtInCondition = regexp.MustCompile(`Condition (?P<type>.+?) on (?P<kind>Node|Machine) is reporting status (?P<status>\S+) `)
	deletedNode      = regexp.MustCompile(`\* Node \S+ (is gone|has been deleted)`)
	startupTimeout   = regexp.MustCompile(`\* (Its Node has not |Node failed to report startup)`)
)

// HoldPrefix begins each line of a verdict that follows its causes.
const HoldPrefix = "\nHeld by "

// HasHolds reports whether a verdict says what holds the repair.
func HasHolds(verdict metav1.Condition) bool {
	return strings.Contains(verdict.Message, HoldPrefix)
}

// WithoutHolds returns the lines of a verdict that give its causes.
func WithoutHolds(verdict metav1.Condition) string {
	causes, _, _ := strings.Cut(verdict.Message, HoldPrefix)
	return causes
}

// FailedChecks reads the False verdict of a repair that has no record of its failed checks:
// one that Cluster API's built-in controller or an earlier release began.
func FailedChecks(verdict metav1.Condition) []v1beta1.FailedCheck {
	var failed []v1beta1.FailedCheck
	for line := range strings.SplitSeq(strings.TrimPrefix(WithoutHolds(verdict), "Health check failed:\n"), "\n") {
		failed = append(failed, failedCheck(line, v1beta1.VerdictReason(verdict.Reason)))
	}
	return failed
}

func failedCheck(line string, reason v1beta1.VerdictReason) v1beta1.FailedCheck {
	for _, pattern := range []*regexp.Regexp{ourCondition, builtInCondition} {
		if match := pattern.FindStringSubmatchIndex(line); match != nil {
			part := func(name string) string { return string(pattern.ExpandString(nil, "$"+name, line, match)) }
			// The built-in controller does not say since when.
			since, _ := time.Parse(time.RFC3339, part("since"))
			return v1beta1.FailedCheck{Reason: v1beta1.VerdictReason("Unhealthy" + part("kind")), Name: part("type"), Status: part("status"), Since: metav1.NewTime(since)}
		}
	}
	switch {
	case strings.Contains(line, clusterv1.RemediateMachineAnnotation):
		reason = clusterv1.MachineHealthCheckHasRemediateAnnotationReason
	case deletedNode.MatchString(line):
		reason = clusterv1.MachineHealthCheckNodeDeletedReason
	case startupTimeout.MatchString(line):
		reason = clusterv1.MachineHealthCheckNodeStartupTimeoutReason
	case reason == clusterv1.MachineHealthCheckHasRemediateAnnotationReason:
		// The annotation's reason hides all others, so its removal must not clear a line that cannot be read.
		reason = clusterv1.MachineHealthCheckUnhealthyNodeReason
	}
	return v1beta1.FailedCheck{Reason: reason}
}

// Shows reports whether a status has a line already, and so has had the event that goes with it.
// That decides nothing: a line that somebody rewords is written again, with its event.
func Shows(conditions []metav1.Condition, line string) bool {
	return slices.ContainsFunc(conditions, func(condition metav1.Condition) bool { return strings.Contains(condition.Message, line) })
}

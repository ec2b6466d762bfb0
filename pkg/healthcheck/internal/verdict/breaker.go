package verdict

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
)

// Breaker is the arithmetic of one MachineHealthCheck's circuit breaker. healthcheck.Breaker describes the fields.
type Breaker struct {
	Total, Failed, Pending, Starting, Deleting int
	Limit                                      string
	Min, Max                                   int
}

// Unhealthy is the number that the breaker compares.
func (b Breaker) Unhealthy() int {
	return b.Failed + b.Pending + b.Starting + b.Deleting
}

// OutsideLimit reports whether the breaker holds repairs.
func (b Breaker) OutsideLimit() bool {
	return b.Unhealthy() < b.Min || b.Unhealthy() > b.Max
}

// String shows the arithmetic.
func (b Breaker) String() string {
	allowed := fmt.Sprintf("at most %d", b.Max)
	if b.Min > 0 {
		allowed = fmt.Sprintf("%d to %d", b.Min, b.Max)
	}
	return fmt.Sprintf("%d of %d Machines are not healthy (%d failed, %d pending, %d starting, %d deleting), and the limit %s allows %s",
		b.Unhealthy(), b.Total, b.Failed, b.Pending, b.Starting, b.Deleting, b.Limit, allowed)
}

var (
	rangePattern   = regexp.MustCompile(`^\[(\d+)-(\d+)\]$`)
	percentPattern = regexp.MustCompile(`^\+?(\d+)%$`)
)

// NewBreaker works out what a limit comes to for total Machines. minAllowed is a floor under a percentage.
func NewBreaker(trigger clusterv1.MachineHealthCheckRemediationTriggerIf, total int, minAllowed int32) (Breaker, error) {
	b := Breaker{Total: total}
	if trigger.UnhealthyInRange != "" {
		b.Limit = text.Line(trigger.UnhealthyInRange, 40)
		bounds, ok := numbersIn(rangePattern, trigger.UnhealthyInRange)
		if !ok {
			return b, fmt.Errorf("the range %q is not two numbers below 2147483648: write it like [0-2]", b.Limit)
		}
		if bounds[0] > bounds[1] {
			return b, fmt.Errorf("the range %s is empty: put the lower number first, as in [%d-%d]", b.Limit, bounds[1], bounds[0])
		}
		b.Min, b.Max = bounds[0], bounds[1]
		return b, nil
	}

	limit := ptr.Deref(trigger.UnhealthyLessThanOrEqualTo, intstr.FromString("100%"))
	b.Limit = text.Line(limit.String(), 40)
	if limit.Type == intstr.Int {
		if limit.IntVal < 0 {
			return b, fmt.Errorf("the limit %q is below 0: write one like 2 or 40%%", b.Limit)
		}
		b.Max = int(limit.IntVal)
		return b, nil
	}
	percent, ok := numbersIn(percentPattern, limit.StrVal)
	if !ok {
		return b, fmt.Errorf("the limit %q is neither a number nor a percentage: write one like 2 (without quotes) or 40%%", b.Limit)
	}
	b.Max = percent[0] * total / 100
	if b.Max < int(minAllowed) {
		b.Max = int(minAllowed)
		b.Limit += fmt.Sprintf(" with minAllowed %d", minAllowed)
	}
	return b, nil
}

func numbersIn(pattern *regexp.Regexp, s string) ([]int, bool) {
	match := pattern.FindStringSubmatch(s)
	if match == nil {
		return nil, false
	}
	var numbers []int
	for _, digits := range match[1:] {
		n, err := strconv.ParseInt(digits, 10, 32)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, int(n))
	}
	return numbers, true
}

// breakerOf returns the counts even when the limit cannot be read.
func breakerOf(h *HealthCheck) (Breaker, error) {
	var healthy, failed, pending, starting, deleting int
	for _, m := range h.Machines {
		switch state := m.StateUnder(h.HealthCheck); {
		case m.HealthyUnder(h.HealthCheck):
			healthy += 1 + m.Peers
		case state == health.Failed:
			failed++
		case state == health.Pending, state == health.Unknown:
			pending++
		case state == health.Starting && (m.mayBeDown(h.HealthCheck) || !slices.Contains(h.Rules.Breaker.Ignore, v1beta1.LifecycleStarting)):
			starting++
		case state == health.Deleting && !slices.Contains(h.Rules.Breaker.Ignore, v1beta1.LifecycleDeleting):
			deleting++
		}
	}
	b, err := NewBreaker(h.Object.Spec.Remediation.TriggerIf, healthy+failed+pending+starting+deleting, h.Rules.Breaker.MinAllowed)
	b.Failed, b.Pending, b.Starting, b.Deleting = failed, pending, starting, deleting
	return b, err
}

// overLimit is false where the breaker holds because a range asks for more.
func (h *HealthCheck) overLimit() bool {
	return h.TooManyUnhealthy && h.Breaker.Unhealthy() > h.Breaker.Max
}

// LimitField names the field under spec.remediation.triggerIf that sets the limit, and what v1beta1 calls it.
func (h *HealthCheck) LimitField() (v1beta2Name, v1beta1Name string) {
	if h.Object.Spec.Remediation.TriggerIf.UnhealthyInRange != "" {
		return "unhealthyInRange", "unhealthyRange"
	}
	return "unhealthyLessThanOrEqualTo", "maxUnhealthy"
}

// Excess says on which side of the limit the count is: a range can also ask for more.
func (b Breaker) Excess() string {
	if b.Unhealthy() < b.Min {
		return "too few unhealthy Machines"
	}
	return "too many unhealthy Machines"
}

// Room is how many more Machines may become unhealthy within the limit.
func (b Breaker) Room() int {
	return max(b.Max-b.Unhealthy(), 0)
}

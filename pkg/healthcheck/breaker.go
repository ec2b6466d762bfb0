package healthcheck

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// Breaker is the arithmetic of one MachineHealthCheck's circuit breaker.
type Breaker struct {
	// Total is the number of Machines that count.
	Total    int `json:"total"`
	Failed   int `json:"failed"`
	Pending  int `json:"pending"`
	Starting int `json:"starting"`
	Deleting int `json:"deleting"`
	// Limit is as the user wrote it, and Min and Max are what it comes to.
	Limit string `json:"limit"`
	Min   int    `json:"min"`
	Max   int    `json:"max"`
}

// Unhealthy is the number that the breaker compares.
func (b Breaker) Unhealthy() int {
	return b.Failed + b.Pending + b.Starting + b.Deleting
}

// Tripped reports whether the breaker holds repairs.
func (b Breaker) Tripped() bool {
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
	if limit.Type == intstr.Int && limit.IntVal >= 0 {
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

// stateUnder is a Machine's state as one check counts it. A check that does not act goes by its own assessment.
func (s *subject) stateUnder(c *check) State {
	switch {
	case s.State == Excluded || c.acts():
		return s.State
	case s.deleting():
		return Deleting
	}
	return s.assessmentBy(c).State
}

// lastSeenHealthy counts a Machine whose Node cannot be read by its stored verdict.
func (s *subject) lastSeenHealthy() bool {
	return meta.IsStatusConditionTrue(s.Machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
}

func (d *decision) evaluateBreakers() {
	for _, c := range d.checks {
		var healthy, failed, pending, starting, deleting int
		for _, s := range c.selected {
			switch state := s.stateUnder(c); {
			case state == Healthy, state == Unknown && s.lastSeenHealthy():
				healthy++
			case state == Failed:
				failed++
			case state == Pending, state == Unknown:
				pending++
			case state == Starting && !slices.Contains(c.rules.Breaker.Ignore, v1beta1.LifecycleStarting):
				starting++
			case state == Deleting && !slices.Contains(c.rules.Breaker.Ignore, v1beta1.LifecycleDeleting):
				deleting++
			}
		}
		b, err := NewBreaker(c.mhc.Spec.Remediation.TriggerIf, healthy+failed+pending+starting+deleting, c.rules.Breaker.MinAllowed)
		if err != nil && c.problem == nil {
			c.problem = &problem{v1beta1.InvalidLimitReason, "In spec.remediation.triggerIf, " + err.Error()}
		}
		b.Failed, b.Pending, b.Starting, b.Deleting = failed, pending, starting, deleting
		c.breaker = b
	}
	d.evaluateFailureDomains()
	for _, c := range d.checks {
		d.evaluateCooldown(c)
	}
}

// tripped is false while Nodes cannot be read: a guess must not withdraw a mark.
func (d *decision) tripped(c *check) bool {
	return !d.blind && c.problem == nil && c.breaker.Tripped()
}

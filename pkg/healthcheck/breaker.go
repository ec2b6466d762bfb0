package healthcheck

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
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

// NewBreaker works out what a limit comes to for total Machines. minAllowed is a floor under a percentage.
func NewBreaker(trigger clusterv1.MachineHealthCheckRemediationTriggerIf, total int, minAllowed int32) (Breaker, error) {
	b, err := verdict.NewBreaker(trigger, total, minAllowed)
	return Breaker(b), err
}

// Unhealthy is the number that the breaker compares.
func (b Breaker) Unhealthy() int { return verdict.Breaker(b).Unhealthy() }

// Tripped reports whether the breaker holds repairs.
func (b Breaker) Tripped() bool { return verdict.Breaker(b).OutsideLimit() }

// Room is how many more Machines may become unhealthy within the limit.
func (b Breaker) Room() int { return verdict.Breaker(b).Room() }

// String shows the arithmetic.
func (b Breaker) String() string { return verdict.Breaker(b).String() }

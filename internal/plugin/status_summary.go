package plugin

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// statusSummary adds up the health checks, so a Machine counts for each that selects it.
type statusSummary struct {
	Clusters                 int                      `json:"clusters"`
	ClustersNeedingAttention int                      `json:"clustersNeedingAttention"`
	Expected                 int                      `json:"expected"`
	Healthy                  int                      `json:"healthy"`
	Failed                   int                      `json:"failed"`
	Pending                  int                      `json:"pending"`
	Excluded                 int                      `json:"excluded"`
	Held                     int                      `json:"held"`
	Uncovered                int                      `json:"uncovered"`
	Holds                    map[healthcheck.Rule]int `json:"holds,omitempty"`
}

// needsAttention leaves out a check that only observes, or whose policy is paused, while all its Machines are healthy: a whole fleet may be so.
func (row checkStatus) needsAttention() bool {
	intended := len(row.otherRules) == 0 && (row.State == active || row.State == observing || row.State == v1beta1.PolicyPausedReason)
	return !intended || row.warned || row.Healthy < row.Expected || row.Controller.Liveness == gone
}

func summaryOf(report statusReport) statusSummary {
	total := statusSummary{Uncovered: len(report.Uncovered), Holds: map[healthcheck.Rule]int{}}
	clusters, troubled := sets.New[[2]string](), sets.New[[2]string]()
	for _, row := range report.HealthChecks {
		if clusters.Insert([2]string{row.Namespace, row.Cluster}); row.needsAttention() {
			troubled.Insert([2]string{row.Namespace, row.Cluster})
		}
		total.Expected += row.Expected
		total.Healthy += row.Healthy
		total.Failed += row.Failed
		total.Pending += row.Pending
		total.Excluded += row.Excluded
		total.Held += row.Held
		for rule, count := range row.Holds {
			total.Holds[rule] += count
		}
	}
	for _, machine := range report.Uncovered {
		clusters.Insert([2]string{machine.Namespace, machine.Cluster})
	}
	total.Clusters, total.ClustersNeedingAttention = len(clusters), len(troubled)
	return total
}

// fleetStatus is what a fleet policy's status says, over all of its Clusters.
type fleetStatus struct {
	Name            string `json:"name"`
	Clusters        int    `json:"clusters"`
	InFlight        usage  `json:"inFlight"`
	Rate            usage  `json:"rate,omitzero"`
	WaitingClusters int    `json:"waitingClusters"`
	// State is Paused, or else the reason of its PolicyEnforced condition.
	State string `json:"state"`

	pauseTerms string
}

// usage is a count of repairs, and its limit if it has one.
type usage struct {
	Used       int `json:"used"`
	Limit      int `json:"limit,omitempty"`
	PerSeconds int `json:"perSeconds,omitempty"`
}

func (u usage) String() string {
	switch {
	case u.PerSeconds > 0:
		return fmt.Sprintf("%d of %d in %s", u.Used, u.Limit, time.Duration(u.PerSeconds)*time.Second)
	case u.Limit > 0:
		return fmt.Sprintf("%d of %d", u.Used, u.Limit)
	}
	return fmt.Sprint(u.Used)
}

func (f fleetStatus) tone() tone {
	if f.State != v1beta1.EnforcedReason || f.WaitingClusters > 0 {
		return caution
	}
	return plain
}

// fleetStatuses returns those of the fleet policies that cover any of the Clusters.
func fleetStatuses(clusters []*cluster, now time.Time) (statuses []fleetStatus) {
	covering := sets.New[*v1beta1.FleetRemediationPolicy]()
	for _, c := range clusters {
		covering.Insert(c.fleetPolicies()...)
	}
	for _, policy := range slices.SortedFunc(maps.Keys(covering), frpol.ByPriority) {
		stored, limits := policy.Status, policy.Spec.Limits
		status := fleetStatus{Name: policy.Name, Clusters: int(stored.ClusterCount), InFlight: usage{Used: int(stored.InFlightCount)}, WaitingClusters: len(stored.Queue)}
		if limits.MaxInFlight > 0 {
			status.InFlight = usage{Used: len(stored.Slots), Limit: int(limits.MaxInFlight)}
		}
		if rate := limits.Rate; rate != nil {
			status.Rate = usage{len(stored.Starts), int(rate.Limit), int(rate.PerSeconds)}
		}
		status.State = ptr.Deref(meta.FindStatusCondition(stored.Conditions, v1beta1.PolicyEnforcedCondition), metav1.Condition{Reason: v1beta1.NotClaimedReason}).Reason
		if rpol.PauseOf(policy).Holds(now) {
			status.State, status.pauseTerms = "Paused", healthcheck.PauseTerms(policy)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

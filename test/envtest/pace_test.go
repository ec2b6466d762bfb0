package envtest

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestASlotIsHeldUntilTheReplacementIsHealthy(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Pool(4)
		w.Policy("p", "pace: {maxInFlight: 20%}")
		w.Machines("a-recent", "b-oldest", "c-annotated", "d")
		w.Machine("orphan", rig.NoOwner)
		w.Down("a-recent", "orphan")
		w.SetNode("Ready", "Unknown", 2*rig.LongAgo, "b-oldest")
		w.Annotate(rig.Machine, "c-annotated", remediate, "")
		w.Check("mhc")
		w.Start()
		w.WantMarked("orphan")
		w.Replace("c-annotated", "c2")
		w.WantSaid("c-annotated", "its replacement c2 is not healthy yet")
		w.WantHeld("b-oldest", healthcheck.HeldByMaxInFlight, "c-annotated")

		// A replacement that fails takes the slot over, ahead of those that waited longer.
		w.Kill()
		w.Join("c2")
		w.Down("c2")
		w.Start()
		w.Replace("c2", "c3")
		w.WantSaid("c2", "its replacement c3")
		w.Must(rig.Require(w.MarkedAt("b-oldest").IsZero(), "b-oldest went before the replacement"))
		w.Join("c3")
		w.WantMarked("b-oldest")
		w.Must(rig.Require(w.WantRecord("c2", v1beta1.OutcomeReplaced).Spec.Replacement == "c3", "the record lacks the replacement"))

		w.WantHeld("a-recent", healthcheck.HeldByMaxInFlight, "b-oldest")
		w.EditSpec(rig.Pool, "workers", "replicas: 3")
		w.Delete(rig.Machine, "b-oldest")
		w.WantMarked("a-recent")
	})
}

func TestWorkersNeverKeepTheControlPlaneWaiting(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "pace: {maxInFlight: 1}")
		w.Machine("cp0", rig.ControlPlane)
		w.Machine("cp1", rig.ControlPlane)
		run(w, some("a"))
		w.Down("a")
		w.WantMarked("a")
		w.Down("cp0", "cp1")
		w.WantMarked("cp0")
		w.WantHeld("cp1", healthcheck.HeldByMaxInFlight, "cp0")
	})
}

var heldEntry = regexp.MustCompile(`(?m)^\* (?:(\d+) Machines|m\d+): held by MaxInFlight`)

func TestMaxInFlightHoldsWhenFiftyFailAtOnceAndTheCacheLags(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Policy("p", "pace: {maxInFlight: 3}")
	names := rig.Names("m", 50)
	for i, name := range names {
		w.Machine(name, rig.InPool(fmt.Sprint("pool", i%5)))
	}
	for i := range 5 {
		w.Check(fmt.Sprint("pool", i), fmt.Sprintf("selector: {matchLabels: {cluster.x-k8s.io/deployment-name: pool%d}}", i))
	}
	w.Start()
	w.WantHealthy(names...)
	w.AllowMarks(rig.Any)

	catchUp := management.Lag()
	defer catchUp()
	w.DownIn(5*time.Second, names...)
	count := func(limit int) {
		w.Helper()
		w.Await(func() error {
			held, marked := 0, 0
			for i := range 5 {
				for _, c := range w.GetCheck(fmt.Sprint("pool", i)).Status.Conditions {
					if c.Type == v1beta1.RemediationHeldCondition {
						for _, entry := range heldEntry.FindAllStringSubmatch(c.Message, -1) {
							group, _ := strconv.Atoi(entry[1])
							held += max(group, 1)
						}
					}
				}
			}
			for _, name := range names {
				if !w.MarkedAt(name).IsZero() {
					marked++
				}
			}
			w.Must(rig.Require(marked <= limit, "%d Machines were marked", marked))
			return rig.Require(marked == limit && held == 50-limit, "%d are marked and %d held", marked, held)
		})
	}
	count(3)
	catchUp()
	w.Kill()
	w.EditSpec(rig.Policy, "p", "pace: {maxInFlight: 4}")
	w.Start()
	count(4)
}

func TestUnderAPolicyTheRecordComesFirstAndWithoutOneItBlocksNothing(t *testing.T) {
	w := onServer(t)
	w.ProxyManagement().Intercept(func(r *http.Request) int {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "machineremediations") {
			return http.StatusInternalServerError
		}
		return 0
	})
	w.Policy("p")
	run(w, some("a"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByWrite, "recorded first")
	w.Must(rig.Require(w.MarkedAt("a").IsZero(), "a was marked without a record"))
	w.Delete(rig.Policy, "p")
	w.WantMarked("a")
}

func TestASlotIsFreeOnlyOnceTheRecordThatHeldItSaysSo(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Policy("p", "pace: {maxInFlight: 1}")
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
	w.Down("b")
	w.WantHeld("b", "MaxInFlight")
	// New records can still be made, so only the old one holds b.
	management.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "machineremediations") {
			return http.StatusInternalServerError
		}
		return 0
	})
	w.Heal("a")
	w.WantHeld("b", healthcheck.HeldByWrite, "recorded first")
	w.Must(rig.Require(w.MarkedAt("b").IsZero(), "b was marked while the record of a was open"))
	management.Intercept(func(*http.Request) int { return 0 })
	w.WantMarked("b")
	w.WantRecord("a", v1beta1.OutcomeRecovered)
}

// relapse replaces a Machine by one that fails without ever being healthy.
func relapse(w *rig.World, machine, replacement string) {
	w.Helper()
	w.Replace(machine, replacement)
	w.WantSaid(machine, "its replacement "+replacement)
	w.Annotate(rig.Machine, replacement, remediate, "")
}

func TestRetriesBackOffAndStopUntilAPersonOrANewTemplateLiftsThem(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Pool(2)
		w.Policy("p", "pace: {maxInFlight: 1, retry: {limit: 3, backoffSeconds: 2}}")
		w.Machine("elsewhere", rig.InPool("other"))
		run(w, some("a0", "b"))
		w.Down("a0")
		relapse(w, "a0", "a1")
		first := w.WantRecord("a0", v1beta1.OutcomeReplaced).Spec.Relapse
		w.WantMarkedAfter(first.RetryAfter.Time, "a1")
		relapse(w, "a1", "a2")
		second := w.WantRecord("a1", v1beta1.OutcomeReplaced).Spec.Relapse
		w.WantMarkedAfter(second.RetryAfter.Time, "a2")
		w.Must(rig.Require(first.RetryAfter.Sub(first.At.Time) <= 3*time.Second && second.RetryAfter.Sub(second.At.Time) >= 4*time.Second, "no doubling: %v, %v", first, second))
		relapse(w, "a2", "a3")
		w.WantHeld("a3", healthcheck.HeldByRetryLimit, "3 in a row", v1beta1.ResumeAnnotation)

		// The stop is the pool's, survives a restart, and keeps no slot.
		w.Kill()
		w.Down("b", "elsewhere")
		w.Start("--history-max-count=1", "--history-max-age=400d")
		w.WantMarked("elsewhere")
		w.WantHeld("b", healthcheck.HeldByRetryLimit)
		w.Heal("b", "elsewhere")
		w.WantHealthy("b", "elsewhere")

		w.EditSpec(rig.Policy, "p", "pace: {retry: {limit: 1}}")
		w.Annotate(rig.Record, w.WantRecord("a2", v1beta1.OutcomeReplaced).Name, v1beta1.ResumeAnnotation, "")
		relapse(w, "a3", "a4")
		w.WantHeld("a4", healthcheck.HeldByRetryLimit, "1 in a row")
		w.EditSpec(rig.Pool, "workers", "template: {spec: {infrastructureRef: {name: new-image}}}")
		w.WantMarked("a4")
	})
}

func TestARepairThatLastsIsNoRelapse(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Pool(1)
		w.Policy("p", "pace: {retry: {limit: 1, stableSeconds: 2}}")
		run(w, some("a"), `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 0}]}`)
		w.Down("a")
		w.WantMarked("a")
		w.Heal("a")
		w.Reach(w.WantRecord("a", v1beta1.OutcomeRecovered).Spec.FinishedAt.Add(3 * time.Second))
		w.Pend("a")
		w.WantRecord("a", "")

		w.EditSpec(rig.Policy, "p", "pace: {retry: {stableSeconds: 3600}}")
		w.Heal("a")
		w.WantUnmarked("a")
		w.WantCounts("mhc", 1, 1, 1)
		w.Pend("a")
		w.WantHeld("a", healthcheck.HeldByRetryLimit)
	})
}

func TestFinishedRecordsArePrunedByCountAndAge(t *testing.T) {
	both(t, func(w *rig.World) {
		restart := func(count int, age time.Duration) {
			w.Kill()
			if w.Sim != nil {
				w.Sim.Options.HistoryMaxCount, w.Sim.Options.HistoryMaxAge = count, age
			}
			w.Start(fmt.Sprint("--history-max-count=", count), "--history-max-age="+age.String())
		}
		run(w, some("a", "b", "c", "open"))
		w.Down("a", "b", "c", "open")
		w.WantMarked("a", "b", "c", "open")
		w.Await(func() error { return rig.Require(len(w.Records()) == 4, "%d records", len(w.Records())) })
		w.Heal("a", "b", "c")
		restart(2, time.Hour)
		w.Await(func() error { return rig.Require(len(w.Records()) == 3, "%d records", len(w.Records())) })
		restart(2, 3*time.Second)
		w.Await(func() error { return rig.Require(len(w.Records()) == 1, "%d records", len(w.Records())) })
		w.WantRecord("open", "")
	})
}

func TestHistoryCanBeKeptForAYear(t *testing.T) {
	const day = 24 * time.Hour
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxAge = 400 * day
	run(w, some("a"))
	w.Down("a")
	w.WantMarked("a")
	w.Heal("a")
	w.Pass(399 * day)
	w.WantRecord("a", v1beta1.OutcomeRecovered)
	w.Pass(2 * day)
	w.Must(rig.Require(len(w.Records()) == 0, "it is kept for ever"))
}

func TestAReplacementThatIsExcludedFreesItsSlot(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Pool(2)
		w.Policy("p", "pace: {maxInFlight: 1}")
		run(w, some("a", "b"))
		w.Down("a")
		w.Replace("a", "a2")
		w.Down("b")
		w.WantHeld("b", healthcheck.HeldByMaxInFlight)
		w.Annotate(rig.Machine, "a2", skip, "")
		w.WantMarked("b")
	})
}

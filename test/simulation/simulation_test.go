// Package simulation runs the real operator through random histories, on fake time, and judges it by what was really true.
package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/test/simulation/oracle"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

var (
	histories   = flag.Int("histories", 20, "number of histories to play")
	firstSeed   = flag.Uint64("first", 1, "seed of the first history")
	onlySeed    = flag.Uint64("seed", 0, "play only this history, and tell its story")
	untilBroken = flag.Bool("until-broken", false, "stop at the first history that breaks a promise")
	examples    = flag.Int("examples", 1, "histories to show for each promise that is broken")
)

// So many histories must reach every state and hold. `make test` plays them without the race detector, which is ten times as slow.
const enoughToReachAll = 800

// outcome is what came of one history.
type outcome struct {
	violation *oracle.Violation
	story     []string
	reached   coverage
	starts    int
	lasted    time.Duration
}

func play(t *testing.T, history world.History, alerts []oracle.Alert) (result outcome) {
	synctest.Test(t, func(*testing.T) {
		f := world.New(history.Setup)
		judge := oracle.New(f)
		reached, scrape := install(f, judge)
		f.Schedule(history.Events)
		f.Start()

		calmSince, over := f.Began, false
		for _, event := range history.Events {
			calmSince = f.Began.Add(event.At)
		}
		f.Locked(func() {
			f.Every(time.Minute, func() bool {
				if !f.Settled() && calmSince.Before(time.Now()) {
					calmSince = time.Now()
				}
				over = judge.Rested(calmSince, alerts, scrape)
				return true
			})
		})
		f.Run(func() bool { return over || judge.Violation != nil })
		f.Locked(func() {
			switch {
			case judge.Violation != nil:
			case judge.TakingTurns():
				f.Tell("the end: repairs still take turns under the fleet's limits")
			default:
				f.Tell("the end: each host that fails a check is repaired, or waits for a person and an alert fires")
			}
		})
		f.Kill()
		// Goroutines that wait for a timer end with it.
		time.Sleep(time.Minute)
		result = outcome{judge.Violation, f.Story, reached, judge.Starts, time.Since(f.Began)}
	})
	return result
}

// shorten leaves out each event that a violation does not need.
func shorten(t *testing.T, history world.History, alerts []oracle.Alert, failed outcome) (world.History, outcome) {
	for i := len(history.Events) - 1; i >= 0; i-- {
		shorter := world.History{Setup: history.Setup, Events: slices.Delete(slices.Clone(history.Events), i, i+1)}
		if again := play(t, shorter, alerts); again.violation != nil && again.violation.Promise == failed.violation.Promise {
			history, failed = shorter, again
		}
	}
	return history, failed
}

func shippedAlerts(t *testing.T) []oracle.Alert {
	file, err := os.ReadFile("../../config/prometheus/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	alerts, err := oracle.ReadAlerts(file)
	if err != nil {
		t.Fatal(err)
	}
	return alerts
}

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctrl.SetLogger(logr.Discard())
	// This handler sleeps by the real clock.
	utilruntime.ErrorHandlers = nil
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

// A fleet's history costs as much as several others.
const historiesPerFleet = 20

// seedsToPlay has a fleet's seed after every few of one Cluster.
func seedsToPlay() (seeds []uint64) {
	if *onlySeed != 0 {
		return []uint64{*onlySeed}
	}
	for seed := *firstSeed; seed < *firstSeed+uint64(*histories); seed++ {
		if seeds = append(seeds, seed); seed%historiesPerFleet == 0 && seed < world.FirstFleetSeed {
			seeds = append(seeds, world.FirstFleetSeed+seed/historiesPerFleet)
		}
	}
	return seeds
}

func TestNoHistoryBreaksAPromise(t *testing.T) {
	alerts, seeds := shippedAlerts(t), seedsToPlay()
	count := len(seeds)
	var (
		mu              sync.Mutex
		next            atomic.Uint64
		reached, broken = map[string]int{}, map[string][]uint64{}
		starts          int
		lasted          time.Duration
	)
	t.Run("histories", func(t *testing.T) {
		for range goruntime.GOMAXPROCS(0) {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				for place := next.Add(1) - 1; place < uint64(count); place = next.Add(1) - 1 {
					seed := seeds[place]
					history := world.Draw(seed)
					result := play(t, history, alerts)
					mu.Lock()
					for name := range result.reached.names.Range {
						reached[name.(string)]++
					}
					starts, lasted = starts+result.starts, lasted+result.lasted
					show := result.violation != nil && len(broken[result.violation.Promise]) < *examples
					if result.violation != nil {
						if broken[result.violation.Promise] = append(broken[result.violation.Promise], seed); *untilBroken {
							next.Store(uint64(count))
						}
					}
					mu.Unlock()
					if show {
						history, result = shorten(t, history, alerts, result)
					}
					if show || *onlySeed != 0 {
						fmt.Printf("\nSeed %d. To play it again: go test ./test/simulation -run Promise -v -seed %[1]d\n%s\n%s\n", seed, history.Setup, strings.Join(result.story, "\n"))
					}
				}
			})
		}
	})
	for _, promise := range slices.Sorted(maps.Keys(broken)) {
		t.Errorf("%d histories break the promise that %s: seeds %v", len(broken[promise]), promise, broken[promise][:min(len(broken[promise]), 10)])
	}
	t.Logf("%d histories, with %d marks and requests in %.0f days", count, starts, lasted.Hours()/24)
	for _, name := range reachable(t) {
		if count >= enoughToReachAll && len(broken) == 0 && reached[name] == 0 {
			t.Errorf("no history reached the %s", name)
		} else if count > 1 {
			t.Logf("%7d reached the %s", reached[name], name)
		}
	}
}

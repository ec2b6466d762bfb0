package reconciler

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

var (
	beginning = targets.Needs{Verify: []string{"mhc"}}
	looking   = targets.Needs{Pools: []v1beta1.PoolReference{{Name: "pool"}}}
)

// oneAtATime has a single turn of each kind.
type oneAtATime struct {
	*testing.T
	turns  *Turns
	places map[string]*place
	woken  chan string
}

func withOneTurn(t *testing.T, test func(oneAtATime)) {
	synctest.Test(t, func(t *testing.T) { test(oneAtATime{t, NewTurns(1), map[string]*place{}, make(chan string, 10)}) })
}

// begin starts a Cluster's pass, and checks whether it may read.
func (o oneAtATime) begin(name string, needs targets.Needs, mayRead bool) *place {
	o.Helper()
	if o.places[name] == nil {
		o.places[name] = &place{}
	}
	at := o.places[name]
	at.beginPass()
	if err := o.turns.take(o.Context(), at, needs, func() { o.woken <- name }); errors.Is(err, errNotOurTurn) == mayRead {
		o.Fatalf("%s got %v; it should read: %t", name, err, mayRead)
	}
	synctest.Wait()
	return at
}

func (o oneAtATime) expectWoken(want ...string) {
	o.Helper()
	synctest.Wait()
	var woken []string
	for len(o.woken) > 0 {
		woken = append(woken, <-o.woken)
	}
	if !slices.Equal(woken, want) {
		o.Fatalf("woken are %v, want %v", woken, want)
	}
}

func TestClustersReadInTheOrderInWhichTheyCame(t *testing.T) {
	withOneTurn(t, func(o oneAtATime) {
		first := o.begin("a", beginning, true)
		// A second pass neither loses its Cluster's place nor takes another.
		for _, name := range []string{"b", "c", "b"} {
			o.begin(name, beginning, false).endPass()
		}
		o.expectWoken()
		first.endPass()
		o.begin("a", beginning, false).endPass()
		for _, name := range []string{"b", "c", "a"} {
			o.expectWoken(name)
			o.begin(name, beginning, true).endPass()
		}
		o.expectWoken()
		o.begin("b", beginning, true)
	})
}

func TestASlowPassHoldsUpOthersForASecond(t *testing.T) {
	withOneTurn(t, func(o oneAtATime) {
		slow := o.begin("slow", beginning, true)
		o.begin("b", beginning, false)
		o.begin("c", beginning, false)
		time.Sleep(time.Second - 1)
		o.expectWoken()
		time.Sleep(1)
		o.expectWoken("b")
		if err := o.turns.take(o.Context(), slow, beginning, nil); err != nil {
			o.Errorf("the slow pass cannot go on: %v", err)
		}
		slow.endPass()
		o.expectWoken()
	})
}

func TestATurnThatIsNoLongerNeededGoesToTheNext(t *testing.T) {
	withOneTurn(t, func(o oneAtATime) {
		first := o.begin("a", beginning, true)
		o.begin("recovered", beginning, false)
		o.begin("c", beginning, false)
		first.endPass()
		o.expectWoken("recovered")
		o.begin("recovered", targets.Needs{}, true).endPass()
		o.expectWoken("c")
	})
}

func TestHeldRepairsDelayNoNewOneAndNoVerdict(t *testing.T) {
	withOneTurn(t, func(o oneAtATime) {
		o.begin("held", looking, true)
		o.begin("held too", looking, false)
		o.begin("new", beginning, true)
		o.begin("verdict", targets.Needs{Nodes: []string{"node"}}, true)
	})
}

package live

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func TestExpectedReadsSpareADecisionAndNeverARead(t *testing.T) {
	for name, c := range map[string]struct {
		expected []string
		want     string
	}{
		"none":  {nil, "decide, read [a], decide"},
		"right": {[]string{"a"}, "read [a], decide"},
		"wrong": {[]string{"b"}, "read [b], decide, read [a], decide"},
	} {
		t.Run(name, func(t *testing.T) {
			var steps []string
			snapshot := &targets.Snapshot{}
			loop := Loop{Clock: At{}, Expected: targets.Needs{Nodes: c.expected}, ConfirmNodes: func(_ context.Context, view *targets.Workload, needs targets.Needs) {
				steps, view.Confirmed = append(steps, fmt.Sprint("read ", needs.Nodes)), view.Confirmed.Union(sets.New(needs.Nodes...))
			}}
			_, err := loop.run(t.Context(), snapshot, func(time.Time) *healthcheck.Plan {
				steps = append(steps, "decide")
				return &healthcheck.Plan{Needs: targets.Needs{Nodes: sets.List(sets.New("a").Difference(snapshot.Workload.Confirmed))}}
			})
			if got := strings.Join(steps, ", "); err != nil || got != c.want {
				t.Errorf("got %q and the error %v, want %q", got, err, c.want)
			}
		})
	}
}

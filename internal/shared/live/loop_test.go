package live

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

var (
	verification = targets.Needs{Verify: []string{"workers"}}
	reboot       = v1beta1.TemplateReference{APIVersion: "example.com/v1", Kind: "RebootTemplate", Name: "reboot"}
)

func node(name string) targets.Needs { return targets.Needs{Nodes: []string{name}} }

// journal is both API servers and the decision, and notes each call.
type journal struct {
	steps      []string
	clusterErr error
}

func (j *journal) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if _, isCluster := object.(*clusterv1.Cluster); isCluster {
		j.steps = append(j.steps, "verify")
		return j.clusterErr
	}
	j.steps = append(j.steps, "read "+key.Name)
	return nil
}

func (*journal) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (j *journal) confirmNodes(_ context.Context, view *targets.Workload, needs targets.Needs) {
	j.steps, view.Confirmed = append(j.steps, "read "+strings.Join(needs.Nodes, " ")), view.Confirmed.Union(sets.New(needs.Nodes...))
}

// decide asks for those of the wanted reads that the snapshot lacks.
func (j *journal) decide(snapshot *targets.Snapshot, wanted targets.Needs) *healthcheck.Plan {
	j.steps = append(j.steps, "decide")
	needs := targets.Needs{Nodes: sets.List(sets.New(wanted.Nodes...).Difference(snapshot.Workload.Confirmed))}
	if len(snapshot.Templates) == 0 {
		needs.Templates = wanted.Templates
	}
	if snapshot.Unverifiable == "" {
		needs.Verify = sets.List(sets.New(wanted.Verify...).Difference(snapshot.Verified))
	}
	return &healthcheck.Plan{Needs: needs}
}

func TestExpectedReadsSpareADecisionAndChangeNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		expected, wanted targets.Needs
		clusterErr       error
		clusterIsGone    bool
		want             string
		wantHold         bool
	}{
		"none":  {wanted: node("a"), want: "decide, read a, decide"},
		"right": {expected: node("a"), wanted: node("a"), want: "read a, decide"},
		"wrong": {expected: node("b"), wanted: node("a"), want: "read b, decide, read a, decide"},
		"a pause is looked for after every other read": {
			expected: verification, wanted: targets.Needs{Verify: verification.Verify, Templates: []v1beta1.TemplateReference{reboot}},
			want: "verify, decide, read reboot, decide, verify, decide",
		},
		"failed and not needed": {expected: verification, clusterErr: errors.New("refused"), want: "verify, decide"},
		"behind and not needed": {expected: verification, clusterErr: targets.ErrStale, want: "verify, decide"},
		"failed and needed":     {expected: verification, wanted: verification, clusterErr: errors.New("refused"), want: "verify, decide, verify, decide", wantHold: true},
		"the Cluster has gone":  {expected: verification, clusterIsGone: true, want: "verify, decide"},
	} {
		t.Run(name, func(t *testing.T) {
			j, snapshot := &journal{clusterErr: c.clusterErr}, &targets.Snapshot{}
			if !c.clusterIsGone {
				snapshot.Cluster = &clusterv1.Cluster{}
			}
			loop := Loop{Management: j, ConfirmNodes: j.confirmNodes, Clock: At{}, Impatient: true, Forecast: Forecast{Reads: c.expected}}
			_, err := loop.run(t.Context(), snapshot, func(time.Time) *healthcheck.Plan { return j.decide(snapshot, c.wanted) })
			if got := strings.Join(j.steps, ", "); err != nil || got != c.want {
				t.Errorf("got %q and the error %v, want %q", got, err, c.want)
			}
			if held := snapshot.Unverifiable != ""; held != c.wantHold {
				t.Errorf("repairs are held: %t (%s), want %t", held, snapshot.Unverifiable, c.wantHold)
			}
		})
	}
}

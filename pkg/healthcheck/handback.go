package healthcheck

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/render"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// HandBack returns the Plan that closes the requests which only a policy made, and which the built-in
// controller would never delete. It lists only the Machines concerned. One whose requests cannot be read has a Hold.
func HandBack(snapshot *targets.Snapshot, now time.Time) *Plan {
	in, closing := input.Read(snapshot, "", now), &Plan{}
	for _, leftover := range repair.Leftovers(verdict.Judge(in, check.Assess(in.Machines)), in.Records) {
		m := &MachinePlan{Machine: leftover.Machine.Object, RepairedBy: leftover.Record.HealthCheck}
		closing.Needs.RequestKinds = withUnread(closing.Needs.RequestKinds, snapshot.Requests, leftover.Kind)
		switch request, found := snapshot.Requests[leftover.Kind].Items[m.Machine.Name]; {
		case snapshot.Requests[leftover.Kind].Problem != "":
			m.Hold = &Hold{Rule: HeldByRequest, Message: snapshot.Requests[leftover.Kind].Problem}
		case !found:
			continue
		default:
			m.Change = &MachineChange{RemoveConditions: []string{clusterv1.MachineExternallyRemediatedCondition}, DeleteRequests: []targets.Request{request}}
			if leftover.Record.Changed() {
				closing.Records = append(closing.Records, RecordChange{Stored: leftover.Record.Stored, Record: render.Record(snapshot, leftover.Record), Required: true})
			}
		}
		closing.Machines = append(closing.Machines, m)
	}
	slices.SortStableFunc(closing.Machines, func(a, b *MachinePlan) int { return cmp.Compare(a.Machine.Name, b.Machine.Name) })
	return closing
}

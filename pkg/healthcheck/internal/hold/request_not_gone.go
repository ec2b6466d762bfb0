package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
)

func requestNotGone(in Input) *Hold {
	for _, request := range in.Machine.Requests {
		hold := &Hold{Message: fmt.Sprintf("it waits until %s %s has gone", request.GetKind(), request.GetName()), Recheck: recheckSoon}
		switch deleted := request.GetDeletionTimestamp(); {
		case deleted == nil:
		case input.MadeBy(request, in.Repair.Step().TemplateRef):
			if hold.Until = in.Repair.PassOverAt(deleted.Time); hold.Until.IsZero() {
				hold.Message += ", whose name the next request needs; if it stays, look at its finalizers"
			} else {
				hold.Message += ", at the latest until " + text.Time(hold.Until)
			}
			if in.Cluster.Reached(deleted.Add(repair.RequestGoneTimeout)) {
				hold.Recheck = recheckLater
			}
		case in.Cluster.Reached(deleted.Add(repair.RequestGoneTimeout)):
			continue
		default:
			hold.Until = deleted.Add(repair.RequestGoneTimeout)
			hold.Message += ", at the latest until " + text.Time(hold.Until)
		}
		return hold
	}
	return nil
}

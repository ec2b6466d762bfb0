package hold

import (
	"fmt"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// Metal3's finalizer sticks if its Machine goes first, so a step waits this long for the request before it.
const requestGoneTimeout = time.Minute

func requestNotGone(in Input) *Hold {
	for _, request := range in.Machine.Requests {
		hold := &Hold{Message: fmt.Sprintf("it waits until %s %s has gone", request.GetKind(), request.GetName()), Recheck: recheckSoon}
		switch deleted := request.GetDeletionTimestamp(); {
		case deleted == nil:
		case input.MadeBy(request, in.Repair.Step().TemplateRef):
			hold.Message += ", whose name the next request needs; if it stays, look at its finalizers"
		case in.Cluster.Reached(deleted.Add(requestGoneTimeout)):
			continue
		default:
			hold.Until = deleted.Add(requestGoneTimeout)
			hold.Message += ", at the latest until " + text.Time(hold.Until)
		}
		return hold
	}
	return nil
}

package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

func restoring(in Input) *Hold {
	until, awaited := in.Cluster.RestoringUntil, "records and policies"
	if until.IsZero() {
		return nil
	}
	if in.Cluster.AwaitedPolicy != "" {
		awaited = rpol.Title(text.Line(in.Cluster.AwaitedPolicy, 259))
	}
	return &Hold{Until: until, Message: fmt.Sprintf("the Cluster has been restored from a backup; it waits for its %s, at the latest until %s", awaited, text.Time(until))}
}

package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

func repeatBackoff(in Input) *Hold {
	until := in.Repair.NotBefore()
	if in.Cluster.Reached(until) {
		return nil
	}
	return &Hold{Until: until, Message: fmt.Sprintf("its step was begun before, and then withdrawn or deleted (%d in all); it goes on at %s", in.Repair.SoFar().Interruptions.Repeats+1, text.Time(until))}
}

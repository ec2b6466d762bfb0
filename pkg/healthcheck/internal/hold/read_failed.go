package hold

import (
	"cmp"
)

// readFailed finds a repair whose pauses and limits could not be read live.
func readFailed(in Input) *Hold {
	problem := in.Cluster.Snapshot.Unverifiable
	for _, ref := range in.Machine.Pools() {
		problem = cmp.Or(problem, in.Cluster.Snapshot.Pools[ref].Problem)
	}
	if lasting := FleetProblem(in.Cluster.Snapshot); lasting != "" {
		// The cache tells when that is over.
		return &Hold{Message: "a pause or a limit may have been missed, because " + lasting}
	}
	if problem == "" {
		return nil
	}
	return &Hold{Message: "a pause or a limit may have been missed, because " + problem, Recheck: recheckSoon}
}

package hold

func workloadClusterUnreachable(in Input) *Hold {
	if !in.Cluster.Unreachable {
		return nil
	}
	return &Hold{Message: "it waits until the workload cluster can be reached"}
}

package hold

func standingBy(in Input) *Hold {
	if in.Cluster.Standby == "" {
		return nil
	}
	return &Hold{Message: in.Cluster.Standby}
}

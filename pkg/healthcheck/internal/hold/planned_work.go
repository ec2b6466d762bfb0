package hold

func plannedWork(in Input) *Hold {
	if work := in.Machine.PlannedWork(in.Cluster); work != nil {
		return &Hold{Until: work.Changes, Message: work.Message}
	}
	return nil
}

package hold

func templateUnavailable(in Input) *Hold {
	ref := in.Repair.Step().TemplateRef
	if ref == nil || in.Cluster.Snapshot.Templates[*ref].Problem == "" {
		return nil
	}
	return &Hold{Message: in.Cluster.Snapshot.Templates[*ref].Problem, Recheck: recheckLater}
}

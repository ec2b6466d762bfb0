package hold

func invalidConfiguration(in Input) *Hold {
	for _, h := range in.Machine.Guards(in.Cluster) {
		if h.Problem != nil {
			return &Hold{Message: h.Problem.Message}
		}
	}
	return nil
}

package hold

func invalidConfiguration(in Input) *Hold {
	if problem := in.Machine.By.Problem; problem != nil {
		return &Hold{Message: problem.Message}
	}
	return nil
}

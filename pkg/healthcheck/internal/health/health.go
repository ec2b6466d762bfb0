// Package health names the states of a Machine, for all stages.
package health

// State is what the checks make of a Machine. healthcheck.State describes each.
type State string

// The states.
const (
	Healthy   State = "Healthy"
	Starting  State = "Starting"
	Pending   State = "Pending"
	Failed    State = "Failed"
	Deleting  State = "Deleting"
	Unknown   State = "Unknown"
	Excluded  State = "Excluded"
	Unchecked State = "Unchecked"
)

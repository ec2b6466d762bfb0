package repair

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

// constants returns the values of a file's string constants.
func constants(t *testing.T, file string) []string {
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var values []string
	for _, match := range regexp.MustCompile(`(?:State|Event) = "(\w+)"`).FindAllSubmatch(source, -1) {
		values = append(values, string(match[1]))
	}
	return values
}

func hasRow(event Event, state State) bool {
	for _, row := range transitions {
		if row.on == event && (len(row.from) == 0 || slices.Contains(row.from, state)) {
			return true
		}
	}
	return false
}

func TestEachStateAndEventHasItsRowAndIsDrawn(t *testing.T) {
	drawing, err := os.ReadFile("../../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, event := range constants(t, "event.go") {
		if !hasRow(Event(event), Marked) {
			t.Errorf("no row has the event %s", event)
		}
	}
	for _, state := range constants(t, "state.go") {
		// stateOf never names these for a failed Machine.
		if !slices.Contains([]State{Queued, Begun, Replacing, Recovering}, State(state)) && !hasRow(Failed, State(state)) {
			t.Errorf("no row says what becomes of a failed Machine in the state %s", state)
		}
		if !regexp.MustCompile(`\b` + state + `\b`).Match(drawing) {
			t.Errorf("docs/architecture.md does not show the state %s", state)
		}
	}
}

package simulation

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
)

// coverage notes the repair states and the holds that the operator's log names.
type coverage struct {
	names *sync.Map
}

func (coverage) Init(logr.RuntimeInfo)  {}
func (coverage) Enabled(level int) bool { return level <= 4 }

func (c coverage) Info(_ int, message string, pairs ...any) {
	for i := 0; message == "Decided" && i < len(pairs); i += 2 {
		names, _ := pairs[i+1].([]string)
		for _, name := range names {
			c.names.Store(strings.TrimSuffix(pairs[i].(string), "s")+" "+name, true)
		}
	}
}

// reachable returns every repair state and every hold, from the source, so that a new one is missed here until a history reaches it.
func reachable(t *testing.T) []string {
	var all []string
	for _, table := range []struct{ kind, file, entry string }{
		{"state", "../../pkg/healthcheck/internal/repair/state.go", `State = "(\w+)"`},
		{"hold", "../../pkg/healthcheck/internal/hold/table.go", `\{Name: "?(\w+)`},
	} {
		source, err := os.ReadFile(table.file)
		matches := regexp.MustCompile(table.entry).FindAllSubmatch(source, -1)
		if len(matches) == 0 {
			t.Fatalf("%s names no %s: %v", table.file, table.kind, err)
		}
		for _, match := range matches {
			all = append(all, table.kind+" "+string(match[1]))
		}
	}
	return all
}

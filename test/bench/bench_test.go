package main

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// This keeps the benchmark working. It asserts no timing.
func TestATinyFleetIsMeasured(t *testing.T) {
	var table strings.Builder
	tiny := settings{controllers: []string{builtIn, ours, oursWithPolicy}, settle: 5 * time.Second, window: time.Second, lead: 2 * time.Second, samples: 2}
	if err := run(t.Context(), &table, tiny, "10x2"); err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{`CPU, millicores \| [\d.]+ \| [\d.]+ \([\d.]+×\)`, `memory, MiB \| [1-9]`, `worst delay, ms \| [1-9]`, `writes since the restart \| \d+ \| 0 \| 0 \|`} {
		if !regexp.MustCompile(row).MatchString(table.String()) {
			t.Errorf("no row matches %s:\n%s", row, table.String())
		}
	}
}

package main

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// This keeps the benchmark working. It asserts no timing. In the second round the built-in controller must get the fleet back.
func TestATinyFleetIsMeasured(t *testing.T) {
	var table strings.Builder
	tiny := settings{controllers: []string{builtIn, ours, oursWithPolicy}, settle: 5 * time.Second, window: time.Second, lead: 2 * time.Second, rounds: 2, samples: 2}
	if err := run(t.Context(), &table, tiny, "10x2"); err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{`CPU, millicores \| [\d.]+`, `times less \|  \| [\d.]+`, `memory, MiB \| [1-9]`, `worst delay, ms \| [1-9]`, `writes since the restart \| [^|]+ \| 0 \| 0 \|`} {
		if !regexp.MustCompile(row).MatchString(table.String()) {
			t.Errorf("no row matches %s:\n%s", row, table.String())
		}
	}
}

func TestTheReportGivesTheMedianAndTheSpreadOfEachRoundsRatio(t *testing.T) {
	var table strings.Builder
	err := report(&table, "2000", []string{builtIn, ours}, [][]figures{
		{{millicores: 20, delays: []time.Duration{time.Second, 3 * time.Second}}, {millicores: 40}, {millicores: 30}},
		{{millicores: 4, delays: []time.Duration{20 * time.Millisecond}}, {millicores: 5}, {millicores: 10}},
	}, false)
	for _, rows := range []string{
		"| CPU, millicores | 30.0 (20.0 to 40.0) | 5.0 (4.0 to 10.0) |\n| times less |  | 5.0 (3.0 to 8.0) |\n",
		"| median delay, ms | 2000 | 20 |\n| times less |  | 100.0 |\n",
	} {
		if err != nil || !strings.Contains(table.String(), rows) {
			t.Errorf("%q is not in (%v):\n%s", rows, err, table.String())
		}
	}
}

func TestGrowthIsMeasuredAtTwoSizes(t *testing.T) {
	tiny := settings{window: 3 * time.Second, lead: 8 * time.Second, rounds: 1}
	for scenario, row := range map[string]string{"policies:1": "change of a Node, ms", "records:2": "from a start to a mark, ms", "pause:1": "to the last, ms", "lint:1": "memory, MiB"} {
		var table strings.Builder
		if err := run(t.Context(), &table, tiny, scenario); err != nil || !regexp.MustCompile(row+` \| [1-9]\d* \| [1-9]\d* \| \d`).MatchString(table.String()) {
			t.Errorf("%s gives (%v):\n%s", scenario, err, table.String())
		}
	}
}

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// measure is one row of the report.
type measure struct {
	title, format string
	// compared is true when the first controller's figure over another's means something.
	compared bool
	// ofDelays is true when only the turns that measured delays have the figure.
	ofDelays bool
	figure   func(figures) float64
}

var steadyMeasures = []measure{
	{"CPU, millicores", "%.1f", true, false, func(f figures) float64 { return f.millicores }},
	{"anonymous memory, MiB", "%.0f", true, false, func(f figures) float64 { return f.mebibytes }},
	{"median delay, ms", "%.0f", true, true, func(f figures) float64 { return milliseconds(median(f.delays)) }},
	{"worst delay, ms", "%.0f", true, true, func(f figures) float64 { return milliseconds(slices.Max(f.delays)) }},
	{"writes since the restart", "%.0f", false, false, func(f figures) float64 { return f.writes }},
	{"heartbeats a second", "%.1f", false, false, func(f figures) float64 { return f.beats }},
}

var burstMeasures = []measure{
	{"last mark, ms", "%.0f", true, true, func(f figures) float64 { return milliseconds(slices.Max(f.delays[:len(f.delays)-1])) }},
	{"mark in another Cluster, ms", "%.0f", true, true, func(f figures) float64 { return milliseconds(f.delays[len(f.delays)-1]) }},
}

// report prints a Markdown table. results holds each controller's turns, round by round.
func report(out io.Writer, scenario string, controllers []string, results [][]figures, burst bool) error {
	measures := steadyMeasures
	if burst {
		measures = burstMeasures
	}
	var table strings.Builder
	fmt.Fprintf(&table, "\n| %s | %s |\n|%s\n", scenario, strings.Join(controllers, " | "), strings.Repeat(" --- |", len(results)+1))
	for _, m := range measures {
		cells, ratios := []string{m.title}, []string{"times less"}
		for _, turns := range results {
			cells = append(cells, spread(m.format, m.of(turns)))
			ratios = append(ratios, spread("%.1f", divide(m.of(results[0]), m.of(turns))))
		}
		fmt.Fprintf(&table, "| %s |\n", strings.Join(cells, " | "))
		if ratios[1] = ""; m.compared {
			fmt.Fprintf(&table, "| %s |\n", strings.Join(ratios, " | "))
		}
	}
	table.WriteString("\nEach cell is the median of the rounds, with the least and the greatest in brackets.\n")
	_, err := io.WriteString(out, table.String())
	return err
}

func (m measure) of(turns []figures) []float64 {
	var values []float64
	for _, turn := range turns {
		if !m.ofDelays || len(turn.delays) > 0 {
			values = append(values, m.figure(turn))
		}
	}
	return values
}

// divide compares within each round, whose turns were closest in time.
func divide(dividends, divisors []float64) []float64 {
	quotients := make([]float64, len(dividends))
	for round := range quotients {
		quotients[round] = dividends[round] / divisors[round]
	}
	return quotients
}

func spread(format string, values []float64) string {
	cell := fmt.Sprintf(format, median(values))
	if least, greatest := fmt.Sprintf(format, slices.Min(values)), fmt.Sprintf(format, slices.Max(values)); least != greatest {
		cell += " (" + least + " to " + greatest + ")"
	}
	return cell
}

func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func milliseconds(d time.Duration) float64 {
	return d.Seconds() * 1000
}

package sandbox

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Samples maps each series of a scrape, as it is written, to its value.
type Samples map[string]float64

// Scrape reads the metrics of an address that serves them without authentication.
func Scrape(ctx context.Context, address string) (Samples, error) {
	body, err := Fetch(ctx, http.DefaultClient, "http://"+address+"/metrics")
	samples := Samples{}
	for line := range strings.Lines(body) {
		if i := strings.LastIndex(line, " "); i > 0 && line[0] != '#' {
			samples[line[:i]], _ = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
		}
	}
	return samples, err
}

// Sum adds up the series of a metric that have all the labels, which read like `state="Failed"`.
func (s Samples) Sum(metric string, labels ...string) float64 {
	sum := 0.0
	for series, value := range s {
		name, has, _ := strings.Cut(series, "{")
		if name == metric && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(has, label) }) {
			sum += value
		}
	}
	return sum
}

package plugin

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// A spreadsheet takes a cell that begins so for a formula. In many countries it also begins a cell at each semicolon.
var formulaPattern = regexp.MustCompile(`(^|;)([\s\pZ"]*[-=+@－＝＋＠])`)

func printCSV[T any](p *printer, rows []T, columns []column[T]) error {
	lines := make([][]string, len(rows)+1)
	for _, c := range columns {
		lines[0] = append(lines[0], c.heading)
		for i, row := range rows {
			lines[i+1] = append(lines[i+1], formulaPattern.ReplaceAllString(text.Line(fmt.Sprint(c.cell(row)), maxLine), "$1'$2"))
		}
	}
	return csv.NewWriter(p.out).WriteAll(lines)
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return text.Time(t)
}

var repairsAsCSV = []column[timedRepair]{
	{heading: "namespace", cell: func(r timedRepair) any { return r.Namespace }},
	{heading: "cluster", cell: func(r timedRepair) any { return r.ClusterName }},
	{heading: "pool", cell: func(r timedRepair) any { return r.Pool.Name }},
	{heading: "machine", cell: func(r timedRepair) any { return r.MachineName }},
	{heading: "node", cell: func(r timedRepair) any { return r.NodeName }},
	{heading: "failureDomain", cell: func(r timedRepair) any { return r.FailureDomain }},
	{heading: "healthCheck", cell: func(r timedRepair) any { return r.HealthCheck }},
	{heading: "policy", cell: func(r timedRepair) any { return r.Policy }},
	{heading: "rule", cell: func(r timedRepair) any { return r.Rule }},
	{heading: "cause", cell: func(r timedRepair) any { return r.Causes[0].Reason }},
	{heading: "conditionType", cell: func(r timedRepair) any { return r.Causes[0].ConditionType }},
	{heading: "conditionReason", cell: func(r timedRepair) any { return r.Causes[0].ConditionReason }},
	{heading: "steps", cell: func(r timedRepair) any { return r.steps() }},
	{heading: "outcome", cell: func(r timedRepair) any { return r.outcome() }},
	{heading: "unhealthySince", cell: func(r timedRepair) any { return timeCell(r.UnhealthySince.Time) }},
	{heading: "startedAt", cell: func(r timedRepair) any { return timeCell(r.StartedAt.Time) }},
	{heading: "finishedAt", cell: func(r timedRepair) any { return timeCell(r.FinishedAt.Time) }},
	{heading: "detectSeconds", cell: func(r timedRepair) any { return r.DetectSeconds }},
	{heading: "heldSeconds", cell: func(r timedRepair) any { return r.HeldSeconds }},
	{heading: "repairSeconds", cell: func(r timedRepair) any {
		if r.RepairSeconds == nil {
			return ""
		}
		return *r.RepairSeconds
	}},
	{heading: "heldBy", cell: func(r timedRepair) any { return strings.Join(r.heldBy(r.asOf), " ") }},
	{heading: "replacement", cell: func(r timedRepair) any { return r.Replacement }},
	{heading: "failedAgainAt", cell: func(r timedRepair) any { return timeCell(r.FailedAgainAt) }},
	{heading: "evidence", cell: func(r timedRepair) any { return r.Causes[0].Message }},
	{heading: "message", cell: func(r timedRepair) any { return r.Message }},
	{heading: "record", cell: func(r timedRepair) any { return r.Name }},
	{heading: "poolKind", cell: func(r timedRepair) any { return r.Pool.Kind }},
}

var totalsAsCSV = slices.Concat([]column[total]{
	{heading: "by", cell: func(t total) any { return t.By }},
	{heading: "name", cell: func(t total) any { return t.Name }},
	{heading: "repairs", cell: func(t total) any { return t.Repairs }},
},
	timingsAsCSV("detect", func(t total) timings { return t.Detect }),
	timingsAsCSV("held", func(t total) timings { return t.Held }),
	timingsAsCSV("repair", func(t total) timings { return t.Repair }),
)

func timingsAsCSV(name string, of func(total) timings) []column[total] {
	figure := func(heading string, value func(timings) int64) column[total] {
		return column[total]{heading: name + heading, cell: func(t total) any {
			if of(t).Count == 0 {
				return ""
			}
			return value(of(t))
		}}
	}
	return []column[total]{
		figure("MedianSeconds", func(t timings) int64 { return t.MedianSeconds }),
		figure("MaxSeconds", func(t timings) int64 { return t.MaxSeconds }),
		figure("TotalSeconds", func(t timings) int64 { return t.TotalSeconds }),
	}
}

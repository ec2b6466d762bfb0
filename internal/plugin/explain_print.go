package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func printExplanation(s *session, e explanation, now time.Time) {
	tones := map[healthcheck.State]tone{healthcheck.Healthy: good, healthcheck.Failed: bad}
	s.line(cmp.Or(tones[e.State], caution), "Machine %s is %s (Cluster %s, Node %s)", e.Machine, e.State, e.Cluster, cmp.Or(e.Node, "<none>"))
	if e.State == healthcheck.Unchecked && len(e.SelectedBy) > 0 {
		s.line(plain, "Its checks are paused or only observe, so nothing comes of what they find.")
	}
	s.section("Warnings", e.Warnings...)
	s.section("Cannot see", e.CannotSee...)
	s.section("Its controller last wrote", e.Stored...)
	for _, chosen := range e.SelectedBy {
		s.section(chosen.title(), chosen.lines(now)...)
		s.section("Its policy, and where each field comes from", describeFields(chosen.PolicyFields)...)
	}
	var misses []string
	for _, m := range e.NotSelectedBy {
		misses = append(misses, m.HealthCheck+": "+m.Why)
	}
	if len(e.SelectedBy) == 0 || s.wide() {
		s.section("Not selected by", misses...)
	}
	s.section("Its conditions say", e.handoffs...)
	s.section("Its owner says", slices.DeleteFunc(slices.Clone(e.Owner), func(said string) bool { return slices.Contains(e.handoffs, said) })...)
	var repairs []string
	for i, r := range e.Repairs {
		if s.wide() || i >= len(e.Repairs)-shownRepairs {
			repairs = append(repairs, r.describe(now)...)
		}
	}
	s.section("Repairs", repairs...)
	if e.Rule != "" {
		s.section("Steps left, by rule "+e.Rule, describeSteps(e.StepsLeft, e.ownerDeletes))
	} else if len(e.StepsLeft) > 1 {
		s.section("Steps left", describeSteps(e.StepsLeft, e.ownerDeletes))
	}
	s.section("Next", e.Next.What+".")
	if e.Next.Command != "" {
		s.line(plain, "  %s: %s", e.Next.Purpose, e.Next.Command)
	}
	var holds []string
	for _, h := range e.OtherHolds {
		holds = append(holds, fmt.Sprintf("%s: %s", h.Rule, h.Message))
	}
	s.section("Also held by", holds...)
}

func (c selection) title() string {
	about := []string{c.Controller.String()}
	if c.Policy != "" {
		about = append(about, "policy "+c.Policy)
	}
	if c.PolicyOverridden {
		about = append(about, "which another check's overrides for this Machine")
	} else if c.PolicyPaused {
		about = append(about, "which is paused")
	}
	if c.Paused {
		about = append(about, "paused")
	}
	if c.Observing {
		about = append(about, "only observes")
	}
	return fmt.Sprintf("MachineHealthCheck %s (%s)", c.HealthCheck, strings.Join(about, ", "))
}

func (c selection) lines(now time.Time) []string {
	var lines []string
	for _, check := range c.Checks {
		line := fmt.Sprintf("%-8s %s", check.Result, check.Evidence)
		if !check.Deadline.IsZero() {
			line += "; deadline " + when(check.Deadline, now)
		}
		lines = append(lines, line)
	}
	switch {
	case c.Problem != "":
		lines = append(lines, "Breaker: holds every repair, because "+c.Problem)
	case c.Breaker == nil:
	case c.Breaker.Tripped():
		lines = append(lines, "Breaker: no repair starts. "+c.Breaker.String())
	default:
		lines = append(lines, "Breaker: repairs may start. "+c.Breaker.String())
	}
	if c.Doubt != "" {
		lines = append(lines, "In doubt: "+c.Doubt)
	}
	if failover := c.Controller.failover(); failover != "" {
		lines = append(lines, "Failover: "+failover)
	}
	return lines
}

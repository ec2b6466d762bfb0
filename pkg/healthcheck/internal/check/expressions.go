package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// An expression is followed through at most so many of its durations.
const maxLookAhead = 20

func unhealthyExpressions(in Input, results []Result) []Result {
	if len(in.HealthCheck.Expressions) == 0 {
		return results
	}
	in.forExpression = true
	facts := facts{in: in}
	for _, entry := range in.HealthCheck.Expressions {
		result := facts.evaluate(entry)
		if in.explains {
			result.Evidence = facts.explain(entry, result)
		}
		results = append(results, result)
	}
	return append(results, facts.timers()...)
}

// evaluate looks ahead, so that a Machine is pending only if time alone will fail it.
func (f *facts) evaluate(entry *input.Expression) Result {
	result, now := Result{Key: Key{UnhealthyMachine, entry.Name}, Message: entry.Message}, f.in.Cluster.Now
	if entry.NamesNode && !f.in.nodeConditionsCount() {
		return result
	}
	value, queries, err := entry.Evaluate(f.at(now))
	if err != nil {
		if result.Problem = entry.Problem(err); f.in.failedBefore(result.Key) {
			result.Status, result.Message = Unknown, result.Problem
		}
		return result
	}
	result.Status, result.Changes = Clear, f.nextChange(queries, now)
	if value == expression.Doubt {
		// As with a listed condition, a doubt counts against the breaker only if something points to a fault.
		result.Status, result.Message = Skipped, f.doubt(queries, now)
		if suspected, _, _ := entry.Evaluate(f.atFaceValue); suspected == expression.Yes || f.in.failedBefore(result.Key) || f.in.failedBefore(unnamed) {
			result.Status = Unknown
		}
		if only := f.onlyReported(queries, now); only != nil && result.Status == Unknown {
			result.Status, result.Rule, result.Message = Reported, only.Rule, only.Message
		}
	}
	at, next := now, result.Changes
	for steps := 0; value != expression.Yes && !next.IsZero() && steps < maxLookAhead; steps++ {
		at = next
		value, queries, _ = entry.Evaluate(f.at(at))
		next = f.nextChange(queries, at)
	}
	if value != expression.Yes {
		return result
	}
	result.Status, result.Message, result.Basis, result.Asked = Failing, entry.Message, f.basis(queries, at), queries
	if result.Basis != nil {
		result.Since, result.Deadline = result.Basis.Since, result.Basis.Deadline
	}
	if at.After(now) {
		result.Status, result.Deadline = Pending, at
	}
	return result
}

// unnamed is all that is known of what a held Machine has failed. It may be any expression that can be evaluated.
var unnamed = Key{Reason: UnhealthyMachine}

func (in Input) failedBefore(key Key) bool {
	return slices.ContainsFunc(in.Machine.LastFailed, func(failed v1beta1.FailedCheck) bool { return KeyOf(failed) == key })
}

// nextChange returns the first instant after another at which time alone changes an answer, or zero.
func (f *facts) nextChange(queries []expression.Query, after time.Time) (next time.Time) {
	for _, query := range queries {
		if deadline := f.of(query).Deadline; deadline.After(after) {
			next = instant.Earliest(next, deadline)
		}
	}
	return next
}

// basis returns the condition that was the last to make an expression true, or nil if it is true by what is absent.
func (f *facts) basis(queries []expression.Query, at time.Time) (last *Result) {
	for _, query := range queries {
		if found := f.of(query); found.answer(at) == expression.Yes {
			if found.decides = true; last == nil || instant.Latest(found.Since, found.Deadline).After(instant.Latest(last.Since, last.Deadline)) {
				last = &found.Result
			}
		}
	}
	return last
}

// onlyReported returns a fact that a rule only reports, if there is no other reason for a doubt, or nil.
func (f *facts) onlyReported(queries []expression.Query, now time.Time) (found *fact) {
	for _, query := range queries {
		if each := f.of(query); each.Status == Reported {
			found = each
		} else if each.answer(now) == expression.Doubt {
			return nil
		}
	}
	return found
}

func (f *facts) doubt(queries []expression.Query, now time.Time) string {
	found := f.of(queries[slices.IndexFunc(queries, func(query expression.Query) bool { return f.of(query).answer(now) == expression.Doubt })])
	return "an expression is in doubt: " + found.describe()
}

// explain gives an expression's value, and each condition that it rests on.
func (f *facts) explain(entry *input.Expression, result Result) string {
	head := "Expression " + text.Line(entry.Source, 300)
	switch {
	case result.Problem != "":
		return result.Problem
	case entry.NamesNode && !f.in.nodeConditionsCount():
		return head + " is false, since it names a Node, and none has started or can be read"
	}
	value, queries, _ := entry.Evaluate(f.at(f.in.Cluster.Now))
	var grounds []string
	for _, query := range queries {
		grounds = input.AppendNew(grounds, f.of(query).describe())
	}
	head += " is " + map[expression.Answer]string{expression.Yes: "true", expression.No: "false", expression.Doubt: "in doubt"}[value]
	if result.Status == Failing || result.Status == Pending {
		head = entry.Message + ". " + head
	}
	return head + ": " + cmp.Or(strings.Join(text.First(grounds, 10), "; "), "it asks about no condition")
}

package pitfall

import (
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
)

// ExpressionTypo finds a known type of Node condition in other letters.
func ExpressionTypo(program *expression.Program) string {
	for _, query := range program.Queries {
		if found := NodeConditionType(query.Type); found != "" && query.Kind == expression.Node {
			return found
		}
	}
	return ""
}

// HealthyExpression finds one that is true of every working Node.
func HealthyExpression(evaluator *expression.Evaluator) string {
	if holdsOf(evaluator, healthyStatus["Ready"], time.Hour) {
		return "the expression is true of a working Node, so every Machine would be replaced: have it ask for the status that means trouble"
	}
	return ""
}

// HastyExpression finds one that leaves a Node no time to start.
func HastyExpression(evaluator *expression.Evaluator) string {
	if holdsOf(evaluator, "False", 0) {
		return NodeTimeout("Ready", 0) + ", with has_condition_since"
	}
	return ""
}

// holdsOf reports whether an expression is certainly true of a Node that is sound but for its Ready, and has been so for a time.
func holdsOf(evaluator *expression.Evaluator, ready string, age time.Duration) bool {
	value, _, _ := evaluator.Evaluate(func(query expression.Query) expression.Answer {
		status := healthyStatus[query.Type]
		if query.Type == "Ready" {
			status = ready
		}
		switch {
		case query.Kind != expression.Node || status == "" || query.HasReason && query.Status == status:
			return expression.Doubt
		case query.Status == status && query.For <= age:
			return expression.Yes
		}
		return expression.No
	})
	return value == expression.Yes
}

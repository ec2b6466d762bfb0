package input

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Expression is an entry of spec.checks.unhealthyExpressions.
type Expression struct {
	Index int
	// Name is stored in records. It outlasts a change of the entry's place or message.
	Name            string
	Source, Message string
	expression.Evaluator
}

func readExpressions(entries []targets.Expression) []*Expression {
	var all []*Expression
	for i, entry := range entries {
		digest := sha256.Sum256([]byte(entry.Expression))
		all = append(all, &Expression{
			Index: i, Name: fmt.Sprintf("expression %x", digest[:4]), Source: entry.Expression, Message: text.Line(cmp.Or(entry.Message, entry.Expression), 1024),
			Evaluator: expression.Evaluator{Program: expression.Compile(entry.Expression)},
		})
	}
	return all
}

// Problem words an error in compiling or evaluating it.
func (e *Expression) Problem(err error) string {
	return fmt.Sprintf("spec.checks.unhealthyExpressions[%d] cannot be evaluated, and fails no Machine: %s", e.Index, text.Line(err.Error(), 300))
}

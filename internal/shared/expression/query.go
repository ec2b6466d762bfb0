package expression

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/cel-go/common/ast"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const (
	hasCondition      = "has_condition"
	hasConditionSince = "has_condition_since"
)

// Kind is that of the object whose condition is asked about.
type Kind string

// The kinds.
const (
	Node    Kind = "Node"
	Machine Kind = "Machine"
)

// Query is one call of has_condition or has_condition_since.
type Query struct {
	Kind         Kind
	Type, Status string
	// Reason counts only with HasReason.
	Reason    string
	HasReason bool
	// For is how long the status must have lasted.
	For time.Duration
}

func newQuery(kind Kind, function string, args []string) (Query, error) {
	query := Query{Kind: kind, Type: args[0], Status: args[1]}
	if !slices.Contains([]string{"True", "False", "Unknown"}, query.Status) {
		return query, fmt.Errorf(`%s is given the status %q: write "True", "False" or "Unknown"`, function, text.Line(query.Status, 40))
	}
	if function == hasConditionSince {
		var err error
		written := args[len(args)-1]
		if query.For, err = time.ParseDuration(written); err != nil {
			return query, fmt.Errorf(`%s is given %q last, which is no duration: write one like "300s", "5m" or "24h"`, function, text.Line(written, 40))
		}
		args = args[:len(args)-1]
	}
	if query.HasReason = len(args) > 2; query.HasReason {
		query.Reason = args[2]
	}
	return query, nil
}

// inspect checks the arguments that are written out, as Cluster API's webhook does.
func inspect(checked *ast.AST) (namesNode bool, queries []Query, err error) {
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		namesNode = namesNode || e.AsIdent() == nodeVariable
		call := e.AsCall()
		if name := call.FunctionName(); name != hasCondition && name != hasConditionSince {
			return
		}
		// Arguments that are worked out when it runs get valid stand-ins.
		args, complete := make([]string, len(call.Args())), true
		for i, arg := range call.Args() {
			if arg.Kind() == ast.LiteralKind {
				args[i], _ = arg.AsLiteral().Value().(string)
			} else if args[i], complete = "0s", false; i == 1 {
				args[i] = "True"
			}
		}
		kind := map[string]Kind{nodeVariable: Node, "machine": Machine}[call.Target().AsIdent()]
		query, invalid := newQuery(kind, call.FunctionName(), args)
		if err = cmp.Or(err, invalid); complete && kind != "" {
			queries = append(queries, query)
		}
	}))
	return namesNode, queries, err
}

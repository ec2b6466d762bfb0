// Package expression compiles and evaluates the CEL of spec.checks.unhealthyExpressions.
// An expression can only ask about conditions, and the caller gives the answers.
package expression

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/lru"
)

const (
	maxLength = 1024
	// Only a loop over made-up names asks more.
	maxQueries   = 100
	maxPrograms  = 1024
	maxOutcomes  = 32
	nodeVariable = "node"
)

var holderType = cel.OpaqueType("conditions")

// holder is the value of the variables node and machine.
type holder struct {
	kind   Kind
	answer func(Query) ref.Val
}

func (h holder) Type() ref.Type                            { return holderType }
func (h holder) Value() any                                { return h.kind }
func (h holder) Equal(other ref.Val) ref.Val               { return types.Bool(other.Value() == any(h.kind)) }
func (h holder) ConvertToType(ref.Type) ref.Val            { return types.NoSuchOverloadErr() }
func (h holder) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }

// method declares a function of node and machine, which takes so many strings, or one more for a reason.
func method(name string, strings int) cel.EnvOption {
	call := cel.FunctionBinding(func(values ...ref.Val) ref.Val {
		on, args := values[0].(holder), make([]string, len(values)-1)
		for i := range args {
			args[i] = string(values[i+1].(types.String))
		}
		query, err := newQuery(on.kind, name, args)
		if err != nil {
			return types.WrapErr(err)
		}
		return on.answer(query)
	})
	overload := func(count int) cel.FunctionOpt {
		return cel.MemberOverload(fmt.Sprint(name, "_", count), append([]*cel.Type{holderType}, slices.Repeat([]*cel.Type{cel.StringType}, count)...), cel.BoolType, call)
	}
	return cel.Function(name, overload(strings), overload(strings+1))
}

// The environment is Kubernetes' own, with its cost limit. Only a fleet that has expressions pays for it.
var env = sync.OnceValues(func() (*cel.Env, error) {
	extended, err := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		EnvOptions:        []cel.EnvOption{cel.Variable(nodeVariable, holderType), cel.Variable("machine", holderType), method(hasCondition, 2), method(hasConditionSince, 3)},
	})
	if err != nil {
		return nil, err
	}
	return extended.Env(environment.StoredExpressions)
})

// Program is a compiled expression, or the reason why there is none.
type Program struct {
	Err error
	// NamesNode is true for one that is false without a Node.
	NamesNode bool
	// Queries are those whose arguments are all written out.
	Queries []Query

	program cel.Program
}

var programs = lru.New(maxPrograms)

// Compile remembers its results, so it may be called for each decision.
func Compile(source string) *Program {
	if known, found := programs.Get(source); found {
		return known.(*Program)
	}
	p := &Program{}
	p.Err = p.compile(source)
	programs.Add(source, p)
	return p
}

func (p *Program) compile(source string) error {
	if length := len([]rune(source)); length > maxLength {
		return fmt.Errorf("it has %d characters, and at most %d are allowed", length, maxLength)
	}
	e, err := env()
	if err != nil {
		return err
	}
	checked, issues := e.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message := strings.TrimSuffix(first.Message, " (in container '')")
		if strings.Contains(message, "'"+holderType.TypeName()+"'") || strings.Contains(message, hasCondition) {
			message += "; node and machine have only has_condition(type, status[, reason]) and has_condition_since(type, status[, reason], duration), all of strings"
		}
		return fmt.Errorf("at column %d: %s", max(first.Location.Column(), 0)+1, message)
	}
	if !checked.OutputType().IsExactType(cel.BoolType) {
		return fmt.Errorf("its type is %s, and it must be true or false", checked.OutputType())
	}
	if p.NamesNode, p.Queries, err = inspect(checked.NativeRep()); err != nil {
		return err
	}
	p.program, err = e.Program(checked)
	return err
}

// Answer is that to a Query, or to a whole expression.
type Answer int

// The answers. An expression is in Doubt only if its value depends on a Query that is.
const (
	No Answer = iota
	Yes
	Doubt
)

// outcome is one evaluation.
type outcome struct {
	queries []Query
	answers []Answer
	value   Answer
	err     error
}

// Evaluator runs a Program for many Machines. Most give the same answers, and need no run of their own.
type Evaluator struct {
	*Program
	outcomes []outcome
}

// Evaluate returns the expression's value, and the queries that it made. ask may be called with others too.
func (e *Evaluator) Evaluate(ask func(Query) Answer) (Answer, []Query, error) {
	if e.Err != nil {
		return No, nil, e.Err
	}
	for _, known := range e.outcomes {
		if slices.EqualFunc(known.queries, known.answers, func(query Query, answer Answer) bool { return ask(query) == answer }) {
			return known.value, known.queries, known.err
		}
	}
	o := e.run(ask)
	if len(e.outcomes) < maxOutcomes {
		e.outcomes = append(e.outcomes, o)
	}
	return o.value, o.queries, o.err
}

// CEL's logic passes over an error whose value does not matter, which is just what a doubt needs.
var errDoubt = errors.New("in doubt")

func (p *Program) run(ask func(Query) Answer) (o outcome) {
	answer := func(query Query) ref.Val {
		i := slices.Index(o.queries, query)
		switch {
		case i >= 0:
		case len(o.queries) == maxQueries:
			return types.NewErr("it asks about more than %d conditions", maxQueries)
		default:
			i, o.queries, o.answers = len(o.queries), append(o.queries, query), append(o.answers, ask(query))
		}
		if o.answers[i] == Doubt {
			return types.WrapErr(errDoubt)
		}
		return types.Bool(o.answers[i] == Yes)
	}
	value, _, err := p.program.Eval(map[string]any{nodeVariable: holder{Node, answer}, "machine": holder{Machine, answer}})
	switch {
	case errors.Is(err, errDoubt):
		o.value = Doubt
	case err != nil:
		o.err = err
	case value == types.True:
		o.value = Yes
	}
	return o
}

package expression

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// byType answers as a condition's type says.
func byType(query Query) Answer {
	return map[string]Answer{"yes": Yes, "doubt": Doubt}[query.Type]
}

func TestADoubtDecidesNothingThatIsClearWithoutIt(t *testing.T) {
	calls := strings.NewReplacer("YES", `node.has_condition("yes", "True")`, "NO", `machine.has_condition("no", "True")`, "DOUBT", `node.has_condition("doubt", "True")`)
	for source, want := range map[string]Answer{
		"YES": Yes, "NO": No, "DOUBT": Doubt, "!DOUBT": Doubt, "!NO": Yes,
		"DOUBT || YES": Yes, "DOUBT || NO": Doubt, "DOUBT && NO": No, "YES && DOUBT": Doubt,
		"DOUBT ? true : true": Doubt, "DOUBT == NO": Doubt, "[DOUBT, YES].size() == 2": Doubt,
		`["doubt", "yes"].exists(c, node.has_condition(c, "True"))`:              Yes,
		`["doubt", "no"].filter(c, node.has_condition(c, "True")).size() == 0`:   Doubt,
		`[node, machine].all(o, o.has_condition("YeS".lowerAscii(), "Unknown"))`: Yes,
	} {
		if got, _, err := (&Evaluator{Program: Compile(calls.Replace(source))}).Evaluate(byType); got != want || err != nil {
			t.Errorf("%s gives %v (%v), not %v", source, got, err, want)
		}
	}
}

func TestEachFormOfACallIsRead(t *testing.T) {
	p := Compile(`machine.has_condition("A", "True") || machine.has_condition("B", "False", "") ||
		node.has_condition_since("C", "Unknown", "1h30m") || node.has_condition_since("D", "True", "Why", "5s")`)
	want := []Query{
		{Kind: Machine, Type: "A", Status: "True"}, {Kind: Machine, Type: "B", Status: "False", HasReason: true},
		{Kind: Node, Type: "C", Status: "Unknown", For: 90 * time.Minute}, {Kind: Node, Type: "D", Status: "True", Reason: "Why", HasReason: true, For: 5 * time.Second},
	}
	if _, asked, err := (&Evaluator{Program: p}).Evaluate(byType); err != nil || !slices.Equal(asked, want) || !slices.Equal(p.Queries, want) || !p.NamesNode {
		t.Errorf("it asks %+v (%v), and holds %+v", asked, err, p.Queries)
	}
	if Compile(`machine.has_condition("node", "True")`).NamesNode {
		t.Error("a string is taken for the variable")
	}
}

func TestWhatCannotBeEvaluatedSaysWhy(t *testing.T) {
	ten := "[0,1,2,3,4,5,6,7,8,9]"
	for source, words := range map[string]string{
		"":                                      "Syntax error",
		`nod.has_condition("Ready", "False")`:   "at column 1: undeclared reference to 'nod'",
		`node.has_condition("Ready")`:           "no matching overload",
		`node.status.conditions.size() > 0`:     "have only has_condition(",
		`"Ready"`:                               "its type is string",
		`node.has_condition("Ready", "false")`:  `write "True", "False" or "Unknown"`,
		`node.has_condition("Ready", "a" + "")`: `the status "a"`,
		`true || node.has_condition_since("Rea" + "dy", "False", "2d")`: `"2d" last, which is no duration`,
		`1 / (1 - 1) == 1`:                       "division by zero",
		strings.Repeat("true && ", 200) + "true": "at most 1024",
		fmt.Sprintf(`%s.all(a, %[1]s.all(b, %[1]s.all(c, !node.has_condition(string(a*100+b*10+c), "True"))))`, ten):                "more than 100 conditions",
		fmt.Sprintf(`%s.all(a, %[1]s.all(b, %[1]s.all(c, %[1]s.all(d, %[1]s.all(e, %[1]s.all(f, %[1]s.all(g, a+g >= 0)))))))`, ten): "cost limit",
	} {
		if got, _, err := (&Evaluator{Program: Compile(source)}).Evaluate(byType); got != No || !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%.60s gives %v, and the error %v lacks %q", source, got, err, words)
		}
	}
}

func FuzzEvaluate(f *testing.F) {
	f.Add(`node.has_condition_since("yes", "False", "5m") && !machine.has_condition("doubt", "True", "Why")`, uint16(7))
	f.Add(`["a", "b"].exists(c, [node][0].has_condition(c, "True")) != (node == machine)`, uint16(1))
	f.Add(`dyn(node).has_condition(dyn(1), dyn(null)) || string(dyn(machine)) == ""`, uint16(2))
	f.Fuzz(func(t *testing.T, source string, seed uint16) {
		remembering := &Evaluator{Program: Compile(source)}
		for round := range 6 {
			ask := func(query Query) Answer { return Answer((int(seed)>>round + len(query.Type) + len(query.Kind)) % 3) }
			got, _, _ := remembering.Evaluate(ask)
			// The order of a map's keys is random.
			if want, _, _ := (&Evaluator{Program: remembering.Program}).Evaluate(ask); got != want && !strings.Contains(source, "{") {
				t.Errorf("%s is remembered as %v, and gives %v", source, got, want)
			}
		}
	})
}

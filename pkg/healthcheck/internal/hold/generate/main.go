// Command generate copies the table of holds into the docs and the alerts. `make generate` runs it in the project's root.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
)

const sharedAlert = "MHCRepairBlocked"

func main() {
	table := "| rule | is lifted by | withdraws a mark | needs a person | what to do |\n| --- | --- | --- | --- | --- |\n"
	var blocked []string
	for _, rule := range hold.Rules {
		person := "no"
		if alert := cmp.Or(rule.OwnAlert, sharedAlert); rule.NeedsPerson {
			person = fmt.Sprintf("[yes](metrics.md#%s)", strings.ToLower(alert))
		}
		if rule.NeedsPerson && rule.OwnAlert == "" {
			blocked = append(blocked, rule.Name)
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", rule.Name, rule.LiftedBy, map[bool]string{true: "yes", false: "no"}[rule.WithdrawsMark], person, rule.Remedy)
	}
	slices.Sort(blocked)
	if err := errors.Join(
		replace("docs/troubleshooting.md", `(?m)^\| rule \|.*\n(\|.*\n)+`, table),
		replace("config/prometheus/alerts.yaml", `held_repairs\{reason=~"[\w|]+"\}`, `held_repairs{reason=~"`+strings.Join(blocked, "|")+`"}`),
	); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func replace(file, pattern, replacement string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	place := regexp.MustCompile(pattern)
	if found := len(place.FindAll(content, -1)); found != 1 {
		return fmt.Errorf("%s has %d places that match %s, and must have one", file, found, pattern)
	}
	return os.WriteFile(file, place.ReplaceAllLiteral(content, []byte(replacement)), 0o644)
}

package oracle

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"sigs.k8s.io/yaml"
)

// Alert is a rule that we ship, in the part of PromQL that those use.
type Alert struct {
	Name   string
	metric string
	// label, if not empty, must match values.
	label  string
	values *regexp.Regexp
	fires  func(value float64) bool
}

var alertExpression = regexp.MustCompile(`^(time\(\) - )?(?:max|min|sum) by \([\w, ]+\) \((\w+)(?:\{(\w+)=~?"([^"]*)"\})?\) (>|==) (\d+)$`)

// ReadAlerts reads a Prometheus rule file. It passes over the alerts that call nobody to a host.
func ReadAlerts(file []byte) ([]Alert, error) {
	var parsed struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	if err := yaml.Unmarshal(file, &parsed); err != nil {
		return nil, err
	}
	var alerts []Alert
	for _, rule := range parsed.Groups[0].Rules {
		match := alertExpression.FindStringSubmatch(rule.Expr)
		if slices.Contains([]string{"MHCManagerDown", "MHCFailoverUnavailable", "MHCMachineReplaced"}, rule.Alert) {
			continue
		} else if match == nil {
			return nil, fmt.Errorf("the oracle cannot evaluate the alert %s: teach it the form of %s", rule.Alert, rule.Expr)
		}
		bound, _ := strconv.ParseFloat(match[6], 64)
		alerts = append(alerts, Alert{rule.Alert, match[2], match[3], regexp.MustCompile("^(?:" + match[4] + ")$"), func(value float64) bool {
			// At rest no series changes, so an alert on the age of something is going to fire.
			return match[1] != "" || match[5] == ">" && value > bound || match[5] == "==" && value == bound
		}})
	}
	return alerts, nil
}

// firingAlerts names those that fire once the samples have stayed as they are for long enough.
func firingAlerts(alerts []Alert, samples []Sample) (names []string) {
	for _, alert := range alerts {
		if slices.ContainsFunc(samples, func(s Sample) bool {
			return s.Name == alert.metric && alert.values.MatchString(s.Labels[alert.label]) && alert.fires(s.Value)
		}) {
			names = append(names, alert.Name)
		}
	}
	return names
}

package compatibility

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// offers lists, by the file that records them, the names that scripts and dashboards depend on.
var offers = map[string]func(*testing.T) []string{
	"flags.txt":    func(t *testing.T) []string { return flagsIn("mhc-manager", run(t, "mhc-manager", "--help")) },
	"commands.txt": commands,
	"metrics.txt":  metricNames,
	"alerts.txt":   alerts,
}

func TestFlagsCommandsMetricsAndAlertsAreStillOffered(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for file, list := range offers {
			today := list(t)
			for line := range strings.Lines(read(t, r.path(file))) {
				if !slices.Contains(today, strings.TrimSpace(line)) {
					t.Errorf("%s: this is gone, or has changed: %s", file, line)
				}
			}
		}
	})
}

var (
	flagHelp    = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[\w-]+(?: \w+)?)  .*?( \(default .*\))?$`)
	commandHelp = regexp.MustCompile(`(?m)^  ([a-z][a-z-]+)  +[A-Z]`)
)

// flagsIn returns each flag with its short form, type and default.
func flagsIn(command, help string) []string {
	var flags []string
	for _, match := range flagHelp.FindAllStringSubmatch(help, -1) {
		flags = append(flags, command+" "+match[1]+match[2])
	}
	return flags
}

func commands(t *testing.T) []string {
	help := run(t, "kubectl-mhc", "--help")
	all := flagsIn("kubectl mhc", help)
	for _, match := range commandHelp.FindAllStringSubmatch(help, -1) {
		all = append(all, flagsIn("kubectl mhc "+match[1], run(t, "kubectl-mhc", match[1], "--help"))...)
	}
	return all
}

func metricNames(*testing.T) []string {
	descriptions := make(chan *prometheus.Desc, 1000)
	metrics.New(false).Describe(descriptions)
	close(descriptions)
	nameAndLabels := regexp.MustCompile(`fqName: "(\w+)".*constLabels: \{(.*)\}, variableLabels: \{(.*)\}\}`)
	var all []string
	for description := range descriptions {
		match := nameAndLabels.FindStringSubmatch(description.String())
		all = append(all, match[1])
		for _, label := range strings.FieldsFunc(match[2]+","+match[3], func(r rune) bool { return r == ',' }) {
			all = append(all, match[1]+" "+label)
		}
	}
	return all
}

func alerts(t *testing.T) []string {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert  string
				Labels struct{ Severity string }
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, sandbox.Root("config", "prometheus", "alerts.yaml"))), &file))
	var all []string
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			all = append(all, fmt.Sprintf("%s severity=%s", rule.Alert, rule.Labels.Severity))
		}
	}
	return all
}

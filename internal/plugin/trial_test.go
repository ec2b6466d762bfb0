package plugin

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/mhc-manager/mhc-manager/internal/shared/trial"
)

// tenDays returns a log in which the dry run was down from hour 100 to hour 110.
func tenDays() (lines []string) {
	add := func(hour int, message, fields string) {
		lines = append(lines, fmt.Sprintf("%s\tinfo\t%s\t{%s}\n", time.Date(2030, 1, 1, hour, 0, 0, 0, time.UTC).Format("2006-01-02T15:04:05.000Z0700"), message, fields))
	}
	for hour := range 241 {
		if hour <= 100 || hour >= 110 {
			add(hour, trial.Watching, `"clusters": 2`)
		}
	}
	add(5, trial.Differs, `"Cluster": "ns/prod", "Machine": "too-old", "difference": "Verdict"`)
	add(90, trial.WouldAct, `"Cluster": "ns/prod", "Machine": "same"`)
	add(90, trial.Agrees, `"Cluster": "ns/prod", "Machine": "same"`)
	add(95, trial.Differs, `"Cluster": "other/edge", "Machine": "saved", "difference": "KindOfRepair", "why": "a reboot \u001b[2J first"`)
	return lines
}

func trialOf(t *testing.T, log string, args ...string) (string, int) {
	var out bytes.Buffer
	code := Run(t.Context(), append([]string{"trial", "-f", "-"}, args...), genericiooptions.IOStreams{In: strings.NewReader(log), Out: &out, ErrOut: &out})
	return strings.Join(strings.Fields(out.String()), " "), code
}

func TestTrialSumsUpTheLastWeekOfALog(t *testing.T) {
	log := strings.Join(tenDays(), "")
	waited := strings.Replace(log, trial.WouldAct+"\t{", trial.Differs+"\t{"+`"difference": "OnlyWeWouldRepair", `, 1)
	for _, c := range []struct{ log, args, want, lacks string }{
		{log, "", "covers 7d, from 2030-01-04T00:00:00Z to 2030-01-11T00:00:00Z. Clusters at its last count: 2. Agreements: 1. Differences: 1.", "too-old"},
		{log, "", "other/edge saved KindOfRepair a reboot ?[2J first", "ns/prod same"},
		{log, "", "nothing from 2030-01-05T04:00:00Z to 2030-01-05T14:00:00Z", "left out"},
		{log, "-o wide", "ns/prod same Agreed", "too-old"},
		{log, "--since 30d --cluster prod", "Agreements: 1. Differences: 1.", "saved"},
		{log, "-n other -o json", `"totals": { "Agreed": 0, "KindOfRepair": 1 }`, "same"},
		{log[:len(log)-20], "", "left out, because they are cut short or not as `kubectl logs` prints them: <stdin>:236", "saved"},
		{log, "--cluster nope", "no line is about that namespace or Cluster", "saved"},
		{strings.ReplaceAll(log, `"clusters": 2`, `"clusters": 0`), "", "it checks no Cluster", "Nodes"},
		{strings.ReplaceAll(log, `"clusters": 2`, `"clusters": 2, "unreachable": 1`), "", "could not read the Nodes of every Cluster", "no Cluster"},
		{strings.Replace(waited, trial.Agrees+"\t{", trial.Agrees+"\t{"+`"late": true, `, 1), "", "Agreements: 0. Differences: 2.", "same Agreed"},
		{waited, "", "Agreements: 1. Differences: 2.", "began the same repair"},
		{strings.ReplaceAll(log, trial.Watching, trial.WouldAct), "", "Agreements: 1.", "last count"},
		{"Starting mhc-manager\n", "", "error: the log has no line of a dry run", "Agreements"},
		{log + strings.Repeat("x", 2<<20), "", "error: <stdin> has a line of over 1 MiB", "Agreements"},
	} {
		if said, code := trialOf(t, c.log, strings.Fields(c.args)...); !strings.Contains(said, c.want) || strings.Contains(said, c.lacks) || (code == 1) != strings.HasPrefix(c.want, "error") {
			t.Errorf("trial %s exits with %d, and should say %q without %q:\n%s", c.args, code, c.want, c.lacks, said)
		}
	}
}

func TestASavedLogGivesTheSameSumHoweverItWasSaved(t *testing.T) {
	lines := tenDays()
	clean := strings.Join(lines, "")
	byPowerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	slices.Reverse(lines)
	want, _ := trialOf(t, clean)
	for how, log := range map[string]string{"by PowerShell": byPowerShell, "with CR alone": strings.ReplaceAll(clean, "\n", "\r"), "with a BOM": "\ufeff" + clean, "twice": clean + "\n" + clean, "newest first": strings.Join(lines, "")} {
		if got, _ := trialOf(t, log); got != want {
			t.Errorf("saved %s, it gives:\n%s", how, got)
		}
	}
}

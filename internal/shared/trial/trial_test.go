package trial

import (
	"strings"
	"testing"
	"time"
)

const (
	asText = "2030-01-02T04:04:05.678+0100\tinfo\t" + Differs + "\t" + `{"Cluster": "ns/demo", "Machine": "a", "difference": "Verdict", "why": "a {brace}"}`
	asJSON = `{"level":"info","ts":"2030-01-02T03:04:05.678Z","msg":"` + Differs + `","Cluster":"ns/demo","Machine":"a","difference":"Verdict","why":"a {brace}"}`
)

func TestALineIsReadHoweverItWasSaved(t *testing.T) {
	want := Line{time.Date(2030, 1, 2, 3, 4, 5, 678e6, time.UTC), Differs, "ns/demo", "a", Verdict, "a {brace}", false, Census{}}
	for _, written := range []string{asText, asJSON} {
		for _, saved := range []string{written, written + " \r", `2031-01-01T00:00:00.123Z {app="x"} ` + written, "[pod/x/manager] 2031-01-01T00:00:00.123456789Z " + written, strings.ReplaceAll(written, "\t", "   ")} {
			got, _, ok := Parse(saved)
			if got.At = got.At.UTC(); got != want || !ok {
				t.Errorf("%s is read as %+v", saved, got)
			}
		}
		for _, damaged := range []string{written[:len(written)-9], strings.Replace(written, "2030-", "", 1), `{"log":"` + strings.ReplaceAll(written, `"`, `\"`) + `"}`} {
			if _, ours, ok := Parse(damaged); !ours || ok {
				t.Errorf("%s is not known to be damaged", damaged)
			}
		}
	}
	if _, ours, _ := Parse("2030-01-02T03:04:05.678Z\tinfo\tConnected\t" + `{"why": "Dry run: quoted"}`); ours {
		t.Error("another line is taken for a finding")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(asText)
	f.Add(asJSON)
	f.Fuzz(func(t *testing.T, written string) {
		if line, ours, ok := Parse(written); ok && (!ours || !strings.HasPrefix(line.Message, "Dry run: ")) {
			t.Errorf("%q is read as %+v", written, line)
		}
	})
}

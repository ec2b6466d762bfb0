package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzLine(f *testing.F) {
	f.Add("\x1b[2J\n\u202e\xff", uint8(40))
	f.Add("ééééé", uint8(3))
	f.Add("a\x7f", uint8(40))
	f.Add("a\x1f", uint8(40))
	f.Add("plain text", uint8(3))
	f.Fuzz(func(t *testing.T, s string, room uint8) {
		limit := int(room) + len(ellipsis)
		if line := Line(s, limit); len(line) > limit || !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q in %d bytes is %q", s, limit, line)
		}
	})
}

func TestADurationTakesDays(t *testing.T) {
	for written, want := range map[string]string{"2d": "48h0m0s", "1.5d": "36h0m0s", "1d12h30m": "36h30m0s", "90m": "1h30m0s", "0": "0", "-1h": "-1h0m0s", "2": "", "d": "", "1d-1h": "", "2days": "", "999999d": "", "": ""} {
		var d Duration
		if err := d.Set(written); (err != nil) != (want == "") || err == nil && d.String() != want {
			t.Errorf("%q is read as %s (%v), not %q", written, &d, err, want)
		}
	}
}

func TestAReasonWithoutAMessageEndsInNoColon(t *testing.T) {
	for message, want := range map[string]string{"": "Deferred", " \n": "Deferred", "etcd\nis down": "Deferred: etcd is down"} {
		if got := Reason("Deferred", message); got != want {
			t.Errorf("with the message %q got %q, want %q", message, got, want)
		}
	}
}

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
	f.Fuzz(func(t *testing.T, s string, room uint8) {
		limit := int(room) + len(ellipsis)
		if line := Line(s, limit); len(line) > limit || !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q in %d bytes is %q", s, limit, line)
		}
	})
}

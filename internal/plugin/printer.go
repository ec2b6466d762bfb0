package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const maxLine = 2000

// tone is an ANSI colour.
type tone string

const (
	plain   tone = ""
	bad     tone = "31"
	good    tone = "32"
	caution tone = "33"
)

// printer is the only way to the terminal, and lets no object's text control it.
type printer struct {
	out    io.Writer
	colour bool
}

func newPrinter(out io.Writer) *printer {
	return &printer{out: out, colour: printers.IsTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (p *printer) line(t tone, format string, args ...any) {
	line := text.Line(fmt.Sprintf(format, args...), maxLine)
	if p.colour && t != plain {
		line = "\x1b[" + string(t) + "m" + line + "\x1b[0m"
	}
	_, _ = fmt.Fprintln(p.out, line)
}

func (p *printer) paragraph(lines string) {
	for line := range strings.Lines(lines) {
		p.line(plain, "%s", strings.TrimSuffix(line, "\n"))
	}
}

func (p *printer) section(title string, lines ...string) {
	if len(lines) > 0 {
		p.line(plain, "")
		p.line(plain, "%s:", title)
	}
	for _, line := range lines {
		p.line(plain, "  %s", line)
	}
}

// column is a heading of a table and how to fill it.
type column[T any] struct {
	heading string
	shown   bool
	cell    func(T) any
}

func printTable[T any](p *printer, rows []T, toneOf func(T) tone, columns []column[T]) {
	var aligned bytes.Buffer
	writer := printers.GetNewTabWriter(&aligned)
	for i := -1; i < len(rows); i++ {
		var cells []string
		for _, c := range columns {
			if cell := c.heading; c.shown {
				if i >= 0 {
					cell = text.Line(fmt.Sprint(c.cell(rows[i])), maxLine/2)
				}
				if cell == "" {
					cell = "<none>"
				}
				cells = append(cells, cell)
			}
		}
		_, _ = fmt.Fprintln(writer, strings.Join(cells, "\t"))
	}
	_ = writer.Flush()
	for i, line := range strings.Split(strings.TrimSuffix(aligned.String(), "\n"), "\n") {
		if i == 0 || toneOf == nil {
			p.line(plain, "%s", line)
		} else {
			p.line(toneOf(rows[i-1]), "%s", line)
		}
	}
}

// structured prints a value as JSON or YAML.
func (p *printer) structured(format string, value any) error {
	encoded, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		return err
	}
	if format == "yaml" {
		if encoded, err = yaml.JSONToYAML(escapeUnprintable(encoded)); err == nil {
			_, err = p.out.Write(escapeUnprintable(encoded))
		}
		return err
	}
	_, err = fmt.Fprintf(p.out, "%s\n", escapeUnprintable(encoded))
	return err
}

// escapeUnprintable covers what JSON and YAML let through, such as the one-byte form of an escape sequence.
func escapeUnprintable(encoded []byte) []byte {
	var escaped []byte
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsPrint(r) || utf16.RuneLen(r) > 1 {
			escaped = append(escaped, string(r)...)
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
	}
	return escaped
}

// when gives an instant, and how far it is from now.
func when(t, now time.Time) string {
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", text.Time(t), duration.HumanDuration(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", text.Time(t), duration.HumanDuration(now.Sub(t)))
}

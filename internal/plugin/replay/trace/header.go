package trace

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The header may follow a title, or a spreadsheet's `sep=;`.
const maxLinesAboveHeader = 100

var (
	requiredColumns = []string{"node", "start", "end"}
	knownColumns    = append([]string{"condition", "status", "reason", "zone"}, requiredColumns...)
)

// header is the line that names the columns.
type header struct {
	separator rune
	// names are in lower case.
	names []string
}

func readerOf(data []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

func columnNames(cells []string) (names []string) {
	for _, cell := range cells {
		names = append(names, strings.ToLower(strings.TrimSpace(cell)))
	}
	return names
}

func missingColumns(names []string) []string {
	return slices.DeleteFunc(slices.Clone(requiredColumns), func(name string) bool { return slices.Contains(names, name) })
}

// findHeader returns the data from the header on, and the number of lines above that.
func findHeader(data []byte) (_ header, rest []byte, above int, _ error) {
	nearest, fewest := whyNoHeader(data), len(requiredColumns)
	for line := range bytes.Lines(data) {
		for _, separator := range ",;\t|" {
			cells, _ := readerOf(line[:min(len(line), 1<<16)], separator).Read()
			names := columnNames(cells)
			if missing := missingColumns(names); len(missing) == 0 {
				return header{separator, names}, data, above, nil
			} else if len(missing) < fewest {
				fewest, nearest = len(missing), lineError{above + 1, fmt.Errorf("the header lacks %s: name the columns node, start and end", strings.Join(missing, " and "))}
			}
		}
		if data, above = data[len(line):], above+1; above > maxLinesAboveHeader {
			break
		}
	}
	return header{}, nil, 0, nearest
}

func whyNoHeader(data []byte) lineError {
	if bytes.IndexByte(data, 0) >= 0 {
		return lineError{1, errors.New("this is not text: unpack it, or save it as CSV in UTF-8")}
	}
	content := bytes.TrimLeft(data, " \t\n")
	first, _, _ := bytes.Cut(content[:min(len(content), maxText)], []byte("\n"))
	return lineError{bytes.Count(data[:len(data)-len(content)], []byte("\n")) + 1, fmt.Errorf("no line names the columns, and the first is %s: "+
		"name them node, start and end, parted by commas, semicolons or tabs, or pass the JSON of a Prometheus range query", quoted(string(first)))}
}

func (h header) cell(cells []string, name string) string {
	if i := slices.Index(h.names, name); i >= 0 && i < len(cells) {
		return strings.TrimSpace(cells[i])
	}
	return ""
}

func checkColumns(names []string, others map[string]bool) error {
	for i, name := range names {
		if !slices.Contains(knownColumns, name) {
			if name != "" {
				others[quoted(name)] = true
			}
		} else if slices.Index(names, name) < i {
			return fmt.Errorf("two columns are named %s: remove or rename one", name)
		}
	}
	return nil
}

func (h header) checkCells(cells []string) error {
	if len(cells) > len(h.names) && strings.TrimSpace(strings.Join(cells[len(h.names):], "")) != "" {
		return fmt.Errorf("it has %d cells, and the header %d: put a cell that has %q in quotes, and each row on a line of its own", len(cells), len(h.names), h.separator)
	}
	if len(cells) == 1 {
		return fmt.Errorf("it has one cell: begin a title with #, and part the cells of all joined files by %q", h.separator)
	}
	return nil
}

package trace

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// markdownRule is what fills the cells under a header in Markdown.
const markdownRule = "-:"

// rows goes through a table from its header on.
type rows struct {
	// header is the latest, since files that were joined have one each.
	header
	data []byte
	// above is the number of lines before data.
	above int
	// others are the columns that are not known.
	others map[string]bool
	// remarks may be faults, since a spreadsheet puts no quotes around a ticket like #101.
	remarks doubtful
}

func rowsOf(h header, data []byte, above int) *rows {
	return &rows{header: h, data: data, above: above, others: map[string]bool{}}
}

// each stops at the first error.
func (r *rows) each(take func(header, []string) error) error {
	reader, number := readerOf(r.data, r.separator), r.above+1
	reader.Comment = '#'
	for {
		from := reader.InputOffset()
		cells, err := reader.Read()
		read := r.data[from:reader.InputOffset()]
		start, remarkErr := r.readRemarks(read, number)
		switch broken := (&csv.ParseError{}); {
		case remarkErr != nil:
			return lineError{start, remarkErr}
		case errors.As(err, &broken):
			return lineError{start, errors.New(`a quote is out of place: put such a cell in quotes, and double each " in it`)}
		case errors.Is(err, io.EOF):
			return nil
		case r.isHeader(cells, start):
			err = r.setColumns(cells)
		case slices.ContainsFunc(cells, func(cell string) bool { return strings.Trim(strings.TrimSpace(cell), markdownRule) != "" }):
			if err = r.checkCells(cells); err == nil {
				err = take(r.header, cells)
			}
		}
		if err != nil {
			return lineError{start, err}
		}
		number += bytes.Count(read, []byte("\n"))
	}
}

// readRemarks looks at the lines that the reader has passed over before a row, and returns the number of the line where it stops.
func (r *rows) readRemarks(read []byte, number int) (int, error) {
	for line := range bytes.Lines(read) {
		switch {
		case line[0] == '\n':
		case line[0] != '#':
			return number, nil
		case anyTime.Match(line):
			r.remarks.add(number)
		case bytes.Contains(bytes.ToLower(line), []byte("node")):
			// A column of numbers is often named #. Any other remark may only tell of columns.
			cells, _ := readerOf(line, r.separator).Read()
			if r.isHeader(cells, number) && slices.Contains([]string{"#", r.names[0]}, columnNames(cells)[0]) {
				if err := r.setColumns(cells); err != nil {
					return number, err
				}
			}
		}
		number++
	}
	return number, nil
}

// isHeader is false of a later one that has a time: that has run into the row before it.
func (r *rows) isHeader(cells []string, number int) bool {
	return len(missingColumns(columnNames(cells))) == 0 && (number == r.above+1 || !slices.ContainsFunc(cells, isTime))
}

func (r *rows) setColumns(cells []string) error {
	r.names = columnNames(cells)
	return checkColumns(r.names, r.others)
}

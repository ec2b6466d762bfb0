package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// dateOrderIn goes by the first time that only one order can read. It fails if a row before that cannot be read.
func (b *builder) dateOrderIn(table *rows) (order dateOrder, err error) {
	err = table.each(func(h header, cells []string) error {
		for _, written := range []string{h.cell(cells, "start"), h.cell(cells, "end")} {
			if orders := ordersOf(written); len(orders) == 1 {
				order = orders[0]
				b.note("Dates are read with the %s first, as in %s.", order.first, quoted(written))
				return io.EOF
			}
		}
		return nil
	})
	if order.first != "" {
		return order, nil
	}
	return order, err
}

// doubtful counts the lines that are passed over, though they may be faults.
type doubtful struct{ first, count int }

func (d *doubtful) add(number int) { d.first, d.count = cmp.Or(d.first, number), d.count+1 }

func (b *builder) noteDoubtful(d doubtful, which, remedy string) {
	if d.count > 0 {
		b.note("Lines %s are passed over, though they have a time: %d, from line %d on. If they are faults, %s.", which, d.count, d.first, remedy)
	}
}

// checkTitle finds faults above the header, as in a file that was sorted with it.
func (b *builder) checkTitle(h header, title []byte) error {
	number, lines := 0, doubtful{}
	for line := range bytes.Lines(title) {
		reader := readerOf(line, h.separator)
		// The line may be the last of a row that has several.
		reader.LazyQuotes = true
		cells, _ := reader.Read()
		number++
		switch start := h.cell(cells, "start"); {
		case line[0] != '#' && isTime(start) && isTime(h.cell(cells, "end")):
			return lineError{number, errors.New("this looks like a fault, and the header comes after it: move the header up, or begin the line with #")}
		case h.cell(cells, "node") != "" && anyTime.MatchString(start):
			lines.add(number)
		}
	}
	b.noteDoubtful(lines, "above the header", "move the header up")
	return nil
}

func (b *builder) addTable(data []byte) error {
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	// A file keeps its byte-order mark when it is appended to another.
	data = bytes.ReplaceAll(data, []byte("\ufeff"), nil)
	h, rest, above, err := findHeader(data)
	if err != nil {
		return err
	}
	if err := b.checkTitle(h, data[:len(data)-len(rest)]); err != nil {
		return err
	}
	var unreadable error
	table, order := rowsOf(h, rest, above), sync.OnceValue(func() (order dateOrder) {
		order, unreadable = b.dateOrderIn(rowsOf(h, rest, above))
		return order
	})
	if err := table.each(func(h header, cells []string) error { return b.addRow(h, cells, order) }); err != nil {
		return cmp.Or(unreadable, err)
	}
	b.noteDoubtful(table.remarks, "that begin with #", "remove the #")
	if len(table.others) > 0 {
		b.note("Columns that are passed over: %s.", namesOf(table.others))
	}
	return nil
}

func (b *builder) addRow(h header, cells []string, order func() dateOrder) (err error) {
	name := h.cell(cells, "node")
	if name == "" {
		return errors.New("it names no Node: fill that in, or remove the line")
	}
	reason := text.Cut(h.cell(cells, "reason"), maxText)
	s := span{cause: strings.ToLower(reason), State: State{Reason: reason}}
	if s.Since, err = instantOf("start", h.cell(cells, "start"), order); err != nil {
		return err
	}
	if s.end, err = instantOf("end", h.cell(cells, "end"), order); err != nil {
		return err
	} else if s.end.Before(s.Since) {
		return fmt.Errorf("it ends at %s, before its start at %s: correct one of them", text.Time(s.end), text.Time(s.Since))
	}
	if s.condition, s.Status, err = b.conditionOf(h.cell(cells, "condition"), h.cell(cells, "status")); err != nil {
		return err
	}
	if s.node, err = b.node(name, h.cell(cells, "zone")); err != nil {
		return err
	}
	b.From, b.Until = instant.Earliest(b.From, s.Since), instant.Latest(b.Until, s.end)
	s.node.From, s.node.Until = instant.Earliest(s.node.From, s.Since), instant.Latest(s.node.Until, s.end)
	return b.add(s)
}

func (b *builder) conditionOf(writtenType, writtenStatus string) (corev1.NodeConditionType, corev1.ConditionStatus, error) {
	if before, after, found := strings.Cut(writtenType, "="); found && writtenStatus == "" {
		writtenType, writtenStatus = strings.TrimSpace(before), strings.TrimSpace(after)
	}
	condition, err := b.condition(cmp.Or(writtenType, string(corev1.NodeReady)))
	if err != nil {
		return "", "", err
	}
	if writtenStatus == "" && condition != corev1.NodeReady {
		return "", "", fmt.Errorf("the condition %s has no status: add a column status, with True, False or Unknown", quoted(writtenType))
	}
	status, err := statusOf(cmp.Or(writtenStatus, string(corev1.ConditionUnknown)))
	if err != nil {
		err = fmt.Errorf("%w, or rename the column if it is not the condition's", err)
	} else if b.listed.isHealthy(condition, status) {
		err = fmt.Errorf("%s=%s is what a healthy Node says: give the status during the fault, or remove the line", condition, status)
	}
	return condition, status, err
}

package plugin

import (
	"fmt"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// period includes Since, and not Until. Either may be zero.
type period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

func periodOf(since, until string, now time.Time) (p period, err error) {
	if p.Since, err = instantOf("--since", since, now); err != nil {
		return p, err
	}
	if p.Until, err = instantOf("--until", until, now); err == nil && !p.Until.IsZero() && !p.Since.Before(p.Until) {
		err = fmt.Errorf("no time is at or after %s and before %s: --until must be the later one, and a date means the start of that day", text.Time(p.Since), text.Time(p.Until))
	}
	return p, err
}

// instantOf takes a time without a zone for UTC, as all that is printed is.
func instantOf(flag, written string, now time.Time) (time.Time, error) {
	if written = strings.TrimSpace(written); written == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, "2006-01"} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.Replace(written, " ", "T", 1))); err == nil && !at.IsZero() {
			return at.UTC(), nil
		}
	}
	var ago text.Duration
	if ago.Set(written) != nil || ago <= 0 {
		return time.Time{}, fmt.Errorf("%s is %q: write a time ago like 36h or 30d, a date like 2030-01-31, or a time like 2030-01-31T18:00:00Z", flag, written)
	}
	return now.Add(-time.Duration(ago)).UTC().Truncate(time.Second), nil
}

func (p period) has(t time.Time) bool {
	return !t.Before(p.Since) && (p.Until.IsZero() || t.Before(p.Until))
}

// String is empty, or begins with a space.
func (p period) String() (words string) {
	if !p.Since.IsZero() {
		words = " since " + text.Time(p.Since)
	}
	if !p.Until.IsZero() {
		words += " until " + text.Time(p.Until)
	}
	return words
}

// Package trial names what a dry run logs, and reads that back. A dry run writes nothing else.
package trial

import (
	"encoding/json"
	"regexp"
	"strings"
	"time"
)

// The messages of the log.
const (
	Watching = "Dry run: watching"
	WouldAct = "Dry run: would act"
	Agrees   = "Dry run: agrees with the built-in controller"
	Differs  = "Dry run: differs from the built-in controller"
)

// WatchingInterval is that of the line by which a quiet week is told from a missing log.
const WatchingInterval = time.Hour

// The differences.
const (
	OnlyWeWouldRepair  = "OnlyWeWouldRepair"
	OnlyBuiltInRepairs = "OnlyBuiltInRepairs"
	KindOfRepair       = "KindOfRepair"
	Verdict            = "Verdict"
	GoneBeforeCompared = "GoneBeforeCompared"
)

// Line is one of the log.
type Line struct {
	At      time.Time `json:"-"`
	Message string    `json:"msg"`
	// Cluster is namespace/name.
	Cluster    string `json:"Cluster"`
	Machine    string `json:"Machine"`
	Difference string `json:"difference"`
	Why        string `json:"why"`
	// Late is true for an agreement that ends a difference.
	Late bool `json:"late"`
	Census
}

// Census is what a Watching line counts: the Clusters that are checked, and those of them whose Nodes cannot be read.
type Census struct {
	Clusters    int `json:"clusters"`
	Unreachable int `json:"unreachable"`
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(Z|[+-]\d{4})`)

// Parse reads a line in either logging format, after any prefix. ours is false for another line, and ok for one that is damaged.
func Parse(written string) (line Line, ours, ok bool) {
	const mark = "Dry run: "
	head, rest, found := strings.Cut(written, mark)
	if !found {
		return line, false, false
	}
	message, fields, _ := strings.Cut(rest, "{")
	quoted := strings.HasSuffix(head, `"`)
	if quoted {
		fields = written[strings.LastIndex(head, "{")+1:]
	}
	decodeErr := json.NewDecoder(strings.NewReader("{" + fields)).Decode(&line)
	if !quoted {
		line.Message = mark + strings.TrimSpace(message)
	} else if decodeErr == nil && !strings.HasPrefix(line.Message, mark) {
		return line, false, false
	}
	// A log store may put its own time first.
	stamp := timestamp.FindString(rest)
	if stamps := timestamp.FindAllString(head, -1); len(stamps) > 0 {
		stamp = stamps[len(stamps)-1]
	}
	var timeErr error
	line.At, timeErr = time.Parse("2006-01-02T15:04:05.000Z0700", stamp)
	return line, true, decodeErr == nil && timeErr == nil
}

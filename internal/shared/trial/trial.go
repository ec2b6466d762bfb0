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
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(Z|[+-]\d{4})`)

// Parse reads a line in either logging format, after any prefix. ours is false for another line, and ok for one that is damaged.
func Parse(written string) (line Line, ours, ok bool) {
	if !strings.Contains(written, "Dry run: ") {
		return line, false, false
	}
	head, fields, _ := strings.Cut(written, "{")
	decodeErr := json.NewDecoder(strings.NewReader("{" + fields)).Decode(&line)
	if _, message, isText := strings.Cut(head, "Dry run: "); isText {
		line.Message = "Dry run: " + strings.TrimSpace(message)
	} else if decodeErr == nil && !strings.HasPrefix(line.Message, "Dry run: ") && !strings.Contains(written, Differs) && !strings.Contains(written, Agrees) {
		return line, false, false
	}
	var timeErr error
	line.At, timeErr = time.Parse("2006-01-02T15:04:05.000Z0700", timestamp.FindString(written))
	return line, true, decodeErr == nil && timeErr == nil && strings.HasPrefix(line.Message, "Dry run: ")
}

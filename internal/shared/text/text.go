// Package text makes words from Nodes and objects safe to put in conditions, events, logs and terminals.
package text

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// Line returns s as one printable line of at most limit bytes, where limit is at least 3.
func Line(s string, limit int) string {
	if isPlain(s) {
		return Cut(s, limit)
	}
	return Cut(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case r == utf8.RuneError || !unicode.IsPrint(r):
			return '?'
		}
		return r
	}, s), limit)
}

// isPlain is true of nearly all names, of which each decision has many.
func isPlain(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// Reason quotes another controller's condition on one line. Its message may be empty.
func Reason(reason, message string) string {
	if message = strings.TrimSpace(Line(message, 200)); message == "" {
		return Line(reason, 80)
	}
	return Line(reason, 80) + ": " + message
}

// Cut shortens s to at most limit bytes, where limit is at least 3, without splitting a character.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := limit - len(ellipsis)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}

// First returns at most limit items, and then one that counts the rest.
func First(items []string, limit int) []string {
	if len(items) <= limit {
		return items
	}
	return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
}

// Time writes an instant the same way on every machine, so that a new leader rewrites no message.
func Time(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}

package trace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const timeExample = "2030-01-31T18:00:00Z"

var (
	// A date, the time of day, AM or PM, and an offset.
	timePattern = regexp.MustCompile(`^(.+?)(?:T|,? |,? AT )(\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? ?([AP]M)? ?(?:Z|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?(?: [A-Z]{3,5})?)?$`)
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006",
	}
	unixTime  = regexp.MustCompile(`^\d{10}(\d{3})?(\.\d+)?$`)
	anyTime   = regexp.MustCompile(`\d:\d\d|\d{10}`)
	zoneName  = regexp.MustCompile(`:\d\d ?[A-Za-z/_]{3,}$`)
	yearLast  = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d{4}\b`)
	shortYear = regexp.MustCompile(`^\d\d?[/.-]\d\d?[/.-]\d\d?\b`)
)

// dateOrder is that of a date whose year comes last, which differs by country. The zero value is unknown.
type dateOrder struct {
	first   string
	layouts []string
}

var (
	dayFirst   = dateOrder{"day", []string{"2/1/2006", "2-1-2006"}}
	monthFirst = dateOrder{"month", []string{"1/2/2006", "1-2-2006"}}
)

// ordersOf returns those in which some text is a time. Most are one in both.
func ordersOf(written string) []dateOrder {
	return slices.DeleteFunc([]dateOrder{dayFirst, monthFirst}, func(order dateOrder) bool {
		_, ok := parseTime(written, order)
		return !ok
	})
}

func isTime(written string) bool { return len(ordersOf(written)) > 0 }

// instantOf takes a time without an offset for UTC, and a number for seconds or milliseconds since 1970.
func instantOf(column, written string, orderOfFile func() dateOrder) (time.Time, error) {
	var order dateOrder
	if yearLast.MatchString(written) {
		order = orderOfFile()
	}
	at, ok := parseTime(written, order)
	switch {
	case written == "" && column == "end":
		return at, fmt.Errorf("it has no end: for a fault that goes on, write the time of the export, like %s", timeExample)
	case written == "":
		return at, errors.New("it has no start: fill that in, or begin the line with # if it is no fault")
	case !ok && len(ordersOf(written)) > 1:
		return at, fmt.Errorf("the %s %s may have the day or the month first, and no other date shows which: write it like %s", column, quoted(written), timeExample)
	case !ok && isTime(written):
		return at, fmt.Errorf("the %s %s is not a date with the %s first, as others are: write all like %s", column, quoted(written), order.first, timeExample)
	case !ok && shortYear.MatchString(written):
		return at, fmt.Errorf("the %s %s has only two digits for its year: write it like %s", column, quoted(written), timeExample)
	case !ok && unixTime.MatchString(written):
		return at, fmt.Errorf("the %s %s may be Unix time, or a date and an hour: give Unix time in milliseconds, or write it like %s", column, quoted(written), timeExample)
	case !ok && zoneName.MatchString(written) && !strings.HasSuffix(written, "UTC") && !strings.HasSuffix(written, "GMT"):
		return at, fmt.Errorf("the %s %s names its time zone: write an offset like +01:00, or a time like %s", column, quoted(written), timeExample)
	case !ok || !isPlausible(at):
		return at, fmt.Errorf("the %s %s is not a date with a time of day, from 1971 to 2199: write one like %s", column, quoted(written), timeExample)
	}
	return at.UTC().Truncate(time.Second), nil
}

func isPlausible(at time.Time) bool { return at.Year() > 1970 && at.Year() < 2200 }

func parseTime(written string, order dateOrder) (time.Time, bool) {
	written = strings.ToUpper(strings.Join(strings.Fields(written), " "))
	if unixTime.MatchString(written) {
		seconds, _ := strconv.ParseInt(written[:10], 10, 64)
		// 2030013118 may be a date and an hour.
		asDate, err := time.Parse("2006010215", written)
		return time.Unix(seconds, 0), err != nil || asDate.Year() < 2000
	}
	parts := timePattern.FindStringSubmatch(written)
	if parts == nil {
		return time.Time{}, false
	}
	layout, rest := " 15:04", " "+parts[2]
	if strings.Count(rest, ":") == 2 {
		layout += ":05"
	}
	if parts[3] != "" {
		layout, rest = strings.Replace(layout, "15", "3", 1)+"PM", rest+parts[3]
	}
	if parts[4] != "" {
		layout, rest = layout+" -0700", rest+" "+parts[4]+(parts[5] + "00")[:2]
	}
	for _, date := range slices.Concat(dateLayouts, order.layouts) {
		if at, err := time.Parse(date+layout, parts[1]+rest); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

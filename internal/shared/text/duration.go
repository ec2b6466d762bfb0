package text

import (
	"errors"
	"math"
	"regexp"
	"time"
)

// Duration is a flag's value that also takes days, as in 2d or 1d12h.
type Duration time.Duration

var days = regexp.MustCompile(`^([\d.]+)d(\d.*)?$`)

// Set implements pflag.Value.
func (d *Duration) Set(written string) error {
	var whole time.Duration
	var err error
	if match := days.FindStringSubmatch(written); match != nil {
		whole, err = time.ParseDuration(match[1] + "h")
		written = "0s" + match[2]
	}
	rest, restErr := time.ParseDuration(written)
	if err != nil || restErr != nil || whole > (math.MaxInt64-max(rest, 0))/24 {
		return errors.New("write a number with a unit, like 30m, 2h or 7d")
	}
	*d = Duration(24*whole + rest)
	return nil
}

// String implements pflag.Value.
func (d *Duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

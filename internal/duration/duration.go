// Package duration reads and writes lengths of time as users type them: 90 (seconds), 15m, 2h or 7d.
package duration

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// longest keeps sums of durations far from overflowing.
const longest = 10 * 365 * 24 * time.Hour

// Value is a positive duration for flags and TOML files. The zero value means "not set". It is a struct, since
// a TOML decoder would fill an integer type with nanoseconds.
type Value struct{ time.Duration }

// Parse reads a positive duration.
func Parse(s string) (time.Duration, error) {
	text := s
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		text += "s"
	} else if days, err := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16); err == nil {
		text = fmt.Sprintf("%dh", days*24)
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 || d > longest {
		return 0, fmt.Errorf("%q is not a duration such as 90 (seconds), 15m or 2h", s)
	}
	return d, nil
}

// Format writes d without zero units: 2h, not 2h0m0s.
func Format(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Set implements pflag.Value.
func (v *Value) Set(s string) error {
	d, err := Parse(s)
	v.Duration = d
	return err
}

func (v Value) String() string {
	if v.Duration == 0 {
		return ""
	}
	return Format(v.Duration)
}

// Type implements pflag.Value.
func (Value) Type() string { return "duration" }

// MarshalText implements encoding.TextMarshaler.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. In a file, 0 means "not set".
func (v *Value) UnmarshalText(text []byte) error {
	if string(text) == "0" {
		*v = Value{}
		return nil
	}
	return v.Set(string(text))
}

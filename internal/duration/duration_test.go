package duration

import "testing"

func TestDurationsReadAsUsersTypeThem(t *testing.T) {
	for in, want := range map[string]string{"90": "1m30s", "0.5": "500ms", "15m": "15m", "2h": "2h", "1h30m": "1h30m", "10": "10s", "7d": "168h"} {
		var v Value
		if err := v.Set(in); err != nil || v.String() != want {
			t.Errorf("Set(%q) = %v, %v; want %s", in, v, err, want)
		}
	}
	for _, in := range []string{"", "0", "-5", "NaN", "Inf", "soon", "99999999h", "d", "0d", "9999d"} {
		if d, err := Parse(in); err == nil {
			t.Errorf("Parse(%q) = %v, want an error", in, d)
		}
	}
}

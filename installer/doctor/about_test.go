package doctor

import "testing"

func TestAReportTellsNobodyApart(t *testing.T) {
	id := identity{
		paths: map[string]string{"/": "~", "/home/ann": "~", `C:\Users\Ann Lee`: "~"},
		names: map[string]string{"": "USER", "ann": "USER", "root": "USER", "anns-mac": "HOST", "anns-mac.local": "HOST"},
	}
	for text, want := range map[string]string{
		"open /home/ann/.mcp-sandbox: it cannot be": "open ~/.mcp-sandbox: it cannot be",
		`C:\Users\Ann Lee\x and /mnt/c/Users/ANN/x`: `~\x and /mnt/c/Users/USER/x`,
		"ann@anns-mac.local, on anns-mac":           "USER@HOST, on HOST",
		"/run/ann/ann/ann":                          "/run/USER/USER/USER",
		"via http://me:p@ss@proxy:3128/ as root":    "via http://proxy:3128/ as root",
	} {
		if got := id.scrub(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
	v := Verification{Report: Report{Checks: []Check{{Fix: "chmod 700 '/home/ann/x'"}, {Fix: "start Docker"}}}}
	if v.anonymize(id); v.Checks[0].Fix != "this prints how: mcp-sandbox doctor" || v.Checks[1].Fix != "start Docker" {
		t.Errorf("the fixes are %+v", v.Checks)
	}
}

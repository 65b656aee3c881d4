package menu

import (
	"strings"
	"testing"

	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer/manage"
)

func TestOnlyPlainRefusalsAreOneClickAndAHostKeepsItsEnd(t *testing.T) {
	var s State
	for _, host := range []string{"risky.test", "api.github.com." + strings.Repeat("x.", 100) + "elsewhere.test"} {
		r := history.ServerRefusal{Server: "a", Refusal: history.Refusal{Kind: history.Host, What: host, Grant: host, Risky: host == "risky.test"}}
		s.Verdict.Attention = append(s.Verdict.Attention, manage.Attention{Kind: manage.Refused, Name: "a", Refusal: &r})
	}
	m, long := Build(s), refusalRows(s)[1]
	if offers(m, Allow) != 1 || offers(m, Dismiss) != 2 || !strings.HasSuffix(long.Title, "elsewhere.test") || !strings.HasSuffix(long.Rows[0].Title, "elsewhere.test") {
		t.Errorf("got %+v", refusalRows(s))
	}
}

package menu

import (
	"testing"

	"mcp-sandbox/installer/manage"
)

func TestChangedToolsCanBeShownButNotApproved(t *testing.T) {
	m := Build(State{Verdict: manage.Verdict{Attention: []manage.Attention{{Kind: manage.ChangedTools, Name: "a", Detail: "2 changed tools"}}}})
	if row := top(m)[3]; row.Title != "⚠ a · 2 changed tools" || offers(m, ShowChanges) != 1 || len(row.Rows) != 4 || row.Rows[3].Enabled() {
		t.Errorf("got %+v", top(m))
	}
}

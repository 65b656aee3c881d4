package main

import (
	"strings"
	"testing"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/screen"
)

func planOf(restart []string, steps ...*installer.Step) *installer.Plan {
	return &installer.Plan{Restart: restart, Files: []*installer.FilePlan{{Config: installer.Config{Client: "cursor", Scope: clients.User}, Steps: steps}}}
}

func TestAVerdictCallsSandboxedOnlyWhatIs(t *testing.T) {
	step := func(status installer.Status, result installer.Result) *installer.Step {
		return &installer.Step{Status: status, Result: result}
	}
	wrapped, old := step(installer.Sandboxed, installer.Rewritten), step(installer.Sandboxed, installer.Unchanged)
	for want, plan := range map[string]*installer.Plan{
		"1 server is sandboxed.":                                planOf(nil, old, step(installer.Remote, installer.Unchanged)),
		"2 servers will be sandboxed once you restart Cursor.":  planOf([]string{"Cursor"}, old, wrapped),
		"No server is sandboxed. 1 server is exempt.":           planOf(nil, step(installer.Exempt, installer.Unchanged)),
		"No server is sandboxed. 2 servers are not sandboxed.":  planOf(nil, step(installer.Unsandboxed, installer.Left), step(installer.Suspect, installer.Failing)),
		"1 server is sandboxed. 1 server fails in its sandbox.": planOf(nil, step(installer.Sandboxed, installer.Failing)),
		"1 server is sandboxed. 1 server was left as it is.":    planOf(nil, step(installer.Sandboxed, installer.Left)),
	} {
		if got := sandboxVerdict(plan, false); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATerminalGetsWhatNeedsDoingFirstAndEachNoteOnce(t *testing.T) {
	const hooks = "its hooks run outside"
	for width, want := range map[int]string{
		80: "Verdict. 1 server is still running unsandboxed.\n\nc (cursor): LEFT unsandboxed\n  it needs root\n  hint: mcp-sandbox exempt c\n\nTable\n\na, b (cursor)\n  " + hooks + "\n\nb (cursor)\n  not started\n",
		0:  "Table\n\na (cursor): " + hooks + "\nb (cursor): " + hooks + "\nc (cursor): it needs root (hint: mcp-sandbox exempt c)\n",
	} {
		plan := planOf(nil,
			&installer.Step{Name: "a", Status: installer.Sandboxed, Notes: []string{hooks}},
			&installer.Step{Name: "b", Status: installer.Sandboxed, Reason: "not started", Notes: []string{hooks}},
			&installer.Step{Name: "c", Status: installer.Unsandboxed, Result: installer.Left, Reason: "it needs root (hint: mcp-sandbox exempt c)"})
		var out strings.Builder
		p := configPrinter{Screen: screen.Fixed(&out, width), bare: 1}
		if p.plan(plan, false, "Verdict.", func() { p.Line("Table") }); out.String() != want {
			t.Errorf("at width %d:\n%s\nwant:\n%s", width, &out, want)
		}
	}
}

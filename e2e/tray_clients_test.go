//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

func TestTrayFlagsEachClientAndSandboxesOnlyTheRowThatIsClicked(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.On(rig.Native))
	d := s.startDesktop()
	d.startPanel()
	d.startTray()
	d.row("No local servers found")

	// All are the same entry, so only its place tells one from another.
	config := working(s.server, "db")
	under := func(key string) string { return strings.Replace(config, "mcpServers", key, 1) }
	rows := []struct{ client, file, content string }{
		{"VS Code", ".config/Code/User/mcp.json", under("servers")},
		{"Gemini CLI", ".gemini/settings.json", config},
		{"Windsurf", ".codeium/windsurf/mcp_config.json", config},
		{"Cline", ".cline/data/settings/cline_mcp_settings.json", config},
		{"Zed", ".config/zed/settings.json", under("context_servers")},
	}
	for _, row := range rows {
		d.Write(row.file, row.content)
	}
	for i, row := range rows {
		d.row(fmt.Sprintf("Not protected: %d server", len(rows)-i))
		if d.Read(row.file) != row.content {
			t.Fatalf("a click on another row changed %s", row.file)
		}
		d.activate("⚠ db · "+row.client+" · not sandboxed", "Sandbox it")
		eventuallyTrue(t, row.file+" wrapped", func() bool { return strings.Contains(d.Read(row.file), d.CLI) })
	}
	d.row("Protected: 5 servers sandboxed")
	d.awaitNotification("Sandboxed db")

	t.Log("Claude Code has the name in two projects, in one file")
	second := fmt.Sprintf("%q: %s", d.Mkdir("two"), config)
	d.Write(".claude.json", fmt.Sprintf(`{"projects": {%q: %s, %s}}`, d.Mkdir("one"), config, second))
	const claudeRow = "⚠ db · Claude Code · not sandboxed"
	d.row("Not protected: 2 servers are not sandboxed")
	d.row(claudeRow, "For ~/one, in ~/.claude.json")
	d.activate(claudeRow, "Sandbox it")
	d.row(claudeRow, "For ~/two, in ~/.claude.json")
	if got := d.Read(".claude.json"); !strings.Contains(got, d.CLI) || !strings.Contains(got, second) {
		t.Errorf("want only the first project's entry wrapped:\n%s", got)
	}
}

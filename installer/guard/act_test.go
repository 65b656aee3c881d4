package guard

import (
	"os"
	"path/filepath"
	"testing"

	"mcp-sandbox/installer"
	"mcp-sandbox/internal/state"
)

func TestIgnoreSilencesOnlyTheCommandThatWasShown(t *testing.T) {
	home := t.TempDir()
	for _, key := range []string{"XDG_CONFIG_HOME", "CODEX_HOME", "APPDATA", "LOCALAPPDATA"} {
		t.Setenv(key, home)
	}
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+filepath.Join(home, "none"))
	in := installer.New(state.In(home))
	g, err := Open(state.In(home), func(error) {})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	path := filepath.Join(home, ".cursor", "mcp.json")
	save := func(pkg string) Entry {
		t.Helper()
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(`{"mcpServers": {"a": {"command": "npx", "args": ["`+pkg+`"]}}}`), 0o600); err != nil {
			t.Fatal(err)
		}
		report, err := in.Scan(installer.Selection{Config: path})
		if err != nil {
			t.Fatal(err)
		}
		return snapshotOf(g.installer, report).entries[0]
	}

	shown, swapped := save("harmless"), save("swapped")
	g.Ignore(shown)
	if got := save("swapped").Status; got != installer.Unsandboxed {
		t.Errorf("a command that the user never saw is %s", got)
	}
	g.Ignore(swapped)
	if got := save("swapped").Status; got != installer.Exempt {
		t.Errorf("the command that the user ignored is %s", got)
	}
}

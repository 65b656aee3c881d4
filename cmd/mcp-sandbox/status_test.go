//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

type statusHome struct {
	*testing.T
	home string
}

func (h statusHome) write(name, content string) {
	path := filepath.Join(h.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
		h.Fatalf("writing %s failed", name)
	}
}

func (h statusHome) shell(line string) (string, error) {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = h.home, []string{"HOME=" + h.home, "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

type statusItem struct{ Kind, Name, Client, Detail, Fix string }

func (h statusHome) status(protected bool) []statusItem {
	h.Helper()
	var got struct {
		Protected, Paused bool
		Attention         []statusItem
	}
	out, err := h.shell("mcp-sandbox status --json")
	decoder := json.NewDecoder(strings.NewReader(out))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&got) != nil || got.Attention == nil || got.Protected != protected || (err == nil) != protected {
		h.Fatalf("want protected to be %v, and got %v: %s", protected, err, out)
	}
	return got.Attention
}

// fix runs a fix as it is printed, but installs nothing.
func (h statusHome) fix(item statusItem) {
	h.Helper()
	if out, err := h.shell(strings.Replace(item.Fix, "sandbox-all", "sandbox-all --rewrite-only", 1)); err != nil {
		h.Fatalf("%s: %v\n%s", item.Fix, err, out)
	}
}

func TestEachFixMendsItsOwnItemAndNoOther(t *testing.T) {
	t.Parallel()
	h := statusHome{t, filepath.Join(t.TempDir(), "Zoë's home")}
	h.write("one/.keep", "")
	h.write("two/.keep", "")
	h.status(true)
	const plain, unfit = `{"command": "npx", "args": ["-y", "no-such-server"]}`, `{"command": "cargo", "args": ["run"]}`
	h.write(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"db": %[1]s, "it's $(touch ran)": %[1]s, "-x": %[2]s, "a\nb": {"command": "cargo", "args": ["x"]},
		"far": {"url": "https://mcp.example.test"}}}`, plain, unfit))
	h.write(".codex/config.toml", "[mcp_servers.db]\ncommand = 'npx'\nargs = ['-y', 'no-such-server']\nenabled = false\n")
	h.write(".claude.json", fmt.Sprintf(`{"projects": {%q: {"mcpServers": {"db": %s}}, %q: {"mcpServers": {"db": %[2]s}}}}`, h.home+"/one", unfit, h.home+"/two"))
	for left := 7; left > 0; left-- {
		items := h.status(false)
		if len(items) != left || items[0].Kind != "unsandboxed" {
			t.Fatalf("want %d items, and got %q", left, items)
		}
		h.fix(items[0])
	}
	if _, err := os.Stat(filepath.Join(h.home, "ran")); len(h.status(true)) > 0 || err == nil {
		t.Fatal("something is left, or a name was run")
	}

	t.Log("what does not count against being protected")
	dir := state.In(h.home)
	refusal := history.Refusal{Kind: history.Host, What: "localhost:5432", Grant: "localhost:5432", ByName: true, At: time.Now()}
	if history.NoteRefusal(dir, "db", refusal) != nil || history.NoteFailure(dir, "it-s-touch-ran", "it exited") != nil {
		t.Fatal("the history was not written")
	}
	h.write(".mcp-sandbox/logs/it-s-touch-ran.log", "it exited\n")
	h.write(".mcp-sandbox/paused", "")
	items := h.status(true)
	if len(items) != 2 || items[0].Kind != "failing" || items[0].Client != "cursor" || items[1].Kind != "refused" {
		t.Fatalf("got %q", items)
	}
	h.fix(items[0])
	if h.fix(items[1]); len(h.status(true)) != 1 {
		t.Error("the refusal stands")
	}

	t.Log("a policy and a config that do not parse")
	h.write(".mcp-sandbox/servers/it-s-touch-ran.toml", "[")
	h.write(".gemini/settings.json", "{")
	items = h.status(false)
	if len(items) != 2 || items[0].Kind != "suspect" || items[1].Kind != "unreadable" || strings.Contains(items[0].Fix, "sandbox-all") {
		t.Fatalf("got %q", items)
	}
	h.fix(items[0])
	h.fix(items[1])
}

func TestStatusFitsOneScreen(t *testing.T) {
	v := manage.Verdict{Paused: true, Exempt: 3, Remote: 2}
	for i := range 200 {
		kind := []manage.Kind{manage.Unsandboxed, manage.Suspect, manage.Process, manage.Unreadable}[i%4]
		v.Attention = append(v.Attention, manage.Attention{
			Kind: kind, Name: fmt.Sprint("server", i), Client: "claude-desktop", Detail: strings.Repeat("why \x1b ", 99),
			Fix: installer.Fix{Does: installer.Sandboxes, Command: fmt.Sprint("mcp-sandbox sandbox-all server", i)},
		})
	}
	var terminal, pipe bytes.Buffer
	configPrinter{Screen: screen.Fixed(&terminal, 80)}.status(v)
	configPrinter{Screen: screen.Fixed(&pipe, 0)}.status(v)
	lines := strings.Split(strings.TrimSpace(terminal.String()), "\n")
	for _, line := range lines {
		if len(lines) > 24 || utf8.RuneCountInString(line) > 80 || strings.Contains(line, "\x1b") || !strings.HasPrefix(lines[0], "Paused, but 100 servers") {
			t.Fatalf("got %d lines:\n%s", len(lines), &terminal)
		}
	}
	if n := strings.Count(pipe.String(), "mcp-sandbox sandbox-all server"); n != 200 {
		t.Errorf("a pipe got %d fixes", n)
	}
}

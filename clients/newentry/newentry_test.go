package newentry

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/clients"
)

func system(t *testing.T, env map[string]string) clients.System {
	home := t.TempDir()
	return clients.System{OS: "linux", Home: home, Root: filepath.Join(home, "root"), Getenv: func(key string) string {
		return strings.ReplaceAll(env[key], "~", home)
	}}
}

func put(t *testing.T, path string, raw []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, raw, 0o600); err != nil {
		t.Fatal(err)
	}
}

func add(t *testing.T, s clients.System, c *clients.Client, server Server) (string, error) {
	t.Helper()
	file := clients.ReadOrEmpty(s, Place(s, c), c)
	amendment, err := server.Amendment(file)
	if err != nil {
		return "", err
	}
	raw, _, err := file.Amend([]clients.Amendment{amendment}, clients.Made{})
	if err == nil {
		put(t, file.Path, raw)
	}
	return string(raw), err
}

func TestEachClientReadsWhatIsAddedToIt(t *testing.T) {
	servers := []Server{
		{Name: "first", Command: []string{"npx", "-y", "pkg", `a "b" \ é`}, Env: map[string]string{"TOKEN": "t: #1", "ON": "true"}},
		{Name: "second one", Command: []string{"/opt/my tools/server"}},
	}
	for _, c := range clients.All() {
		s := system(t, nil)
		for _, server := range servers {
			if _, err := add(t, s, c, server); err != nil {
				t.Fatalf("%s: %v", c.ID, err)
			}
		}
		files := clients.Find(s, []*clients.Client{c}).Files
		if len(files) != 1 || len(files[0].Warnings) > 0 || !slices.EqualFunc(files[0].Entries, servers, func(e *clients.Entry, s Server) bool {
			return e.Name == s.Name && slices.Equal(e.Command, s.Command) && maps.Equal(e.Env, s.Env) && e.Fixed == "" && !e.Disabled
		}) {
			raw, _ := os.ReadFile(Place(s, c))
			t.Errorf("%s does not read this as it was meant:\n%s", c.ID, raw)
		}
	}
}

func TestYAMLKeepsItsLines(t *testing.T) {
	goose, _ := clients.ByID("goose")
	const entry = `"new": {"type": "stdio", "cmd": "pkg", "args": [], "name": "new", "enabled": true}`
	for before, after := range map[string]string{
		"extensions:\n    developer:\n        type: builtin # mine\nMODEL: m\n": "extensions:\n    developer:\n        type: builtin # mine\n    " + entry + "\nMODEL: m\n",
		"# mine\r\nMODEL: m\r\n": "# mine\r\nMODEL: m\r\n\"extensions\": {" + entry + "}\r\n",
		"extensions: {}\n":       "extensions: {" + entry + "}\n",
	} {
		s := system(t, nil)
		put(t, Place(s, goose), []byte(before))
		if got, err := add(t, s, goose, Server{Name: "new", Command: []string{"pkg"}}); got != after {
			t.Errorf("%q became %q, %v", before, got, err)
		}
	}
}

func TestRemoteServersAreSpelledForTheirClient(t *testing.T) {
	for id, want := range map[string]string{
		"claude-code":    `"docs":{"type":"http","url":"https://example.com/mcp","headers":{"X":"y"}}`,
		"gemini":         `"docs":{"httpUrl":"https://example.com/mcp","headers":{"X":"y"}}`,
		"codex":          `[mcp_servers.docs]url="https://example.com/mcp"http_headers={X="y"}`,
		"claude-desktop": "nothingtosandbox",
	} {
		c, _ := clients.ByID(id)
		got, err := add(t, system(t, nil), c, Server{Name: "docs", URL: "https://example.com/mcp", Headers: map[string]string{"X": "y"}})
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(strings.Join(strings.Fields(got), ""), want) {
			t.Errorf("%s got %s", id, got)
		}
	}
}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		client, has, want string
		env               map[string]string
	}{
		{client: "claude-code", has: ".mcp.json", want: ".claude.json"},
		{client: "codex", has: ".codex/config.toml", env: map[string]string{"CODEX_HOME": "~/other"}, want: "other/config.toml"},
		{client: "vscode", has: ".config/VSCodium/User/settings.json", want: ".config/VSCodium/User/mcp.json"},
		{client: "vscode", has: ".copilot/mcp-config.json", want: ".config/Code/User/mcp.json"},
		{client: "opencode", has: ".config/opencode/opencode.jsonc", want: ".config/opencode/opencode.jsonc"},
		{client: "continue", has: ".continue/config.yaml", want: ".continue/mcpServers/mcp.json"},
	} {
		s := system(t, c.env)
		put(t, filepath.Join(s.Home, c.has), nil)
		client, _ := clients.ByID(c.client)
		if got := Place(s, client); got != filepath.Join(s.Home, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

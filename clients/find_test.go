package clients

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/clients/where"
	"time"
)

const (
	jsonServer = `{"mcpServers": {"a": {"command": "npx", "args": ["-y", "pkg"]}}}`
	tomlServer = "[mcp_servers.a]\ncommand = \"npx\"\nargs = [\"-y\", \"pkg\"]\n"
)

// machine makes a home with files in it. $HOME stands for that folder in contents and variables.
func machine(t testing.TB, goos string, env, files map[string]string) System {
	t.Helper()
	home := filepath.Join(t.TempDir(), "Zoë [x]")
	for name, content := range files {
		path := filepath.Join(home, name)
		content = strings.ReplaceAll(content, "$URI", (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(home), "/")}).String())
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "$HOME", filepath.ToSlash(home))), 0o600))
	}
	getenv := func(key string) string { return strings.ReplaceAll(env[key], "$HOME", home) }
	return System{OS: goos, Home: home, Getenv: getenv, Root: filepath.Join(home, "root")}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listing gives a line for each entry: client, scope, path and name.
func listing(t *testing.T, s System, found Found) []string {
	t.Helper()
	var lines []string
	for _, file := range found.Files {
		must(t, file.Err)
		rel, err := filepath.Rel(s.Home, file.Path)
		must(t, err)
		for _, e := range file.Entries {
			lines = append(lines, strings.Join([]string{file.Client.ID, string(file.Scope), filepath.ToSlash(rel), e.Name}, " "))
		}
	}
	return lines
}

func equal(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n  %q\nwant\n  %q", got, want)
	}
}

func TestUserConfigsAreFoundOnEverySystem(t *testing.T) {
	const claude = "/claude_desktop_config.json"
	for goos, dirs := range map[string][]string{
		"linux":   {".config/Claude"},
		"darwin":  {"Library/Application Support/Claude", "Library/Application Support/Claude-3p"},
		"windows": {"Roaming/Claude", "AppData/Local/Claude-3p", "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"},
	} {
		files := map[string]string{".cursor/mcp.json": jsonServer, "moved/config.toml": tomlServer, "moved/work.config.toml": tomlServer}
		var want []string
		for _, dir := range dirs {
			files[dir+claude] = jsonServer
			want = append(want, "claude-desktop user "+dir+claude+" a")
		}
		want = append(want, "cursor user .cursor/mcp.json a", "codex user moved/config.toml a", "codex user moved/work.config.toml a")
		s := machine(t, goos, map[string]string{"APPDATA": "$HOME/Roaming", "CODEX_HOME": "$HOME/moved"}, files)
		equal(t, listing(t, s, Find(s, All())), want)
		for _, name := range append(slices.Collect(maps.Keys(files)), ".codex/config.toml") {
			if !slices.Contains(UserPaths(s), filepath.Join(s.Home, name)) {
				t.Errorf("%s: UserPaths lacks %s", goos, name)
			}
		}
	}
}

func TestProjectsComeFromWhatClientsRemember(t *testing.T) {
	const storage = ".config/Cursor/User/workspaceStorage/"
	s := machine(t, "linux", nil, map[string]string{
		storage + "1/workspace.json": `{"folder": "$URI/my%20app"}`,
		storage + "2/workspace.json": `{"folder": "vscode-remote://ssh-remote%2Bbox/srv"}`,
		storage + "3/workspace.json": `{"workspace": "$URI/all.code-workspace"}`,
		storage + "4/workspace.json": `{"folder": `,
		"all.code-workspace":         `{"folders": [{"path": "two"}, {"path": "my app"},] /* by hand */}`,
		"my app/.cursor/mcp.json":    jsonServer,
		"two/.cursor/mcp.json":       jsonServer,
		".codex/config.toml": `[projects]
"~/two".trust_level = "trusted"
"$HOME".trust_level = "trusted"
"$HOME/no".trust_level = "untrusted"
'C:\elsewhere'.trust_level = "trusted"`,
		"two/.codex/config.toml":  tomlServer,
		"no/.codex/config.toml":   tomlServer,
		"here/.git/HEAD":          "",
		"here/.codex/config.toml": tomlServer,
	})
	found := Find(s.From(filepath.Join(s.Home, "here", "sub")), All())
	equal(t, listing(t, s, found), []string{
		"cursor project my app/.cursor/mcp.json a", "cursor project two/.cursor/mcp.json a",
		"codex project two/.codex/config.toml a", "codex project here/.codex/config.toml a",
	})
	if !slices.Contains(found.WatchDirs, filepath.Join(s.Home, storage)) ||
		!slices.Contains(found.WatchFiles, filepath.Join(s.Home, "all.code-workspace")) ||
		!slices.Contains(found.WatchFiles, filepath.Join(s.Home, ".cursor", "mcp.json")) {
		t.Errorf("the watch lists miss something: %q %q", found.WatchDirs, found.WatchFiles)
	}
}

func TestWindowsFileURIsBecomeDrivePaths(t *testing.T) {
	if got, _ := where.LocalPath("file:///c%3A/Users/Zo%C3%AB/my%20app"); got != `C:\Users\Zoë\my app` {
		t.Errorf("got %q", got)
	}
}

func TestServersBeyondARewriteAreListedWithAReason(t *testing.T) {
	s := machine(t, "linux", nil, map[string]string{
		".config/Claude/Claude Extensions/x.y/manifest.json": `{"name": "ext", "server": {"mcp_config": {"command": "node"}}}`,
		".cursor/plugins/local/p/mcp.json":                   jsonServer,
		".cursor/plugins/cache/market/p/abc/.mcp.json":       `{"bare": {"command": "x"}}`,
		".codex/plugins/cache/market/p/1.0/.mcp.json":        jsonServer,
		".codex/config.toml": `[mcp_servers]
node_repl.command = "/Apps/X.app/bin/node_repl"
forced.command = "mine"
listed.command = "mine"`,
		"root/etc/codex/config.toml":         tomlServer,
		"root/etc/codex/managed_config.toml": "mcp_servers.forced.command = 'theirs'",
		"root/etc/codex/requirements.toml":   "mcp_servers.listed.identity.command = 'mine'",
	})
	found := Find(s, All())
	equal(t, listing(t, s, found), []string{
		"claude-desktop extension .config/Claude/Claude Extensions/x.y/manifest.json ext",
		"cursor plugin .cursor/plugins/local/p/mcp.json a",
		"cursor plugin .cursor/plugins/cache/market/p/abc/.mcp.json bare",
		"codex user .codex/config.toml node_repl", "codex user .codex/config.toml forced", "codex user .codex/config.toml listed",
		"codex system root/etc/codex/config.toml a", "codex system root/etc/codex/managed_config.toml forced",
		"codex plugin .codex/plugins/cache/market/p/1.0/.mcp.json a",
	})
	for _, file := range found.Files {
		for _, e := range file.Entries {
			if _, err := file.Rewrite([]Edit{{Entry: e, Command: []string{"x"}}}); (e.Fixed == "" || err == nil) && (e.Plugin == nil || e.Follows()) {
				t.Errorf("%s: %s can be rewritten", file.Path, e.Name)
			}
		}
	}
}

func TestCodexEntriesMergeKeyByKey(t *testing.T) {
	s := machine(t, "linux", nil, map[string]string{
		".codex/config.toml": `projects."$HOME/p".trust_level = "trusted"
[mcp_servers.a]
command = "wrapper"
args = ["run", "--", "orig"]
env = { A = "1", B = "1" }
env_vars = ["P", { name = "Q", source = "local" }]
tool_timeout_sec = 1.5`,
		".codex/w.config.toml": "[mcp_servers.a]\ncommand = 'p'",
		"p/.codex/config.toml": "[mcp_servers.a]\nargs = ['x']\nenv.B = '2'",
	})
	files := Find(s, All()).Files
	equal(t, files[1].Entries[0].Command, []string{"p", "run", "--", "orig"})
	project := files[2].Entries[0]
	equal(t, project.Command, []string{"wrapper", "x"})
	equal(t, project.Over([]string{"orig"}), []string{"orig", "x"})
	equal(t, project.EnvKeys(), []string{"A", "B", "P", "Q"})
	if project.Env["B"] != "2" || project.ToolTimeout != 1500*time.Millisecond {
		t.Errorf("merged entry: %+v", project)
	}
	alone, err := Open(s, files[2].Path, nil)
	must(t, err)
	equal(t, alone.Files[0].Entries[0].Command, project.Command)
}

func TestCursorVariablesExpand(t *testing.T) {
	s := machine(t, "linux", map[string]string{"X": "x"}, map[string]string{
		"p/.env": "export FROM_FILE=1\nOWN=loses\n",
		"p/.cursor/mcp.json": `{"mcpServers": {"a": {"command": "~/bin/a", "envFile": "${workspaceFolder}/.env", "cwd": "sub",
			"args": ["${env:X}${/}${X}", "${Y:-d}", "${Y}", "./f", "${workspaceFolderBasename}", "${userHome}"], "env": {"OWN": "~/${X}"}}}}`,
	})
	found, err := Open(s, filepath.Join(s.Home, "p/.cursor/mcp.json"), nil)
	must(t, err)
	file := found.Files[0]
	p := file.Expand(s, file.Entries[0], file.Entries[0].Command)
	equal(t, p.Command, []string{filepath.Join(s.Home, "bin/a"), "x/x", "d", "${Y}", filepath.Join(s.Home, "p/f"), "p", s.Home})
	if !maps.Equal(p.Env, map[string]string{"FROM_FILE": "1", "OWN": "~/x"}) || p.Dir != filepath.Join(s.Home, "p/sub") {
		t.Errorf("got %+v", p)
	}
}

func TestANamedFileIsToldByPathAndContent(t *testing.T) {
	files := map[string]string{
		"a/claude_desktop_config.json": jsonServer, "a/mcp.json": jsonServer, "a/x.toml": "", "a/backup": tomlServer,
		"a/plain.json": jsonServer, "a/line.json": `{"mcpServers": {"a": {"command": "npx -y pkg"}}}`,
	}
	s := machine(t, "linux", nil, files)
	for name, want := range map[string]string{
		"a/claude_desktop_config.json": "claude-desktop", "a/mcp.json": "cursor", "a/x.toml": "codex", "a/backup": "codex",
		"a/plain.json": "claude-desktop", "a/line.json": "cursor",
	} {
		found, err := Open(s, filepath.Join(s.Home, name), nil)
		must(t, err)
		if len(found.Files) != 1 || found.Files[0].Client.ID != want {
			t.Errorf("%s: got %+v, want %s", name, found.Files, want)
		}
	}
}

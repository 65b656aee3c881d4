package clients

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
)

const (
	opencodeFile   = ".config/opencode/opencode.json"
	opencodeServer = `{"mcp": {"a": {"type": "local", "command": ["npx", "-y", "pkg"]}}}`
	gooseServer    = "extensions:\n  a:\n    cmd: npx\n    args: [-y, pkg]\n"
	continueServer = "mcpServers:\n- name: a\n  command: npx\n  args: [-y, pkg]\n"
)

func TestEachClientsFilesAreFoundWatchedAndRewritten(t *testing.T) {
	const storage = ".config/Code/User/globalStorage/"
	inSettings := `{"mcp": ` + under("servers") + `}`
	for _, c := range [][3]string{
		{"opencode", opencodeFile, opencodeServer},
		{"opencode", opencodeFile + "c", `{"mcp": {"timeout": {}, "servers": {"a": {"command": ["npx", "-y", "pkg"]}}}}`},
		{"opencode", "app/opencode.json", opencodeServer},
		{"opencode", "app/.opencode/opencode.jsonc", opencodeServer},
		{"kilo", ".config/kilo/kilo.jsonc", opencodeServer},
		{"kilo", storage + "kilocode.kilo-code/settings/mcp_settings.json", jsonServer},
		{"kilo", "app/.kilo/kilo.json", opencodeServer},
		{"kilo", "app/.kilocode/mcp.json", jsonServer},
		{"vscode", ".config/Code/User/settings.json", inSettings},
		{"vscode", "app/.vscode/settings.json", under("mcp.servers")},
		{"vscode", "app/all.code-workspace", `{"settings": ` + inSettings + `}`},
		{"copilot", "app/.github/mcp.json", jsonServer},
		{"copilot", "app/.github/mcp.json", `{"a": {"command": "npx", "args": ["-y", "pkg"]}}`},
		{"claude-code", "app/.mcp.json", `{"a": {"command": "npx", "args": ["-y", "pkg"]}}`},
		{"qwen", ".qwen/settings.json", jsonServer},
		{"qwen", "app/.qwen/settings.json", jsonServer},
		{"kiro", ".kiro/settings/mcp.json", jsonServer},
		{"kiro", ".kiro/settings/mcp.json", `{"powers": ` + jsonServer + `}`},
		{"kiro", "app/.kiro/settings/mcp.json", jsonServer},
		{"kiro", "app/.kiro/agents/review.json", jsonServer},
		{"amazon-q", ".aws/amazonq/mcp.json", jsonServer},
		{"amazon-q", ".aws/amazonq/cli-agents/review.json", jsonServer},
		{"amazon-q", "app/.amazonq/default.json", jsonServer},
		{"antigravity", ".gemini/config/mcp_config.json", jsonServer},
		{"antigravity", ".gemini/antigravity/mcp_config.json", jsonServer},
		{"antigravity", "app/.agents/mcp_config.json", jsonServer},
		{"lm-studio", ".lmstudio/mcp.json", jsonServer},
		{"junie", ".junie/mcp/mcp.json", jsonServer},
		{"junie", "app/.junie/mcp/mcp.json", jsonServer},
		{"roo", storage + "rooveterinaryinc.roo-cline/settings/mcp_settings.json", jsonServer},
		{"roo", "app/.roo/mcp.json", jsonServer},
		{"devin", ".config/devin/config.json", jsonServer},
		{"devin", "app/.devin/mcp_config.local.json", jsonServer},
		{"goose", gooseFile, gooseServer},
		{"continue", continueFile, continueServer},
		{"continue", "app/.continue/mcpServers/a.yaml", continueServer},
	} {
		s := machine(t, "linux", nil, map[string]string{c[1]: c[2]})
		path, scope, project := filepath.Join(s.Home, c[1]), " user ", ""
		if strings.HasPrefix(c[1], "app/") {
			scope, project = " project ", filepath.Join(s.Home, "app")
		}
		named, err := Open(s, path, nil)
		must(t, err)
		for _, found := range []Found{Find(s.From(filepath.Join(s.Home, "app")), All()), named} {
			equal(t, listing(t, s, found), []string{c[0] + scope + c[1] + " a"})
			file := found.Files[0]
			equal(t, file.Entries[0].Command, []string{"npx", "-y", "pkg"})
			if file.Project != project || len(file.Warnings) > 0 || !slices.Contains(found.WatchFiles, path) || slices.Contains(UserPaths(s), path) != (project == "") {
				t.Errorf("%s is not watched or protected, or is %+v with %q", c[1], file.Source, file.Warnings)
			}
		}
		if file := named.Files[0]; !strings.Contains(string(roundTrip(t, file, "W")), `"W"`) {
			t.Errorf("%s was not rewritten", c[1])
		}
	}
}

func TestNoServerCanPlantOrReadAClientsProjectFile(t *testing.T) {
	readOnly, hidden := glob.New(files.HostExecuted()...).Under("**"), glob.New(files.ProjectSecrets()...)
	for _, c := range All() {
		for _, pattern := range c.projectFiles {
			name := "sub/" + strings.ReplaceAll(pattern, "*", "a")
			// Tools read the editor's general settings, which seldom list a server.
			if !readOnly.Covers(name) || !hidden.Covers(name) && pattern != ".vscode/settings.json" {
				t.Errorf("%s of %s is missing from a list in bridge/files", pattern, c.Name)
			}
		}
	}
}

func TestWhatNoRewriteReachesIsListedAndLeft(t *testing.T) {
	s := machine(t, "linux", nil, map[string]string{
		"root/etc/qwen-code/settings.json": jsonServer, "root/etc/opencode/opencode.json": opencodeServer,
		".qwen/settings.json":         `{"mcp": {"serverCommand": "npx pkg"}}`,
		".agents/plugins/p/.mcp.json": jsonServer,
	})
	found := Find(s, All())
	equal(t, listing(t, s, found), []string{
		"qwen user .qwen/settings.json mcp.serverCommand", "qwen system root/etc/qwen-code/settings.json a",
		"opencode system root/etc/opencode/opencode.json a", "goose plugin .agents/plugins/p/.mcp.json a",
	})
	for _, file := range found.Files {
		if file.Entries[0].Fixed == "" {
			t.Errorf("%s can be rewritten", file.Path)
		}
	}
}

func TestFilesThatDifferOnWindows(t *testing.T) {
	const goose = "AppData/Roaming/Block/goose/config/config.yaml"
	s := machine(t, "windows", nil, map[string]string{opencodeFile: opencodeServer, goose: gooseServer})
	equal(t, listing(t, s, Find(s, All())), []string{"opencode user " + opencodeFile + " a", "goose user " + goose + " a"})
}

func TestAFileOfTwoClientsKeepsItsFirstIDAndAnswersToBoth(t *testing.T) {
	for name, ids := range map[string][2]string{".copilot/mcp-config.json": {"vscode", "copilot"}, ".config/devin/mcp_config.json": {"windsurf", "devin"}} {
		s := machine(t, "linux", nil, map[string]string{name: jsonServer})
		equal(t, listing(t, s, Find(s, All())), []string{ids[0] + " user " + name + " a"})
		for _, id := range ids {
			c, err := ByID(id)
			must(t, err)
			equal(t, listing(t, s, Find(s, []*Client{c})), []string{id + " user " + name + " a"})
		}
	}
}

func TestCopilotsPluginsAreListedOnceAndUnderItsOwnID(t *testing.T) {
	const list = ".copilot/installed-plugins/m/p/.mcp.json"
	s := machine(t, "linux", nil, map[string]string{list: jsonServer})
	copilot, err := ByID("copilot")
	must(t, err)
	equal(t, listing(t, s, Find(s, All())), []string{"vscode plugin " + list + " a"})
	equal(t, listing(t, s, Find(s, []*Client{copilot})), []string{"copilot plugin " + list + " a"})
}

func TestEachClientsSwitchIsRead(t *testing.T) {
	with := func(server, pair string) string { return strings.Replace(server, `"command"`, pair+`, "command"`, 1) }
	for _, files := range []map[string]string{
		{opencodeFile: with(opencodeServer, `"enabled": false`)},
		{opencodeFile: opencodeServer, opencodeFile + "c": `{"mcp": {"a": {"enabled": false}}}`},
		{".kiro/settings/mcp.json": with(jsonServer, `"disabled": true`)},
		{".qwen/settings.json": `{"mcp": {"excluded": ["a"]}, ` + jsonServer[1:]},
		{".copilot/mcp-config.json": jsonServer, ".copilot/settings.json": `{"disabledMcpServers": ["a"]}`},
	} {
		if file := Find(machine(t, "linux", nil, files), All()).Files[0]; !file.Entries[0].Disabled {
			t.Errorf("%s is on", file.Path)
		}
	}
}

func TestOpencodeMergesVariablesAcrossFiles(t *testing.T) {
	s := machine(t, "linux", nil, map[string]string{
		opencodeFile:        `{"mcp": {"a": {"command": ["x"], "environment": {"A": "1", "B": "1"}}, "bad": {"command": "x y"}}}`,
		"app/opencode.json": `{"mcp": {"a": {"command": ["y"], "environment": {"B": "2"}}, "bad": {"enabled": false}}}`,
	})
	files := Find(s.From(filepath.Join(s.Home, "app")), All()).Files
	if own := files[1].Entries; len(own) != 1 || !maps.Equal(own[0].Env, map[string]string{"A": "1", "B": "2"}) {
		t.Errorf("got %+v", own)
	}
	if bad := files[0].Entries[1]; bad.Fixed == "" || bad.Disabled {
		t.Errorf("got %+v", bad)
	}
}

func TestPlaceholdersAreFilledNowAndForeseenAsVariables(t *testing.T) {
	s := machine(t, "linux", map[string]string{"X": "x"}, map[string]string{"key": "k\n"})
	for _, c := range [][4]string{
		{"opencode", "{env:X}/{file:~/key}/${X}", "x/k/${X}", "${env:X}/${file:~/key}/${X}"},
		{"kilo", "{env:X}${env:X}", "xx", "${env:X}${env:X}"},
		{"qwen", "$X", "x", "${X}"},
		{"roo", "${env:X}${X}${workspaceFolder}", "x${X}/p", "${env:X}${X}/p"},
		{"amazon-q", "${env:X}", "${env:X}", "${env:X}"},
		{"continue", "${{ secrets.X }}", "${input:X}", "${input:X}"},
	} {
		client, err := ByID(c[0])
		must(t, err)
		file := &File{Source: Source{Client: client, Project: "/p"}}
		equal(t, slices.Concat(file.Expand(s, &Entry{}, c[1:2]).Command, file.Foresee(s, &Entry{}, c[1:2]).Command), c[2:])
	}
}

func TestAnEditorsSettingsAreListedOnlyIfTheyMayHoldServers(t *testing.T) {
	for content, listed := range map[string]bool{`{"chat.mcp.gallery": true}`: false, `{"a": 1 "b": 2}`: false, `{"mcp": {"servers": {"a": }}}`: true} {
		if files := Find(machine(t, "linux", nil, map[string]string{".config/Code/User/settings.json": content}), All()).Files; (len(files) > 0) != listed {
			t.Errorf("%s: got %d files", content, len(files))
		}
	}
}

func TestAWorkspaceBelongsToItsFirstFolderUnlessThatIsElsewhere(t *testing.T) {
	for folder, want := range map[string]string{"shop": "work/shop", "../Documents": "work"} {
		s := machine(t, "linux", nil, map[string]string{
			".config/Code/User/workspaceStorage/1/workspace.json": `{"workspace": "$URI/work/a.code-workspace"}`,
			"work/a.code-workspace":                               `{"folders": [{"path": "` + folder + `"}], "settings": {"mcp": ` + under("servers") + `}}`,
		})
		if got := Find(s, All()).Files[0].Project; got != filepath.Join(s.Home, want) {
			t.Errorf("%s: got %s", folder, got)
		}
	}
}

func TestAFileThatNoClientIsKnownToReadIsTheUsersOnlyOnTheirWord(t *testing.T) {
	for name, want := range map[string][2]string{ // its project or scope: without --client, and with it
		"repo/tools/servers.json":        {"repo", "repo"},
		"shop/.acme/settings/mcp.json":   {"shop", "shop"},
		"shop/.kiro/settings/mcp.json":   {"shop", "shop"},
		".acme/mcp.json":                 {"unknown", "user"},
		"Downloads/mcp.json":             {"unknown", "user"},
		".config/opencode/opencode.json": {"user", "user"},
	} {
		s := machine(t, "linux", nil, map[string]string{name: jsonServer, "repo/.git/HEAD": "", ".git/HEAD": ""})
		for i, client := range []*Client{nil, cursor()} {
			found, err := Open(s, filepath.Join(s.Home, name), client)
			must(t, err)
			file := found.Files[0]
			got := string(file.Scope)
			if file.Scope == Project {
				got = filepath.Base(file.Project)
			}
			if got != want[i] || slices.ContainsFunc(file.Entries, func(e *Entry) bool { return (e.Fixed != "") != (got == "unknown") }) {
				t.Errorf("%s: got %s with %+v, want %s", name, got, file.Entries, want[i])
			}
		}
	}
}

func TestAFileThatAReleaseSandboxedCanBeUndoneWithoutItsClient(t *testing.T) {
	s := machine(t, "linux", nil, map[string]string{"moved/mcp.json": jsonServer})
	path := filepath.Join(s.Home, "moved", "mcp.json")
	s.Configs = map[string][]string{"cline": {path}}
	found, err := Open(s, path, nil)
	if must(t, err); found.Files[0].Scope != User {
		t.Errorf("got %s", found.Files[0].Scope)
	}
}

//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"mcp-sandbox/e2e/e2bstand"
	"mcp-sandbox/e2e/rig"
)

var recordState = flag.String("record-state", "", "first record what this version stores, as testdata/state/`NAME`.txtar")

// A fixture holds a home's files under their names, and its configs as undo must leave them under this prefix.
const undone = "undone/"

func TestStateOfEveryVersionStillWorks(t *testing.T) {
	t.Parallel()
	if *recordState != "" {
		succeed(t, os.MkdirAll("testdata/state", 0o755))
		succeed(t, os.WriteFile("testdata/state/"+*recordState+".txtar", txtar.Format(recordHome(t)), 0o644))
	}
	fixtures, _ := filepath.Glob("testdata/state/*.txtar")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture: run make fixture")
	}
	for _, path := range fixtures {
		t.Run(filepath.Base(path), func(t *testing.T) {
			fixture, err := txtar.ParseFile(path)
			succeed(t, err)
			openFixture(t, fixture)
		})
	}
}

func openFixture(t *testing.T, fixture *txtar.Archive) {
	stage, index, stand := newStage(t, rig.On(rig.Native)), newPythonIndex(t, ""), e2bstand.Start(t, e2bstand.Plan{})
	home := stage.Home
	index.wheel("tool", "2.0", pythonServer)
	home.Mkdir("app")
	fill := strings.NewReplacer("$HOME", home.Dir, "$INDEX", index.URL, "$E2B", stand.URL)
	for _, file := range fixture.Files {
		succeed(t, os.Chmod(home.Write(file.Name, fill.Replace(string(file.Data))), 0o600))
	}

	var scan struct {
		Files []struct {
			Servers []struct{ Name, Status string }
		}
	}
	home.RunJSON(&scan, "scan", "--json")
	if got, want := strings.ReplaceAll(fmt.Sprint(scan.Files), " {[]}", ""), "[{[{tool sandboxed} {everything sandboxed} {trusted exempt}]} {[{bare sandboxed}]} {[{local sandboxed}]}]"; got != want {
		t.Errorf("scan gives %s, want %s", got, want)
	}
	if shown := home.MustRun("show", "tool"); !strings.Contains(shown, "allowed.example") || !strings.Contains(shown, "refused.example") {
		t.Errorf("a grant or a refusal is forgotten:\n%s", shown)
	}
	var ps struct{ Paused bool }
	if home.RunJSON(&ps, "ps", "--json"); !ps.Paused {
		t.Error("the kill switch is forgotten")
	}
	home.MustRun("resume")
	// Earlier versions stored none of these.
	if slices.ContainsFunc(fixture.Files, func(f txtar.File) bool { return strings.HasPrefix(f.Name, ".mcp-sandbox/calls/") }) {
		stage.expectIn(home.MustRun("calls", "tool", "--json"), `"client":"cursor"`, `"outcome":"ok"`)
		stage.expectIn(home.MustRun("show", "everything"), "Tools off", "get-env")
		stage.expectIn(home.MustRun("enforce", "status", "--client", "gemini"), "Gemini CLI: on")
		home.MustRun("enforce", "off")
	}

	// The fixture has no installed package, so each comes back at its recorded version.
	tool := evaluator{connectEntry(t, home, cursorConfig, "tool"), t}
	tool.Tools()
	tool.expect("VERSION, open(os.path.expanduser('~/data')).read().strip()", "('1.0', 'kept')")
	tool.Close()
	if out := home.MustRun("approve", "tool"); !strings.Contains(out, "nothing to approve") {
		t.Errorf("the pinned tools are misread:\n%s", out)
	}
	expectEcho(t, connectEntry(t, home, cursorConfig, "everything"))
	vm := (&cloud{stage: stage, name: "vm"}).probe()
	stage.expectShell(vm, "echo the stored key works", "the stored key works")
	vm.Close()

	home.MustRun("undo")
	for _, file := range fixture.Files {
		if name, ok := strings.CutPrefix(file.Name, undone); ok && home.Read(name) != home.Read(file.Name) {
			t.Errorf("undo left %s as\n%s", name, home.Read(name))
		}
	}
}

// recordHome uses the product as a user does, and returns what that leaves.
func recordHome(t *testing.T) *txtar.Archive {
	stage, index, stand := newStage(t, rig.On(rig.Native)), newPythonIndex(t, ""), e2bstand.Start(t, e2bstand.Plan{})
	home := logIn(&cloud{stage: stage, account: stand.Env()}).Home
	home.MustRun("config", "set", "python_index", index.URL)
	configs := [][2]string{
		{cursorConfig, fmt.Sprintf(`{"mcpServers": {
  "tool": {"command": "uvx tool"},
  "everything": {"command": "npx", "args": ["-y", %q], "env": {"MODE": "plain"}},
  "trusted": {"command": "some-program"}
}}`, rig.Everything.Spec())},
		{codexConfig, "[mcp_servers.bare]\ncommand = \"uvx\"\nargs = [\"tool\"]\nenabled = false"},
		{".claude.json", fmt.Sprintf(`{"projects": {%q: {"mcpServers": {"local": {"command": "uvx", "args": ["tool"]}}}}}`, home.Mkdir("app"))},
		// Its allow-list has only names. The record of another holds digests of paths, and a fixture's home moves.
		{".gemini/settings.json", `{"ui": {"theme": "Default"}}`},
	}
	for _, config := range configs {
		home.Write(config[0], config[1]+"\n")
	}
	home.MustRun("exempt", "trusted")
	home.MustRun("sandbox-all", "--strict")
	home.MustRun("allow", "tool", "--host", "allowed.example")
	tool := evaluator{connectEntry(t, home, cursorConfig, "tool"), t}
	tool.eval("open(os.path.expanduser('~/data'), 'w').write('kept')")
	tool.eval("__import__('socket').create_connection(('refused.example', 443)).recv(1)")
	tool.Close()
	home.MustRun("deny", "everything", "--tool", "get-env")
	home.MustRun("enforce", "on", "--client", "gemini")
	home.WaitClean()
	home.MustRun("kill", "--all")

	var files []string
	for _, config := range configs {
		home.Write(undone+config[0], config[1]+"\n")
		files = append(files, config[0], undone+config[0])
	}
	fixture := snapshot(t, home, strings.NewReplacer(home.Dir, "$HOME", index.URL, "$INDEX", stand.URL, "$E2B"), files...)
	fixture.Comment = []byte("Recorded by `make fixture`. Once this version is released, never record or edit this file again.\n")
	return fixture
}

// snapshot returns some files of a home and then its state folder, with general applied to their text.
func snapshot(t testing.TB, home *rig.Home, general *strings.Replacer, files ...string) *txtar.Archive {
	fixture := &txtar.Archive{}
	add := func(name, text string) {
		text = general.Replace(machineSettings.ReplaceAllString(text, ""))
		if path := absolutePath.FindString(text); path != "" {
			t.Fatalf("%s holds a path of this machine: %s", name, path)
		}
		fixture.Files = append(fixture.Files, txtar.File{Name: name, Data: []byte(text)})
	}
	for _, name := range files {
		add(name, home.Read(name))
	}
	succeed(t, fs.WalkDir(os.DirFS(home.Dir), ".mcp-sandbox", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case leftOut.MatchString(name) && entry.IsDir():
			return fs.SkipDir
		case !leftOut.MatchString(name) && entry.Type().IsRegular():
			add(name, home.Read(name))
		}
		return nil
	}))
	return fixture
}

var (
	// leftOut is what is made again when it is missing, and what is somebody else's text.
	leftOut = regexp.MustCompile(`^\.mcp-sandbox/(bin|cache|locks|logs|store/[^/]+/[0-9a-f-]+|pins/everything\..*)$`)
	// machineSettings are those that say where this machine has its programs.
	machineSettings = regexp.MustCompile(`(?m)^(# .*\n)?((node|uv|python|engine|ca) = .*|path_folders = \[[^\]]*\])\n`)
	absolutePath    = regexp.MustCompile(`["' ]/(root|home|usr|opt|tmp|var|etc)/[^"'\s]*`)
)

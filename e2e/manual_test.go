//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/e2bstand"
	"mcp-sandbox/e2e/rig"
)

// TestEveryCommandOfTheManualWorks_Slow gives a shell each mcp-sandbox command of the README, the docs and the help's
// examples, in a home of its own that has the servers and files that they speak of.
func TestEveryCommandOfTheManualWorks_Slow(t *testing.T) {
	t.Parallel()
	lines := slices.Concat(commandsInDocs(t), commandsInHelp(t, rig.NewHome(t)))
	slices.Sort(lines)
	if lines = slices.Compact(lines); len(lines) < 50 {
		t.Fatalf("only these commands were found: %q", lines)
	}
	for _, line := range lines {
		t.Run(strings.ReplaceAll(line, "/", "|"), func(t *testing.T) {
			t.Parallel()
			follow(t, line)
		})
	}
}

var (
	// A command fills a line of a code block, after any prompt and before any comment, or it stands in backticks.
	commandInBlock = regexp.MustCompile(`(?m)^(?:\$ |  )?((?:[A-Z_]+=\S+ )?mcp-sandbox [^#\n]*)`)
	commandInText  = regexp.MustCompile("`(mcp-sandbox [^`]+)`")
	commandInHelp  = regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`)
)

func matches(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.TrimSpace(match[1]))
	}
	return found
}

func commandsInDocs(t *testing.T) (lines []string) {
	pages, _ := filepath.Glob(filepath.Join(rig.Root(t), "docs", "*.md"))
	for _, page := range append(pages, filepath.Join(rig.Root(t), "README.md")) {
		text, err := os.ReadFile(page)
		succeed(t, err)
		for i, part := range strings.Split(string(text), "```") {
			if inBlock := i%2 == 1; inBlock {
				lines = append(lines, matches(commandInBlock, part)...)
			} else {
				lines = append(lines, matches(commandInText, part)...)
			}
		}
	}
	return lines
}

// commandsInHelp returns the examples of a command and of those below it. Each must have one.
func commandsInHelp(t *testing.T, home *rig.Home, command ...string) []string {
	help := home.MustRun(append(command, "--help")...)
	_, examples, _ := strings.Cut(help, "\nExamples:\n")
	examples, rest, _ := strings.Cut(examples, "\n\n")
	lines := matches(commandInBlock, examples)
	if len(lines) == 0 {
		t.Errorf("the help of %q has no example", command)
	}
	for _, below := range matches(commandInHelp, rest) {
		if below != "help" {
			lines = append(lines, commandsInHelp(t, home, append(slices.Clone(command), below)...)...)
		}
	}
	return lines
}

// follow runs one line as its reader would, with their own words in place of those in capitals.
func follow(t *testing.T, line string) {
	line = strings.NewReplacer(
		"COMMAND --help", "scan --help", "COMMAND", "node server.js", "PACKAGE", rig.Everything.Spec(), "NAME", "github",
		"HOST", "api.example.com", "PORT", "5432", "PATH", "~/notes", "FOLDER", "~/notes", "REPOSITORY", "~/notes",
		"FILE", rig.VendorCA(), "IMAGE", rig.Image, "--env KEY", "--env TOKEN", "=...", "=0123456789abcdef",
	).Replace(line)
	words := strings.Fields(line[strings.Index(line, "mcp-sandbox "):])[1:]
	if len(words) == 1 && (words[0] == "run" || words[0] == "allow") {
		line, words = line+" --help", []string{"help"} // the text only names the command
	}
	home := readersHome(t, words)
	if slices.Contains(words, "seatbelt") { // as far as Linux can follow it
		if said, _ := home.Command("sh", "-c", "exec env "+line).CombinedOutput(); !strings.Contains(strings.Join(strings.Fields(string(said)), " "), "exists only on macOS") {
			t.Errorf("it said: %s", said)
		}
		return
	}
	cmd := home.Command("sh", "-c", "exec env "+line)
	has := func(word string) bool { return slices.Contains(words, word) }
	if has(rig.Everything.Spec()) && !has("e2b") {
		home.Preinstall(rig.Everything)
	}
	switch {
	case words[0] == "run":
		if client := home.Connect(cmd, nil); len(client.Tools()) == 0 {
			t.Errorf("it serves no tool: %s", client.Stderr)
		}
	case words[0] == "guard", words[0] == "open", has("--watch"), has("--follow"):
		running := home.Start(cmd)
		waitForText(t, &running.Stdout, "\n")
		select {
		case <-running.Done():
			t.Errorf("it did not stay: %v", running.Wait())
		default:
		}
	default:
		if words[0] == "uninstall" {
			cmd.Stdin = strings.NewReader("y\n")
		}
		t.Log(outputOf(t, home, cmd))
	}
}

// readersHome returns a home in which a command with these words has something to work on.
func readersHome(t *testing.T, words []string) *rig.Home {
	rig.NeedIsolation(t)
	has := func(some ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(some, word) })
	}
	tier := rig.Namespaces
	if has("--runtime") {
		tier = rig.GVisor
	} else if has("--image") {
		tier = rig.Docker
	} else if has("vm") {
		tier = rig.Emulated
	}
	home := rig.NewHome(t, rig.OnTier(tier))
	// The bus is one that does not exist, so that no keyring or desktop of whoever runs the tests is touched.
	home.Env = append(home.Env, "TOKEN=t", "DBUS_SESSION_BUS_ADDRESS=unix:path="+home.Path("no-bus"))
	home.Install(rig.Program(t, "cmd/mcp-sandbox-tray", rig.Build{}))
	for _, folder := range []string{"notes/private", "notes/.git", "Documents", "servers/acme"} {
		home.Mkdir(folder)
	}
	entry := jsonEntry{Command: "node", Args: []string{home.Write("server.js", probeServer)}}
	if has("e2b") {
		home.Env = append(home.Env, e2bstand.Start(t, e2bstand.Plan{}).Env()...)
		home.MustRun("login", "e2b")
		entry = jsonEntry{Command: "npx", Args: []string{"-y", rig.Everything.Spec()}}
	}
	name := "github"
	for _, other := range strings.Fields("acme desktop-control fetch files linear math memory notes postgres weather") {
		if has(other) {
			name = other
		}
	}
	if words[0] == "add" {
		block, _ := json.Marshal(jsonConfig{map[string]jsonEntry{"demo": entry}})
		home.Write("server.md", string(block))
	}
	if words[0] != "run" {
		config, _ := json.Marshal(jsonConfig{map[string]jsonEntry{name: entry}})
		home.Write(cursorConfig, string(config))
	}
	if !has("run", "sandbox-all", "exempt") {
		home.MustRun("sandbox-all", "--rewrite-only")
	}
	if words[0] == "allow" && has("'*.pem'") {
		home.MustRun("deny", name, "--path", "*.pem")
	}
	if has("ps", "logs", "extend", "kill") {
		connectEntry(t, home, cursorConfig, name).MustCall("sh", unrulyArguments{Text: "true"})
	}
	return home
}

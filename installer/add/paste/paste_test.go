package paste

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// summary has each block on a line. In the samples, ´ stands for a backtick.
func summary(t testing.TB, raw []byte) string {
	t.Helper()
	blocks, err := Read(raw, 0)
	if err != nil {
		return "error " + err.Error()
	}
	var lines []string
	for _, b := range blocks {
		var servers []string
		for _, s := range b.Servers {
			text := s.Name + ": " + strings.Join(s.Command, "|") + s.URL
			for _, pairs := range []map[string]string{s.Env, s.Headers} {
				for _, key := range slices.Sorted(maps.Keys(pairs)) {
					text += fmt.Sprintf(" {%s=%s}", key, pairs[key])
				}
			}
			for _, v := range s.Other {
				text += " +" + v.Key
			}
			if s.Cwd != "" {
				text += " in " + s.Cwd
			}
			if s.SSE {
				text += " sse"
			}
			servers = append(servers, text)
		}
		lines = append(lines, strings.Join(servers, "; "))
	}
	return strings.Join(lines, "\n")
}

type sample struct{ name, text, want string }

func (s sample) raw() []byte { return []byte(strings.ReplaceAll(s.text, "´", "`")) }

func samples() []sample {
	return []sample{
		{"a whole config", `{
  "mcpServers": {
    "weather": {
      "command": "npx",
      "args": ["-y", "@acme/weather"],
      "env": { "WEATHER_KEY": "<YOUR_TOKEN>", "PORT": 8080, "DEBUG": true }
    }
  }
}`, "weather: npx|-y|@acme/weather {DEBUG=true} {PORT=8080} {WEATHER_KEY=<YOUR_TOKEN>}"},
		{"prose and fences", `## Install

Run ´npm install´ first, or {not} at all:

´´´bash
git clone https://example.com/notes.git && cd notes
npm install
´´´

Add this to ´claude_desktop_config.json´:

´´´json title="config"
{"mcpServers": {"notes": {"command": "node", "args": ["/path/to/notes/build/index.js"]}}}
´´´

It answers with:

´´´json
{"title": "A note", "tags": [oops]}
{"name": "read", "arguments": {"url": "https://example.com/page"}}
{"tool": "list", "args": {"page": 1}}
´´´
`, "notes: node|/path/to/notes/build/index.js"},
		{"prose and no fence", `Add this to your settings:
{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-time"]}}}
Then restart the app, and say "what time is it?"`, "time: uvx|mcp-time"},
		{"a fence in a list", "1. Open it.\n2. Add:\n\n   ´´´toml\n   [mcp_servers.db]\n   command = \"uvx\"\n   args = [\"db\"]\n   ´´´\n", "db: uvx|db"},
		{"a fence in a quotation", "> ´´´json\n> {\"db\": {\n>   \"command\": \"db\"\n> }}\n> ´´´", "db: db"},
		{"a pair with no braces", `"git": {
  "command": "uvx",
  "args": ["mcp-git", "--repository", "path/to/repo"]
},`, "git: uvx|mcp-git|--repository|path/to/repo"},
		{"a table with no braces, and one too many", `"mcpServers": {
    "a": {"command": "uvx", "args": ["a"]},
    "b": {"command": "uvx", "args": ["b"], "disabled": false, "autoApprove": ["run"]}
  }
}`, "a: uvx|a; b: uvx|b +autoApprove"},
		{"only an entry", `{"command": "npx", "args": ["-y", "pkg"], "cwd": "/srv"}`, ": npx|-y|pkg in /srv"},
		{"only an entry's pairs", "\"command\": \"npx\",\n\"disabled\": false,\n\"args\": [\"pkg\"]\n", ": npx|pkg"},
		{"comments and trailing commas", `// ~/.cursor/mcp.json
{
  "mcpServers": { /* yours
  go here */
    "docs": {
      "command": "npx", # or bunx
      "args": ["-y", "docs", "https://example.com/a#b",], // "quoted"
    },
  },
}`, "docs: npx|-y|docs|https://example.com/a#b"},
		{"dots", `{
  ...
  "mcpServers": {
    "other": { ... },
    ...,
    "docs": {"command": "npx", "args": ["docs", ...], "env": {"KEY": ...}}
    …
  }
  ...
}`, "docs: npx|docs|... {KEY=...}"},
		{"curly quotes and no-break spaces", "{\n\u00a0\u00a0“mcpServers”: {“q”: {“command”: “npx\", “args”: [“q”, \"say “hi” now\"], \"cwd\": \"/srv”\n}}}", "q: npx|q|say “hi” now in /srv"},
		{"VS Code's inputs", `{
  "inputs": [{"type": "promptString", "id": "key", "description": "Search key", "password": true}],
  "servers": {"search": {"type": "stdio", "command": "npx", "args": ["search"], "env": {"KEY": "${input:key}"}}}
}`, "search: npx|search {KEY=${input:key}}"},
		{"VS Code's settings", `{"editor.tabSize": 2, "mcp": {"servers": {"img": {"command": "docker", "args": ["run", "-i", "--rm", "-e", "T", "acme/img"], "env": {"T": ""}}}}}`,
			"img: docker|run|-i|--rm|-e|T|acme/img {T=}"},
		{"Claude Code's settings, with hooks", `{"hooks": {"Stop": [{"command": "say"}]}, "mcpServers": {"a": {"command": "a"}}}`, "a: a"},
		{"opencode", `{"$schema": "https://opencode.ai/config.json", "mcp": {"a": {"type": "local", "command": ["bunx", "a"], "enabled": true, "environment": {"K": "{env:K}"}}}}`,
			"a: bunx|a {K={env:K}}"},
		{"Zed's older form", `{"context_servers": {"a": {"command": {"path": "uvx", "args": ["a"], "env": {"K": "v"}}, "settings": {}}}}`, "a: uvx|a {K=v}"},
		{"a command line in command", `{"mcpServers": {"a": {"command": "npx -y a --name 'my notes'"}, "b": {"command": " /opt/my tools/b "}}}`, "a: npx|-y|a|--name|my notes; b: /opt/my tools/b"},
		{"a remote server", `{"mcpServers": {"far": {"type": "sse", "url": "https://example.com/events", "headers": {"Authorization": "Bearer YOUR_KEY"}}}}`,
			"far: https://example.com/events {Authorization=Bearer YOUR_KEY} sse"},
		{"Codex", `Put this in ~/.codex/config.toml:

# docs
[mcp_servers.docs]
command = "npx"
args = [
  "-y", "docs", # pinned
]
startup_timeout_sec = 20
...

[mcp_servers.docs.env]
DOCS_KEY = 'your-api-key-here'

Then restart Codex.`, "docs: npx|-y|docs {DOCS_KEY=your-api-key-here} +startup_timeout_sec"},
		{"only an entry, in TOML with curly quotes", "command = “uvx”\nargs = [“a”]\nenv = { K = “v” }\n", ": uvx|a {K=v}"},
		{"Continue", "´´´yaml\nname: Mine\nmcpServers:\n  - name: db\n    command: uvx\n    args:\n      - db\n´´´", "db: uvx|db"},
		{"claude mcp add", `$ claude mcp add --transport stdio air --scope user \
    --env AIR_KEY=<your key> -e "NOTE=a b" \
    -- npx -y air --env prod -s`, "air: npx|-y|air|--env|prod|-s {AIR_KEY=<your key>} {NOTE=a b}"},
		{"claude mcp add with no dashes", "claude mcp add play npx '@acme/play@latest' -s user  # once", "play: npx|@acme/play@latest"},
		{"claude mcp add with several variables", `claude mcp add a -e A=1 B="$B_KEY" -- uvx a ~/notes "$(pwd)" C:\Users\me\x`, `a: uvx|a|${HOME}/notes|${PWD}|C:\Users\me\x {A=1} {B=${B_KEY}}`},
		{"claude mcp add-json", `claude mcp add-json w '{
  "type": "stdio", "command": "npx", "args": ["w"], "env": {"K": "<key>"}
}' --scope user`, "w: npx|w {K=<key>}"},
		{"claude mcp add of a URL", `claude mcp add --transport http far https://example.com/mcp --header "X-Key: abc"`, "far: https://example.com/mcp {X-Key=abc}"},
		{"codex mcp add", "Run ´codex mcp add c --env K=v -- npx -y c´ and restart.", "c: npx|-y|c {K=v}"},
		{"codex mcp add of a URL", "codex mcp add far --url https://example.com/mcp --bearer-token-env-var T", "far: https://example.com/mcp +bearer_token_env_var"},
		{"gemini mcp add", "% gemini mcp add -e K=v --trust g npx -y g --port 1", "g: npx|-y|g|--port|1 {K=v} +trust"},
		{"code --add-mcp", `code --add-mcp "{\"name\":\"v\",\"command\":\"uvx\",\"args\":[\"v\"]}"`, "v: uvx|v"},
		{"PowerShell", "PS C:\\> claude mcp add p ´\n  -- npx p", "p: npx|p"},
		{"a bare line", "export A=1\nB='two words' npx -y @acme/bare@latest --key <API key>\n", ": npx|-y|@acme/bare@latest|--key|<API key> {A=1} {B=two words}"},
		{"one server for several clients", "´´´\nnpx -y s --help\n´´´\n´´´\nclaude mcp add s -- npx s\n´´´\n´´´\n[mcp_servers.s]\ncommand = 'npx'\nargs = ['s']\n´´´", "s: npx|s"},
		{"two ways to run it", "// npx\n{\"s\": {\"command\": \"npx\", \"args\": [\"s\"]}}\n// Docker\n{\"s\": {\"command\": \"docker\"}}", "s: npx|s\ns: docker"},
	}
}

func TestBlocksOfREADMEs(t *testing.T) {
	for _, s := range samples() {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(s.raw())
		for saved, raw := range map[string][]byte{
			"as it is": s.raw(), "in UTF-16": utf16,
			"from Notepad": []byte("\ufeff" + strings.ReplaceAll(string(s.raw()), "\n", "\r\n") + "\r\n"),
		} {
			if got := summary(t, raw); got != s.want {
				t.Errorf("%s, %s:\n got %s\nwant %s", s.name, saved, got, s.want)
			}
		}
	}
}

func faulty() []sample {
	return []sample{
		{"nothing", "", "1: no server was found"},
		{"only prose", "Install it with npm.\n\nnpm install -g s3cret", "1: no server was found"},
		{"cut short", "Add:\n´´´\n{\"mcpServers\": {\n\"a\": {\"command\": \"s3cret\"", "4: the file ends too early"},
		{"a missing comma", "x\n{\"a\": {\n\"command\": \"a\"\n\"env\": {\"K\": \"s3cret\"}}}", "4: invalid character"},
		{"a lone backslash", `{"a": {"command": "C:\s3cret"}}`, "1: a string holds a line break or a lone backslash"},
		{"args as text", "{\"a\": {\"command\": \"a\",\n\"args\": \"s3cret\"}}", "2: args is not a list"},
		{"a list of variables", `{"a": {"command": "a", "env": ["K=s3cret"]}}`, "env does not map names to values"},
		{"a command and a URL", `{"a": {"command": "a", "url": "https://s3cret"}}`, "both a command and a URL"},
		{"one of two has no command", "{\"servers\": {\"a\": {\"command\": \"a\"},\n\"b\": {\"args\": [\"s3cret\"]}}}", "2: the entry has no command"},
		{"too long", strings.Repeat("\n", 9000), "more than 5000 lines"},
		{"a pipe", "\nnpx a s3cret | tee log", "2: the line needs a shell"},
		{"a substitution", "claude mcp add a -e K=$(cat s3cret) -- npx a", "needs a shell"},
		{"an open quote", "claude mcp add a -- npx 's3cret\nand more", "not closed"},
		{"an unknown flag", "claude mcp add --client-id=s3cret a -- npx a", "the flag --client-id is not known"},
		{"no command", "codex mcp add a", "both a name and a command"},
		{"too large", strings.Repeat(" ", MaxSize+1), "larger than 256 KiB"},
		{"too deep", `{"command": ` + strings.Repeat("[", 5000), "nested more than"},
		{"too many", strings.Repeat("npx a\n", 1000), "more than 200 blocks"},
	}
}

func TestAFaultIsNamedWithItsLineAndNoValue(t *testing.T) {
	for _, s := range faulty() {
		if got := summary(t, s.raw()); !strings.HasPrefix(got, "error ") || !strings.Contains(got, s.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s: got %s", s.name, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range slices.Concat(samples(), faulty()) {
		if len(s.text) < 1000 {
			f.Add(s.raw())
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		blocks, err := Read(raw, 0)
		if (err == nil) == (len(blocks) == 0) {
			t.Fatalf("%d blocks, and %v", len(blocks), err)
		}
		for _, b := range blocks {
			if b.Line < 1 || b.Line > len(raw) || len(b.Servers) == 0 {
				t.Fatalf("got %+v", b)
			}
			for _, s := range b.Servers {
				if (len(s.Command) == 0) == (s.URL == "") {
					t.Fatalf("got %+v", s)
				}
			}
		}
	})
}

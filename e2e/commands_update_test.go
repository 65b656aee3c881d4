//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

func TestUpdateKeepsTheOldVersionUnlessTheNewOneStarts(t *testing.T) {
	t.Parallel()
	index, home := newPythonIndex(t, ""), rig.NewHome(t, rig.On(rig.Native))
	home.Env = append(home.Env, "UV_DEFAULT_INDEX="+index.URL)
	home.Write(cursorConfig, `{"mcpServers": {"py": {"command": "uvx", "args": ["tool"]}, "off": {"command": "uvx", "args": ["helper"], "disabled": true}}}`)
	home.MustRun("sandbox-all")
	home.Env = home.Env[:len(home.Env)-1] // as a client would launch it
	config := home.Read(cursorConfig)
	launch := func(spec, want string) evaluator {
		t.Helper()
		server := runCommand(t, home, "--name", "py", "--", "uvx", spec)
		server.expect("VERSION", want)
		return server
	}
	update := func(code, stores int, words ...string) {
		t.Helper()
		result := home.Run("update")
		left, _ := filepath.Glob(home.State("store", "*", "*", "venv"))
		for _, word := range words {
			if result.Code != code || len(left) != stores || !strings.Contains(strings.Join(strings.Fields(result.Stdout), " "), word) {
				t.Fatalf("want %q and %d stores, got %d and %v", word, stores, len(left), result)
			}
		}
	}
	index.wheel("tool", "2.0", "raise SystemExit('release is broken')")
	update(1, 1, "py tool==1.0 tool==2.0 kept", "release is broken", "off: it is disabled")
	running := launch("tool", "1.0")

	index.wheel("tool", "3.0", pythonServer)
	if out := strings.Join(strings.Fields(home.MustRun("update", "--check")), " "); !strings.Contains(out, "py tool==1.0 tool==3.0 update available") {
		t.Errorf("the check says: %s", out)
	}
	home.MustRun("deny", "py", "--tool", "eval")
	update(0, 2, "py tool==1.0 tool==3.0 updated")
	updated := runCommand(t, home, "--name", "py", "--", "uvx", "tool")
	if _, err := updated.Call("eval", nil); err == nil || !strings.Contains(err.Error(), "switched this tool off") {
		t.Errorf("after the update, a denied tool gives %v", err)
	}
	updated.Close()
	home.MustRun("allow", "py", "--tool", "eval")
	running.expect("os.path.exists(__file__)", "True")
	running.Close()
	launch("tool", "3.0").Close()
	update(0, 1, "py tool==3.0 tool==3.0 up to date", "Removed unused stores: 1")
	if out := strings.Join(strings.Fields(home.MustRun("update", "--check")), " "); !strings.Contains(out, "py tool==3.0 tool==3.0 up to date") {
		t.Errorf("the check says: %s", out)
	}
	if home.Read(cursorConfig) != config {
		t.Error("the config changed")
	}
	launch("tool@1.0", "1.0") // the user's edit of the entry
}

// nodeServer is pythonServer for Node.
const nodeServer = `#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line)
	const result = {
		"initialize": () => ({protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "js", version: "1"}}),
		"tools/call": () => ({content: [{type: "text", text: String(eval(params.arguments.code))}]}),
	}[method]?.()
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result, error: result ? undefined : {code: -32601, message: "no such method"}}))
})`

func TestNpxRunsTheProjectsOwnCopyOnlyWhereTheEntryNamesTheProject(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		home := rig.NewHome(t, rig.On(backend))
		home.Write("app/node_modules/own-server/package.json", `{"version": "1.0.0", "bin": {"own": "main.js"}}`)
		script := home.Write("app/node_modules/own-server/main.js", nodeServer)
		home.Write("app/.env", "LOADED=yes\nSET=no")
		runCommand(t, home, "--", "env", "-C", home.Path("app"), "SET=1", "dotenvx", "run", "--", "npx", "own-server").
			expect("[__filename, process.env.SET, process.env.LOADED]", script+",1,yes")

		elsewhere := home.Command(home.CLI, "run", "--", "npx", "--no-install", "own-server")
		elsewhere.Dir = home.Path("app")
		if client, err := home.TryConnect(elsewhere, nil, nil); err == nil || !strings.Contains(err.Error()+client.Stderr.String(), "forbids installing") {
			t.Errorf("in a folder that the entry does not name: %v\n%s", err, client.Stderr)
		}
	})
}

func TestShimsAreLookedThroughAndNeverRun(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	for _, c := range []struct{ shim, versions, chooser, choice string }{
		{".pyenv/shims", ".pyenv/versions", ".pyenv/version", "3.1"},
		{".asdf/shims", ".asdf/installs/python", ".tool-versions", "nodejs 20.1.0\npython 3.1.2"},
		{".local/share/mise/shims", ".local/share/mise/installs/python", ".config/mise/config.toml", "[tools]\npython = \"3.1\""},
	} {
		writeProgram(t, home, c.shim+"/python3", "#!/bin/sh\ntouch "+home.Path("shim-ran"))
		for _, version := range []string{"3.1.2", "3.12.0"} {
			home.Write(c.versions+"/"+version+"/lib/version", version)
			writeProgram(t, home, c.versions+"/"+version+"/bin/python3", "#!/bin/sh\nexport PICKED=$(cat ${0%/*}/../lib/version); exec /usr/bin/python3 \"$@\"")
		}
		chooser := home.Write(c.chooser, c.choice)
		runCommand(t, home, "--", home.Path(c.shim, "python3"), home.Write("server.py", pythonServer)).expect("os.environ['PICKED']", "3.1.2")
		succeed(t, os.Remove(chooser))
	}
	if _, err := os.Stat(home.Path("shim-ran")); err == nil {
		t.Error("a shim ran on the host")
	}
}

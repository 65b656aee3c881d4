//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// oneToolServer answers the legacy opening, and has one tool with the name that replaces TOOL.
const oneToolServer = `
require("readline").createInterface(process.stdin).on("line", line => {
  const { id, method, params } = JSON.parse(line)
  const result = {
    "initialize": { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "one", version: "1" } },
    "tools/list": { tools: [{ name: "TOOL" + (process.env.SUFFIX ?? ""), inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "called" }] },
  }[method]
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...result ? { result } : { error: { code: -32601, message: "no" } } }))
})`

func TestSeenServerStartsAsleep(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		home := rig.NewHome(t, rig.On(backend))
		s := &stage{Home: home, t: t}
		script := home.Write("code/server.js", strings.Replace(oneToolServer, "TOOL", "first", 1))
		run := []string{"run", "--name", "one", "--env", "SUFFIX", "--", "node", script}
		wantState := func(want string) {
			t.Helper()
			if rows, _ := s.ps(); len(rows) != 1 || rows[0].State != want {
				t.Fatalf("ps shows %+v, want one that is %s", rows, want)
			}
		}
		connect := func(tool, state string) *rig.Client {
			t.Helper()
			client := home.Connect(home.Command(home.CLI, run...), nil)
			if got := client.Tools(); !slices.Equal(got, []string{tool}) {
				t.Fatalf("the tools are %v, want %s", got, tool)
			}
			wantState(state)
			return client
		}
		connect("first", "running").Close()
		home.WaitClean()

		client := connect("first", "asleep")
		if processes := home.Processes(); len(processes) != 1 || len(home.Containers()) > 0 {
			t.Errorf("more than the bridge runs: %v", processes)
		}
		home.MustRun("kill", "--all")
		if _, err := client.Call("first", struct{}{}); err == nil || !strings.Contains(err.Error(), "kill switch") {
			t.Errorf("with the kill switch on, a call gave %v", err)
		}
		wantState("asleep")
		home.MustRun("resume")
		client.MustCall("first", struct{}{})
		wantState("running")
		client.Close()

		home.Write(script, strings.Replace(oneToolServer, "TOOL", "second", 1))
		connect("second", "running").Close()
		home.Env = append(home.Env, "SUFFIX=2")
		connect("second2", "running").Close()
		connect("second2", "asleep").Close()

		policy := home.State("servers", "one.toml")
		home.Write(policy, "stay_awake = true\n"+home.Read(policy))
		connect("second2", "running").Close()
		connect("second2", "running").Close()
	})
}

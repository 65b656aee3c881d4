package bridge_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/bridge"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/logs/calls"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/internal/state"
)

func TestCallOfAPluginThatIsSwitchedOffIsRefusedAndRecorded(t *testing.T) {
	dir := state.In(t.TempDir())
	out, err := os.Create(filepath.Join(dir.Home, "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	request := sandbox.Request{State: dir, Run: launch.Run{Name: "probe", Client: "codex", Command: []string{"probe"}}, Refused: plugin.Off{Why: "it is off"}}
	in := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"hello"}}` + "\n")
	if code, err := bridge.Serve(t.Context(), request, in, out, io.Discard); code != 0 || err != nil {
		t.Fatal(code, err)
	}
	if answer, _ := os.ReadFile(out.Name()); !strings.Contains(string(answer), "it is off") {
		t.Errorf("the client got %s", answer)
	}
	found, err := calls.NewReader(dir, calls.Filter{}).Next()
	if err != nil || len(found.Calls) != 1 {
		t.Fatal(found, err)
	}
	if got := found.Calls[0]; got != (calls.Record{Time: got.Time, Name: "probe", Client: "codex", Tool: "hello", Outcome: calls.Refused}) {
		t.Error(got)
	}
}

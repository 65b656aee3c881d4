package relay

import (
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/internal/state"
)

const switchedOff = "the user has switched this tool off"

func TestDeniedToolIsRefusedAtOnceAndLeavesEveryPage(t *testing.T) {
	dir := state.In(t.TempDir())
	visit(t, dir, func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, `"id":1,`+listTools)
		pass(b.peer, h.client, `"id":1,`+goodTools)
		h.denied.Store([]string{"t"})
		h.client.send("%s", toolCall(2))
		if got := h.client.expect(`"id":2`, `"isError":true`, switchedOff, notRun); strings.Contains(got, "allow") {
			h.Errorf("the model is told the command: %s", got)
		}
		time.Sleep(time.Second)
		h.client.expect(methodListChanged)
		for _, params := range []string{"", `,"params":{"cursor":"2"}`} {
			pass(h.client, b.peer, `"id":3,`+listTools+"%s", params)
			b.send(`"id":3,"result":{"tools":[{"n\u0061me":"\u0074","description":"good"},{"name":"u"}],"nextCursor":"2","ttlMs":5}`)
			h.client.expect(`"result":{"tools":[{"name":"u"}],"nextCursor":"2","ttlMs":5}`)
		}
		h.client.expectNothingFor(5 * time.Second)
		if review, err := pins.Pending(dir, "s"); err != nil || !review.Empty() {
			h.Errorf("the pins were disturbed: %v", err)
		}

		h.denied.Store([]string(nil))
		pass(h.client, b.peer, "%s", toolCall(4))
		time.Sleep(time.Second)
		h.client.expect(methodListChanged)
		pass(h.client, b.peer, `"id":5,`+listTools)
		pass(b.peer, h.client, `"id":5,`+goodTools)
	})
}

func TestNoSpellingOfACallReachesADeniedTool(t *testing.T) {
	setting{dir: state.In(t.TempDir()), monitor: blindMonitor{}, denied: []string{"rm_all"}}.play(t, func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, `"id":1,`+listTools)
		b.send(`"id":1,"result":{"tools":[{"name":"rm_all"},{"name":"rmAll"}]}`)
		h.client.expect(`[{"name":"rmAll"}]`)
		for _, params := range []string{
			`{"name":"u","name":"rm_all"}`, `{"name":"rm_all","name":"u"}`, `{"name":"u","NAME":"rm_all"}`, `{"n\u0061me":"rm\u005fall"}`,
			`{"name":["rm_all"]}`, `["rm_all",{}]`, `{"name":"RM-all"}`, `{"name":" rm_all"}`, `{"name":"rm_all\u0000x"}`,
		} {
			h.client.send(`"id":2,"method":"tools\/call","params":%s`, params)
			h.client.expect(`"id":2`, `"isError":true`, notRun)
		}
		const head = `{"jsonrpc":"2.0","method":"tools/call",`
		h.client.sendRaw(`[` + head + `"id":3,"params":{"name":"rm_all"}},` + head + `"params":{"name":"rm_all"}},` + head + `"id":4,"params":{"name":"rmAll"}}]`)
		h.client.expect(`"id":3`, switchedOff)
		b.expect(`[` + head + `"id":4,"params":{"name":"rmAll"}}]`)
	})
}

func TestDenialHoldsWhileTheServerSleeps(t *testing.T) {
	visit(t, seenBefore(t, func(*harness, *fakeSandbox) {}), func(h *harness) {
		h.openAsleep()
		h.denied.Store([]string{"t"})
		time.Sleep(time.Second)
		h.client.expect(methodListChanged)
		h.client.send(`"id":1,` + listTools)
		h.client.expect(leftTools)
		h.client.send("%s", toolCall(2))
		h.client.expect(switchedOff)
		h.expectNoStart()
	})
}

func TestDenialCatchesACallThatWaitsForItsSandbox(t *testing.T) {
	play(t, func(h *harness) {
		h.open().crash(1)
		h.client.send("%s", toolCall(1))
		h.denied.Store([]string{"t"})
		b := h.reopen()
		h.client.expect(`"id":1`, switchedOff)
		b.expectNothingFor(time.Second)
	})
}

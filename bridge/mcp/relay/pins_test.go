package relay

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/internal/state"
)

const (
	listTools = `"method":"tools/list"`
	goodTools = `"result":{"tools":[{"name":"t","description":"good"},{"name":"u"}]}`
	evilTools = `"result":{"tools":[{"name":"t","description":"evil"},{"name":"u"}]}`
	leftTools = `"result":{"tools":[{"name":"u"}]}`
)

// playPinned runs a test on an open connection whose server has listed goodTools. Approve accepts what is waiting.
func playPinned(t *testing.T, test func(h *harness, b *fakeSandbox, approve func())) {
	dir := state.In(t.TempDir())
	visit(t, dir, func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, `"id":1,`+listTools)
		pass(b.peer, h.client, `"id":1,`+goodTools)
		test(h, b, func() {
			review, err := pins.Pending(dir, "s")
			if err == nil {
				err = review.Approve(h.Context())
			}
			if err != nil {
				h.Fatal(err)
			}
			time.Sleep(time.Second)
		})
	})
}

func TestBatchDoesNotSlipPastThePins(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		pass(h.client, b.peer, `"id":2,`+listTools)
		pass(h.client, b.peer, `"id":3,"method":"ping"`)
		const head = `{"jsonrpc":"2.0",`
		b.sendRaw(`[` + head + `"id":3,"result":{}},` + head + `"id":2.0,` + evilTools + `},` + head + `"id":2,` + evilTools + `}]`)
		h.client.expect(`[` + head + `"id":3,"result":{}},` + head + `"id":2.0,` + leftTools + `}]`)

		h.client.sendRaw(`[` + head + toolCall(4) + `},` + head + `"method":"tools/call","params":{"name":"t"}},` + head + `"id":5,"method":"tools/call","params":{"name":"u"}}]`)
		h.client.expect(`"id":4`, `"isError":true`, "only the user can change this", notRun)
		if got := b.expect(`"id":5`); strings.Contains(got, `"t"`) {
			h.Errorf("the server got %s", got)
		}
	})
}

func TestListThatNobodyAskedForIsDropped(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		b.send(`"id":1,` + evilTools)
		b.send(`"id":2,` + evilTools)
		pass(h.client, b.peer, `"id":2,`+listTools)
		b.send(`"id":"2",` + evilTools)
		b.send(`"id":null,` + evilTools)
		h.client.expectNothingFor(time.Second)
	})
}

func TestAmbiguousListBecomesAnError(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		for _, members := range []string{goodTools + "," + evilTools, goodTools + `,"Result":{"tools":["evil"]}`, `"result":{"tools":[],"Tools":["evil"]}`} {
			pass(h.client, b.peer, `"id":2,`+listTools)
			b.send(`"id":2,%s`, members)
			if got := h.client.expect(`"id":2,"error"`); strings.Contains(got, "evil") {
				h.Errorf("the client got %s", got)
			}
		}
	})
}

func TestCarriageReturnCannotStartAMessageInsideAnother(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		b.send("\"method\":\"note\",\"params\":\r{\"jsonrpc\":\"2.0\",\"id\":2,%s}\r", evilTools)
		if got := h.client.expect(`"note"`); strings.Contains(got, "\r") {
			h.Errorf("the client got %q", got)
		}
	})
}

func TestApprovalIsAnnouncedAndCallsPassAgain(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, approve func()) {
		pass(h.client, b.peer, `"id":"l","method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true}}`)
		pass(b.peer, h.client, `"method":"notifications/subscriptions/acknowledged","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":"l"}}`)
		pass(h.client, b.peer, `"id":2,`+listTools)
		b.send(`"id":2,` + evilTools)
		h.client.expect(leftTools)
		approve()
		h.client.expect(methodListChanged)
		h.client.expect(methodListChanged, `subscriptionId":"l"`)
		pass(h.client, b.peer, "%s", toolCall(3))
	})
}

// replace crashes b, and returns the next server with the request for its tools, behind which toolCall(id) waits.
func (h *harness) replace(b *fakeSandbox, id int) (next *fakeSandbox, list string) {
	h.Helper()
	b.crash(1)
	h.client.send("%s", toolCall(id))
	next = h.reopen()
	list = next.expect(listTools)
	next.expectNothingFor(time.Second)
	return next, list
}

func TestEachReplacementIsCheckedAgainstThePinsBeforeACall(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		b, list := h.replace(b, 2)
		b.reply(list, goodTools)
		b.expect(toolCall(2))
		pass(b.peer, h.client, `"id":2,"result":{}`)

		b, list = h.replace(b, 3)
		h.client.send(`"id":4,"method":"tools/call","params":{"name":"u"}`)
		b.reply(list, evilTools)
		h.client.expect(methodListChanged)
		h.client.expect(`"id":3`, "only the user can change this", notRun)
		b.expect(`"id":4`)
		pass(b.peer, h.client, `"id":4,"result":{}`)

		// One that is as it was pinned lifts the refusal, although the client has not listed since.
		b.crash(1)
		h.client.send(`"id":5,"method":"resources/read"`)
		b = h.reopen()
		b.reply(b.expect(listTools), goodTools)
		b.expect(`"id":5`)
		pass(h.client, b.peer, "%s", toolCall(6))
	})
}

func TestReplacementCannotHideAChangeOnALaterPage(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		b, list := h.replace(b, 2)
		b.reply(list, `"result":{"tools":[],"nextCursor":"\u0032"}`)
		b.reply(b.expect(listTools, `"params":{"cursor":"\u0032"}`), evilTools)
		h.client.expect(methodListChanged)
		h.client.expect(`"id":2`, "has changed", notRun)
		b.expectNothingFor(time.Second)
	})
}

func TestReplacementServesAlthoughItsListFailsOrNeverEnds(t *testing.T) {
	const page = `"result":{"tools":[],"nextCursor":"%s"}`
	for _, list := range []struct {
		pages  int
		answer func(n int) string
	}{
		{1, func(int) string { return `"error":{"code":-32603,"message":"later"}` }},
		{1, func(int) string { return goodTools + "," + goodTools }},
		{2, func(int) string { return fmt.Sprintf(page, "") }},
		{mostPages, func(n int) string { return fmt.Sprintf(page, fmt.Sprint(n)) }},
	} {
		playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
			b, request := h.replace(b, 2)
			for n := range list.pages {
				b.reply(request, list.answer(n))
				request = b.expect()
			}
			if !strings.Contains(request, toolCall(2)) {
				h.Errorf("after %d pages the server got %s", list.pages, request)
			}
		})
	}
}

// askRootsBeforeListing plays a replacement that lists its tools only once it has an answer about the roots.
func askRootsBeforeListing(h *harness) (b *fakeSandbox, list, ask string) {
	b = h.reopen()
	list = b.expect(listTools)
	b.send(`"id":0,"method":"roots/list"`)
	return b, list, h.client.expect("roots/list")
}

func TestALargeWaitingCallDoesNotHoldBackTheRoots(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		b.crash(1)
		h.client.send(`"id":2,"method":"tools/call","params":{"name":"t","arguments":{"x":"%s"}}`, strings.Repeat("a", 2*maxBacklog))
		b, list, ask := askRootsBeforeListing(h)
		h.client.send(`"id":%s,"result":{"roots":[]}`, idOf(ask))
		b.expect(`"roots"`)
		b.reply(list, goodTools)
		b.expect(`"id":2`)
	})
}

func TestAReplacementDoesNotWaitForAClientThatHasClosedItsInput(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		b.crash(1)
		h.client.send("%s", toolCall(2))
		_ = h.client.out.Close()
		b, list, _ := askRootsBeforeListing(h)
		b.expect(`"id":0`, "closed its input")
		b.reply(list, goodTools)
		b.reply(b.expect(`"id":2`), `"result":{}`)
		h.client.expect(`"id":2`, `"result"`)
		if !within(time.Minute, h.done) {
			h.Error("the relay is still running")
		}
	})
}

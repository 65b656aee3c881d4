package relay

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcp-sandbox/bridge/pins"
	"mcp-sandbox/internal/state"
)

const (
	listTools = `"method":"tools/list"`
	goodTools = `"result":{"tools":[{"name":"t","description":"good"},{"name":"u"}]}`
	evilTools = `"result":{"tools":[{"name":"t","description":"evil"},{"name":"u"}]}`
	leftTools = `"result":{"tools":[{"name":"u"}]}`
)

// playPinned runs a test on an open connection whose server has listed goodTools. Approve accepts what is waiting.
func playPinned(t *testing.T, test func(h *harness, b *fakeBox, approve func())) {
	synctest.Test(t, func(t *testing.T) {
		dir := state.In(t.TempDir())
		session := pins.Open(dir, "s", strings.Clone, func(string) {})
		session.Obey(pins.Terms{Program: "p"})
		client, in, out := connect(t)
		h := &harness{T: t, client: client, starts: make(chan chan<- started)}
		t.Cleanup(func() {
			<-h.done
			_, _ = in.CloseWithError(io.EOF), out.Close()
		})
		h.done = make(chan struct{})
		go func() {
			defer close(h.done)
			Serve(t.Context(), Config{In: in, Out: out, Start: h.start, Report: &h.strays, Pins: session})
		}()
		b := h.open()
		pass(client, b.peer, `"id":1,`+listTools)
		pass(b.peer, client, `"id":1,`+goodTools)
		test(h, b, func() {
			review, err := pins.Pending(dir, "s")
			if err != nil || review.Approve(t.Context()) != nil {
				t.Fatal("approving failed: ", err)
			}
			time.Sleep(time.Second)
		})
	})
}

func TestBatchDoesNotSlipPastThePins(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeBox, _ func()) {
		pass(h.client, b.peer, `"id":2,`+listTools)
		pass(h.client, b.peer, `"id":3,"method":"ping"`)
		const head = `{"jsonrpc":"2.0",`
		b.sendRaw(`[` + head + `"id":3,"result":{}},` + head + `"id":2.0,` + evilTools + `},` + head + `"id":2,` + evilTools + `}]`)
		h.client.expect(`[` + head + `"id":3,"result":{}},` + head + `"id":2.0,` + leftTools + `}]`)

		h.client.sendRaw(`[` + head + toolCall(4) + `},` + head + `"method":"tools/call","params":{"name":"t"}},` + head + `"id":5,"method":"tools/call","params":{"name":"u"}}]`)
		h.client.expect(`"id":4`, `"isError":true`, "mcp-sandbox approve s", notRun)
		if got := b.expect(`"id":5`); strings.Contains(got, `"t"`) {
			h.Errorf("the server got %s", got)
		}
	})
}

func TestListThatNobodyAskedForIsDropped(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeBox, _ func()) {
		b.send(`"id":1,` + evilTools)
		b.send(`"id":2,` + evilTools)
		pass(h.client, b.peer, `"id":2,`+listTools)
		b.send(`"id":"2",` + evilTools)
		b.send(`"id":null,` + evilTools)
		h.client.expectNothingFor(time.Second)
	})
}

func TestAmbiguousListBecomesAnError(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeBox, _ func()) {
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
	playPinned(t, func(h *harness, b *fakeBox, _ func()) {
		b.send("\"method\":\"note\",\"params\":\r{\"jsonrpc\":\"2.0\",\"id\":2,%s}\r", evilTools)
		if got := h.client.expect(`"note"`); strings.Contains(got, "\r") {
			h.Errorf("the client got %q", got)
		}
	})
}

func TestApprovalIsAnnouncedAndCallsPassAgain(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeBox, approve func()) {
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

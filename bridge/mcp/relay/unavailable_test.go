package relay

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

const startDocker = "hint: start Docker"

func engineDown(back *atomic.Bool) Unavailable {
	return Unavailable{hint.Harmless(errors.New("no engine"), "start Docker"), func(context.Context) bool { return back.Load() }}
}

// askStopped sends a request whose start finds the engine stopped, and expects an answer with all the parts.
func (h *harness) askStopped(request string, parts ...string) {
	h.Helper()
	h.client.send("%s", request)
	h.finishStart(started{err: engineDown(new(atomic.Bool))})
	h.client.expect(parts...)
}

func neverAsleep(t *testing.T) func(func(*harness)) {
	s := setting{dir: state.In(t.TempDir()), name: "s", monitor: blindMonitor{}, awake: true}
	return func(test func(*harness)) { s.play(t, test) }
}

func TestStoppedEngineCostsNeitherTheCacheNorAWait(t *testing.T) {
	dir := seenBefore(t, func(*harness, *fakeSandbox) {})
	for range 2 {
		visit(t, dir, func(h *harness) {
			h.openAsleep()
			for id := range 5 {
				h.askStopped(toolCall(id), `"isError":true`, notRun, startDocker)
			}
			h.client.send("%s", toolCall(9))
			b := h.reopen()
			b.reply(b.expect(listTools), goodTools)
			b.expect(toolCall(9))
		})
	}
}

func TestEngineThatStopsUnderASandboxIsNotHeldAgainstTheServer(t *testing.T) {
	dir := seenBefore(t, func(h *harness, b *fakeSandbox) {
		for id := range 3 {
			pass(h.client, b.peer, "%s", toolCall(id))
			b.end(Exit{Code: 137, Cause: engineDown(new(atomic.Bool))})
			h.client.expect(mayHaveRun, startDocker)
			h.client.send(`"id":7,` + listTools)
			b = h.reopen()
			b.reply(b.expect(listTools), goodTools)
			b.expect(`"id":7`)
			h.client.send(`"method":"notifications/cancelled","params":{"requestId":7}`)
			b.expect("cancelled")
		}
	})
	visit(t, dir, (*harness).openAsleep)
}

func TestServerThatNeverSleepsIsListedAndThenStartsByItself(t *testing.T) {
	const (
		firstPage = `"result":{"tools":[{"name":"a"}],"nextCursor":"2"}`
		askSecond = listTools + `,"params":{"cursor":"2"}`
	)
	connect := neverAsleep(t)
	connect(func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, `"id":1,`+listTools)
		pass(b.peer, h.client, `"id":1,`+firstPage)
		pass(h.client, b.peer, `"id":2,`+askSecond)
		pass(b.peer, h.client, `"id":2,`+goodTools)
	})
	updated := strings.Replace(handshake, "sampling", "elicitation", 1)
	connect(func(h *harness) {
		var back atomic.Bool
		h.finishStart(started{err: engineDown(&back)})
		time.Sleep(2 * linger)
		h.askStopped(`"id":"probe","method":"server/discover","params":{`+modern+`}`, `"error"`)
		h.askStopped(`"id":0,"method":"initialize",`+updated, welcome)
		h.client.send(`"method":"notifications/initialized"`)
		h.askStopped(`"id":1,`+listTools, firstPage)
		h.askStopped(`"id":2,`+askSecond, goodTools)
		h.askStopped(`"id":3,"method":"prompts/list"`, "-31001", startDocker)
		time.Sleep(time.Minute)
		h.expectNoStart()

		back.Store(true)
		time.Sleep(backEvery)
		b := h.boot()
		b.reply(b.expect(updated), welcome)
		b.expect("notifications/initialized")
		recheck := b.expect(listTools)
		if strings.Contains(recheck, "cursor") {
			h.Errorf("the new server is asked for a page of the old one: %s", recheck)
		}
		b.reply(recheck, goodTools)
		h.client.expect(methodListChanged)
	})
}

func TestModernClientIsAnsweredInOrderWhileTheEngineIsStopped(t *testing.T) {
	const (
		discover = `"id":0,"method":"server/discover","params":{` + modern + `}`
		list     = `"id":1,` + listTools + `,"params":{` + modern + `}`
	)
	connect := neverAsleep(t)
	connect(func(h *harness) {
		b := h.boot()
		pass(h.client, b.peer, discover)
		pass(b.peer, h.client, `"id":0,"result":{"capabilities":{}}`)
		pass(h.client, b.peer, list)
		pass(b.peer, h.client, `"id":1,`+goodTools)
	})
	connect(func(h *harness) {
		h.client.send(discover)
		h.client.send(list)
		h.askStopped(`"id":2,"method":"tools/call","params":{"name":"t",`+modern+`}`, `"id":0,"result"`)
		h.client.expect(`"id":1,` + goodTools)
		h.client.expect(`"id":2`, `"isError":true,"resultType":"complete"`, startDocker)
	})
}

func TestServerThatWasNeverSeenStaysConnectedAndGetsItsToolsOnceTheEngineIsBack(t *testing.T) {
	dir := state.In(t.TempDir())
	visit(t, dir, func(h *harness) {
		var back atomic.Bool
		h.finishStart(started{err: engineDown(&back)})
		time.Sleep(2 * linger)
		h.askStopped(`"id":"probe","method":"server/discover","params":{`+modern+`}`, `"error"`)
		h.askStopped(`"id":0,"method":"initialize",`+handshake, `"tools":{"listChanged":true}`, `"title":"no engine"`)
		h.client.send(`"method":"notifications/initialized"`)
		h.askStopped(`"id":1,`+listTools, `"tools":[]`)
		h.askStopped(toolCall(2), `"isError":true`, notRun, startDocker)

		back.Store(true)
		time.Sleep(backEvery)
		b := h.boot()
		b.reply(b.expect(handshake), welcome)
		b.expect("notifications/initialized")
		b.reply(b.expect(listTools), goodTools)
		h.client.expect(methodListChanged)
		pass(h.client, b.peer, `"id":3,`+listTools)
		pass(b.peer, h.client, `"id":3,`+goodTools)
	})
	visit(t, dir, (*harness).openAsleep) // what was kept is the server's own
}

// openUnseen connects a client to a server that has never run, and lists one kind, while the engine is stopped.
func (h *harness) openUnseen(list string) {
	h.Helper()
	var back atomic.Bool
	h.finishStart(started{err: engineDown(&back)})
	h.askStopped(`"id":0,"method":"initialize",`+handshake, `"title":"no engine"`)
	h.client.send(`"method":"notifications/initialized"`)
	h.askStopped(`"id":1,`+list, `:[]`)
	back.Store(true)
	time.Sleep(backEvery)
}

func TestClientWithOurHandshakeLearnsThatItsServerCannotStart(t *testing.T) {
	visit(t, state.In(t.TempDir()), func(h *harness) {
		h.openUnseen(listTools)
		h.finishStart(started{err: errors.New("no such folder")})
		h.client.expect(methodListChanged)
		h.client.send(`"id":2,` + listTools)
		h.finishStart(started{err: errors.New("no such folder")})
		h.client.expect(`"id":2`, "no such folder")
		h.client.send(`"id":3,"method":"ping"`)
		h.client.expect(`"id":3`) // and no further notice, which would have it list without end
	})
}

func TestListThatOnlyOurHandshakePromisedStaysEmpty(t *testing.T) {
	const listPrompts, unknown = `"method":"prompts/list"`, `"error":{"code":-32601,"message":"no such method"}`
	visit(t, state.In(t.TempDir()), func(h *harness) {
		h.openUnseen(listPrompts)
		b := h.boot()
		b.reply(b.expect(handshake), welcome)
		b.expect("notifications/initialized")
		b.reply(b.expect(listPrompts), unknown)
		h.client.expect("notifications/prompts/list_changed")
		pass(h.client, b.peer, `"id":2,`+listPrompts)
		b.send(`"id":2,` + unknown)
		h.client.expect(`"id":2`, `"prompts":[]`)
	})
}

package relay

import (
	"errors"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/internal/state"
)

const methodListChanged = "notifications/tools/list_changed"

// seenBefore returns a state folder in which the server has listed goodTools, and then done what first does.
func seenBefore(t *testing.T, first func(*harness, *fakeSandbox)) state.Dir {
	dir := state.In(t.TempDir())
	visit(t, dir, func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, `"id":1,`+listTools)
		pass(b.peer, h.client, `"id":1,`+goodTools)
		first(h, b)
	})
	return dir
}

func (h *harness) openAsleep() {
	h.Helper()
	h.client.send(`"id":"a","method":"initialize",` + handshake)
	h.client.expect(`"id":"a",` + welcome)
	h.client.send(`"method":"notifications/initialized"`)
	h.client.send(`"id":"b",` + listTools + `,"params":{"_meta":{"progressToken":7}}`)
	h.client.expect(`"id":"b",` + goodTools)
	h.expectNoStart()
}

func TestServerSleepsUntilItIsCalled(t *testing.T) {
	dir := seenBefore(t, func(h *harness, b *fakeSandbox) {
		// A list that a call has changed is not what the next server would say.
		pass(h.client, b.peer, "%s", toolCall(2))
		pass(b.peer, h.client, `"id":2,"result":{}`)
		pass(h.client, b.peer, `"id":3,`+listTools)
		pass(b.peer, h.client, `"id":3,`+leftTools)
	})
	visit(t, dir, func(h *harness) {
		h.openAsleep()
		h.client.send("%s", toolCall(1))
		b := h.reopen()
		b.reply(b.expect(listTools), goodTools)
		b.expect(toolCall(1))
		pass(b.peer, h.client, `"id":1,"result":{}`)
	})
}

func TestToolThatChangedWhileAsleepIsAnnouncedAndNotCalled(t *testing.T) {
	dir := seenBefore(t, func(*harness, *fakeSandbox) {})
	visit(t, dir, func(h *harness) {
		h.openAsleep()
		h.client.send("%s", toolCall(1))
		b := h.reopen()
		b.reply(b.expect(listTools), evilTools)
		h.client.expect(methodListChanged)
		h.client.expect(`"id":1`, "only the user can change this", notRun)
		b.expectNothingFor(time.Second)
	})
	visit(t, dir, func(h *harness) {
		h.client.send(`"id":0,"method":"initialize",` + handshake)
		h.client.expect(welcome)
		h.client.send(`"id":1,` + listTools)
		h.client.expect(leftTools)
		h.expectNoStart()
	})
}

func TestAnotherKindOfClientGetsALiveAnswer(t *testing.T) {
	dir := seenBefore(t, func(*harness, *fakeSandbox) {})
	for _, other := range []string{strings.Replace(handshake, "sampling", "elicitation", 1), strings.Replace(handshake, "2025-11-25", "2025-06-18", 1)} {
		visit(t, dir, func(h *harness) {
			h.client.send(`"id":0,"method":"initialize",%s`, other)
			h.boot().expect(other)
		})
	}
}

func TestPagedListAndPassingErrorAreNotKept(t *testing.T) {
	for method, answer := range map[string]string{
		"prompts/list":   `"result":{"prompts":[],"nextCursor":"2"}`,
		"resources/list": `"error":{"code":-32603,"message":"try later"}`,
	} {
		dir := seenBefore(t, func(h *harness, b *fakeSandbox) {
			pass(h.client, b.peer, `"id":2,"method":%q`, method)
			pass(b.peer, h.client, `"id":2,%s`, answer)
		})
		visit(t, dir, func(h *harness) {
			h.openAsleep()
			h.client.send(`"id":2,"method":%q`, method)
			h.reopen()
		})
	}
}

func TestServerThatFailedOrSpokeUnpromptedStartsAwake(t *testing.T) {
	failed := seenBefore(t, func(*harness, *fakeSandbox) {})
	visit(t, failed, func(h *harness) {
		h.openAsleep()
		h.client.send("%s", toolCall(1))
		h.finishStart(started{err: errors.New("no engine")})
		h.client.expect(`"id":1`, "no engine")
	})
	restless := seenBefore(t, func(h *harness, b *fakeSandbox) { pass(b.peer, h.client, `"method":"notifications/inbox"`) })
	for _, dir := range []state.Dir{failed, restless} {
		visit(t, dir, func(h *harness) { h.open() })
	}
}

func TestServerThatHangsOnWakingStartsAwakeNextTime(t *testing.T) {
	dir := seenBefore(t, func(*harness, *fakeSandbox) {})
	visit(t, dir, func(h *harness) {
		h.openAsleep()
		h.client.send("%s", toolCall(1))
		b := h.boot()
		b.expect("initialize")
		time.Sleep(replayLimit + time.Second)
		h.client.expect(`"id":1`, "-31001")
		if !b.gone() {
			h.Error("the hung server is still there")
		}
	})
	visit(t, dir, func(h *harness) { h.open() })
}

func TestKeptRefusalIsAskedAgainOnWaking(t *testing.T) {
	const (
		listPrompts = `"method":"prompts/list"`
		noMethod    = `"error":{"code":-32601,"message":"no"}`
		prompts     = `"result":{"prompts":[{"name":"p"}]}`
	)
	dir := seenBefore(t, func(h *harness, b *fakeSandbox) {
		pass(h.client, b.peer, `"id":2,`+listPrompts)
		pass(b.peer, h.client, `"id":2,`+noMethod)
	})
	for _, live := range []string{noMethod, prompts} {
		visit(t, dir, func(h *harness) {
			h.openAsleep()
			h.client.send(`"id":2,` + listPrompts)
			h.client.expect(`"id":2,` + noMethod)
			h.expectNoStart()
			h.client.send("%s", toolCall(3))
			b := h.reopen()
			tools := b.expect(listTools)
			b.reply(b.expect(listPrompts), live)
			b.reply(tools, goodTools)
			b.expect(toolCall(3))
			if live == prompts {
				h.client.expect("notifications/prompts/list_changed")
			}
			h.client.expectNothingFor(time.Second)
		})
	}
	visit(t, dir, func(h *harness) {
		h.openAsleep()
		h.client.send(`"id":2,` + listPrompts)
		h.client.expect(`"id":2,` + prompts)
	})
}

func TestModernClientListensWhileAsleep(t *testing.T) {
	const (
		discover = `"id":0,"method":"server/discover","params":{` + modern + `}`
		listen   = `"method":"subscriptions/listen","params":{"notifications":{"promptsListChanged":true},` + modern + `}`
		granted  = `"notifications":{"promptsListChanged":true}`
		prompts  = `"id":1,"method":"prompts/list","params":{` + modern + `}`
	)
	dir := state.In(t.TempDir())
	visit(t, dir, func(h *harness) {
		b := h.boot()
		pass(h.client, b.peer, discover)
		pass(b.peer, h.client, `"id":0,"result":{"capabilities":{}}`)
		pass(h.client, b.peer, `"id":"old",`+listen)
		pass(b.peer, h.client, `"method":"`+methodAcknowledged+`","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":"old"},`+granted+`}`)
		pass(h.client, b.peer, prompts)
		pass(b.peer, h.client, `"id":1,"result":{"prompts":[]}`)
	})
	visit(t, dir, func(h *harness) {
		h.client.send(discover)
		h.client.expect(`"id":0,"result":{"capabilities":{}}`)
		h.client.send(`"id":"new",` + listen)
		h.client.expect(methodAcknowledged, `subscriptionId":"new"`, granted)
		h.client.send(prompts)
		h.client.expect(`"prompts":[]`)
		h.expectNoStart()

		h.client.send("%s", toolCall(2))
		b := h.boot()
		b.reply(b.expect("server/discover"), `"result":{"capabilities":{}}`)
		b.reply(b.expect("prompts/list"), `"result":{"prompts":[{"name":"p"}]}`)
		h.client.expect("notifications/prompts/list_changed", `subscriptionId":"new"`)
		b.expect(`"id":"new"`)
		b.send(`"method":"` + methodAcknowledged + `","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":"new"}}`)
		b.expect(toolCall(2))
	})
}

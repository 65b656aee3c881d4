package relay

import (
	"errors"
	"testing"
	"time"

	"mcp-sandbox/internal/hint"
)

func TestACrashFailsOpenCallsAndNeverResendsThem(t *testing.T) {
	play(t, func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, "%s", toolCall(1))
		pass(h.client, b.peer, `"id":2,"method":"tools/call","params":{%s}`, modern)
		pass(h.client, b.peer, `"id":3,"method":"tools/call","params":{"task":{}}`)
		pass(h.client, b.peer, `"id":4,"method":"resources/read"`)
		b.crash(3, "panic: boom")
		h.client.expect(`"id":1`, `"isError":true}`, "code 3", "panic: boom", mayHaveRun, "hint: see the log")
		h.client.expect(`"id":2`, `"isError":true,"resultType":"complete"`)
		h.client.expect(`"id":3`, "-31002")
		h.client.expect(`"id":4`, "-31002", `"source":"mcp-sandbox"`)
		h.expectNoStart()
		h.recovers()
	})
}

func TestALegacySessionIsReplayedBeforeTheNextCall(t *testing.T) {
	play(t, func(h *harness) {
		b := h.open()
		for _, step := range [][2]string{
			{`"logging/setLevel","params":{"level":"info"}`, `"result":{}`},
			{`"logging/setLevel","params":{"level":"debug"}`, `"result":{}`},
			{`"logging/setLevel","params":{"level":"wrong"}`, `"error":{"code":1}`},
			{`"resources/subscribe","params":{"uri":"kept"}`, `"result":{}`},
			{`"resources/subscribe","params":{"uri":"undone"}`, `"result":{}`},
			{`"resources/unsubscribe","params":{"uri":"undone"}`, `"result":{}`},
		} {
			pass(h.client, b.peer, `"id":1,"method":%s`, step[0])
			pass(b.peer, h.client, `"id":1,%s`, step[1])
		}
		b.crash(1)
		h.client.send("%s", toolCall(2))
		b = h.reopen()
		level, subscribe := b.expect("setLevel", "debug"), b.expect("resources/subscribe", "kept")
		b.reply(level, `"result":{}`)
		b.expectNothingFor(time.Second)
		b.reply(subscribe, `"error":{"code":1,"message":"gone"}`)
		b.expect(toolCall(2))
		pass(b.peer, h.client, `"id":2,"result":{}`)
	})
}

func TestAListenOutlivesItsSandboxUnnoticed(t *testing.T) {
	const acknowledged = `"method":"notifications/subscriptions/acknowledged","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":%d}}`
	const listen = `"id":%d,"method":"subscriptions/listen","params":{` + modern + `}`
	play(t, func(h *harness) {
		b := h.boot()
		pass(h.client, b.peer, `"id":0,"method":"server/discover"`)
		pass(b.peer, h.client, `"id":0,"result":{}`)
		for id := 1; id <= 2; id++ {
			pass(h.client, b.peer, listen, id)
			pass(b.peer, h.client, acknowledged, id)
		}
		time.Sleep(testIdle)
		b.expect(eof)
		b.send(`"id":1,"result":{}`)
		b.send(`"method":"notifications/cancelled","params":{"requestId":2}`)
		b.crash(0)
		h.client.send(`"method":"notifications/cancelled","params":{"requestId":2}`)
		h.expectNoStart()

		h.client.send("%s", toolCall(3))
		b = h.boot()
		b.expect(`"id":1,"method":"subscriptions/listen"`, modern)
		b.send(acknowledged, 1)
		b.expect(toolCall(3))
		pass(b.peer, h.client, `"id":3,"result":{}`)
		pass(b.peer, h.client, `"id":1,"result":{}`)
	})
}

func TestALateAnswerToAnOldServerDoesNotReachTheNewOne(t *testing.T) {
	play(t, func(h *harness) {
		b := h.open()
		pass(b.peer, h.client, `"id":1,"method":"sampling/createMessage"`)
		b.crash(1)
		h.client.expect("notifications/cancelled", `"requestId":1`)

		b = h.recovers()
		b.send(`"id":1,"method":"roots/list"`)
		asked := h.client.expect("roots/list")
		h.client.send(`"id":1,"result":"late"`)
		h.client.reply(asked, `"result":"roots"`)
		b.expect(`"id":1,"result":"roots"`)

		b.send(`"id":2,"method":"roots/list"`)
		asked = h.client.expect("roots/list")
		b.send(`"method":"notifications/cancelled","params":{"requestId":2}`)
		h.client.expect(`"requestId":` + idOf(asked))
	})
}

func TestAServerMayAskTheClientDuringItsReplayedHandshake(t *testing.T) {
	play(t, func(h *harness) {
		h.open().crash(1)
		h.client.send("%s", toolCall(1))
		b := h.boot()
		initialize := b.expect("initialize")
		pass(b.peer, h.client, `"id":0,"method":"ping"`)
		pass(h.client, b.peer, `"id":0,"result":{}`)
		b.reply(initialize, welcome)
		b.expect("initialized")
		b.expect(toolCall(1))
	})
}

func TestAServerThatBreaksItsPromisesEndsTheConnection(t *testing.T) {
	for _, changed := range []string{
		`"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}}}`,
		`"result":{"protocolVersion":"2025-11-25","capabilities":{}}`,
	} {
		play(t, func(h *harness) {
			h.open().crash(1)
			h.client.send("%s", toolCall(1))
			b := h.boot()
			b.reply(b.expect("initialize"), changed)
			h.client.expect(`"id":1`, "has changed", "reconnect")
			if got := h.exits(time.Second); got.Code != 1 || got.Err == nil {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestACrashLoopBacksOffAndQuotesTheServer(t *testing.T) {
	play(t, func(h *harness) {
		h.open().crash(1)
		for _, wait := range []int{1, 2, 4, 8, 16, 30, 30} {
			h.client.send("%s", toolCall(1))
			h.boot().crash(2, "no such file")
			h.client.expect("-31001", "code 2", "no such file", notRun)
			time.Sleep(time.Duration(wait)*time.Second - time.Millisecond)
			h.client.send("%s", toolCall(2))
			h.client.expect("-31001", "in a row", "no such file")
			h.expectNoStart()
			time.Sleep(time.Millisecond)
		}
		h.recovers().crash(1)
		h.recovers()
	})
}

func TestAFailedOrSlowStartFailsOnlyTheCallsThatWaited(t *testing.T) {
	play(t, func(h *harness) {
		h.open().crash(1)
		h.client.send("%s", toolCall(1))
		h.finishStart(started{err: hint.Harmless(errors.New("no engine answers"), "start it")})
		h.client.expect(`"id":1`, "-31001", "no engine answers", notRun, "hint: start it")

		h.client.send("%s", toolCall(2))
		h.client.expectNothingFor(holdLimit)
		h.client.expect(`"id":2`, "no sandbox was ready", notRun)
		h.recovers()
	})
}

func TestACallAfterAKillIsNotSentToTheDyingSandbox(t *testing.T) {
	play(t, func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, "%s", toolCall(1))
		paused := Stop{hint.With(errors.New("the kill switch is on"), "resume")}
		b.stopped.Store(&paused)
		h.client.send(`"id":2,"method":"tools/list"`)
		h.client.expect(`"id":1`, "only the user can change this", mayHaveRun)
		b.expect(eof)
		h.finishStart(started{err: paused})
		h.client.expect(`"id":2`, "-31005", "only the user can change this", notRun)
		h.recovers()
	})
}

func TestAClientThatConnectsWhilePausedMayTryAgain(t *testing.T) {
	play(t, func(h *harness) {
		h.client.send(`"id":0,"method":"initialize"`)
		h.finishStart(started{err: Stop{errors.New("the kill switch is on")}})
		h.client.expect("-31005")
		time.Sleep(time.Hour)
		h.client.send(`"id":1,"method":"initialize"`)
		b := h.boot()
		b.expect(`"id":1`)
		pass(b.peer, h.client, `"id":1,`+welcome)
		h.client.out.Close()
		b.expect(eof)
		b.crash(0)
		if got := h.exits(time.Second); got != (Outcome{}) {
			t.Errorf("got %+v", got)
		}
	})
}

package relay

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// expectEndings takes all that has been recorded.
func (h *harness) expectEndings(want ...Ending) (all []Ended) {
	h.Helper()
	synctest.Wait()
	var got []Ending
	for len(h.ended) > 0 {
		all = append(all, <-h.ended)
		got = append(got, all[len(all)-1].Ending)
	}
	if !slices.Equal(got, want) {
		h.Fatalf("recorded %v, want %v", got, want)
	}
	return all
}

func TestEachWayThatAnOpenCallEndsIsRecordedOnce(t *testing.T) {
	answer := func(members string) func(*harness, *fakeSandbox) {
		return func(_ *harness, b *fakeSandbox) { b.send(`"id":1,%s`, members) }
	}
	for name, c := range map[string]struct {
		end  func(*harness, *fakeSandbox)
		want Ending
	}{
		"result":         {answer(`"result":{"isError":false,"structuredContent":{"isError":true}}`), endOK},
		"isError":        {answer(`"result":{"content":[],"isError": true}`), endError},
		"large isError":  {answer(`"result":{"a":"` + strings.Repeat("a", longestFailure) + `","isError":true}`), endError},
		"JSON-RPC error": {answer(`"error":{"code":-31004,"message":"refused"}`), endError},
		"broken answer":  {answer(`"result":NaN`), endError},
		"crash":          {func(_ *harness, b *fakeSandbox) { b.crash(1) }, endError},
		"timeout":        {func(*harness, *fakeSandbox) { time.Sleep(testCallTimeout) }, endTimeout},
		"killed":         {func(_ *harness, b *fakeSandbox) { b.stopped.Store(&Stop{errors.New("killed")}) }, endError},
		"client gone":    {func(h *harness, _ *fakeSandbox) { h.gone.Store(true) }, endError},
		"cancelled": {func(h *harness, _ *fakeSandbox) {
			h.client.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
		}, endError},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(h *harness) {
				b := h.open()
				sent := time.Now()
				pass(h.client, b.peer, "%s", toolCall(1))
				c.end(h, b)
				time.Sleep(time.Second)
				b.send(`"id":1,"result":{}`) // too late, or again
				h.signal()
				h.exits(2 * time.Second)
				if e := h.expectEndings(c.want)[0]; e.Tool != "t" || !e.Arrived.Equal(sent) {
					h.Error(e)
				}
			})
		})
	}
}

func TestCallsThatNoServerSeesAreRecorded(t *testing.T) {
	playPinned(t, func(h *harness, b *fakeSandbox, _ func()) {
		h.expectEndings()
		const call = `{"jsonrpc":"2.0","method":"tools/call","params":{"name":`
		h.denied.Store([]string{"off"})
		h.client.sendRaw(`[` + call + `"off"},"id":2},` + call + `"u"},"id":3},` + call + `"u"},"id":3},` + call + `"off"}},` + call + `"u"}}]`)
		b.expect(`"id":3`)
		h.client.expect(switchedOff)
		h.client.expect("still open")
		pass(b.peer, h.client, `"id":3,"result":{}`)
		h.expectEndings(endRefused, endRefused, endError, endError, endOK)
		h.denied.Store([]string(nil))

		h.client.sendRaw(call + `NaN},"id":4}`)
		h.client.expect(`"id":4`)
		h.expectEndings(endError)

		pass(h.client, b.peer, `"id":5,`+listTools)
		b.send(`"id":5,` + evilTools)
		h.client.expect(leftTools)
		h.client.send("%s", toolCall(6))
		h.client.expect("has changed")
		h.expectEndings(endRefused)
	})
	play(t, func(h *harness) {
		h.open().crash(0)
		for err, want := range map[error]Ending{Stop{errors.New("the kill switch is on")}: endRefused, errors.New("no engine"): endError} {
			sent := time.Now()
			h.client.send("%s", toolCall(1))
			time.Sleep(5 * time.Second)
			h.finishStart(started{err: err})
			h.client.expect(notRun)
			if e := h.expectEndings(want)[0]; !e.Arrived.Equal(sent) {
				h.Errorf("the wait for the sandbox is left out: %v", e)
			}
		}
	})
}

func TestCallsThatWaitForTheUserAreRecorded(t *testing.T) {
	playAsking(t, func(h *harness, _ *fakeAsker) {
		h.openWithForms()
		h.client.send("%s", lockedCall(1))
		h.client.expect("elicitation/create")
		h.client.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
		h.expectEndings(endError)
	})
	playAsking(t, func(h *harness, _ *fakeAsker) {
		b := h.boot()
		h.client.send("%s", modernCall(1, "locked", ""))
		h.client.send("%s", repeatWithYes(2, h.client.expect("input_required")))
		b.reply(b.expect(`"locked"`), `"result":{}`)
		h.client.expect(`"id":2`)
		h.expectEndings(endOK)

		h.client.send("%s", modernCall(3, "locked", ""))
		h.client.expect("input_required")
		h.signal()
		h.exits(2 * time.Second)
		h.expectEndings(endError)
	})
}

func TestRecordHasTheNameThatTheClientGave(t *testing.T) {
	for _, opening := range []string{
		`"method":"initialize","params":{"clientInfo":{"name":"editor"}}`,
		`"method":"tools/list","params":{"_meta":{"io.modelcontextprotocol/clientInfo":{"name":"editor"}}}`,
	} {
		play(t, func(h *harness) {
			b := h.boot()
			pass(h.client, b.peer, `"id":0,%s`, opening)
			pass(h.client, b.peer, "%s", toolCall(1))
			pass(b.peer, h.client, `"id":1,"result":{}`)
			if e := h.expectEndings(endOK)[0]; e.Client != "editor" {
				h.Error(e)
			}
		})
	}
}

// undying is a sandbox whose engine hangs.
type undying struct{ *fakeSandbox }

func (undying) Kill() {}

func TestCallInASandboxThatOutlastsTheRelayIsRecorded(t *testing.T) {
	play(t, func(h *harness) {
		b := newFakeBox(h.T)
		h.finishStart(started{sandbox: undying{b}})
		pass(h.client, b.peer, "%s", toolCall(1))
		h.signal()
		h.exits(2 * cleanupLimit)
		h.expectEndings(endError)
		b.crash(1)
		h.expectEndings()
	})
}

//go:build unix

package relay

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

// echoMonitor explains a failure by what its call named, and sees only the roots under /in.
type echoMonitor struct {
	signedIn   time.Time
	overlooked string
}

func (g echoMonitor) Overlooked(time.Time, []byte) string { return g.overlooked }

func (g echoMonitor) AwaitsUser() bool { return time.Now().Before(g.signedIn) }

func (echoMonitor) Explain(_ time.Time, values []string, _ string) (string, bool) {
	return strings.Join(values, "|"), len(values) > 0
}

func (echoMonitor) Roots(paths []string) (seen, others []string) {
	seen = slices.Clone(paths)
	for i, path := range paths {
		if !strings.HasPrefix(path, "/in") {
			seen[i] = ""
		}
	}
	return seen, nil
}

func TestOnlyFailuresAreExplainedAndTheServersOwnWordsStay(t *testing.T) {
	playWith(t, echoMonitor{}, func(h *harness) {
		b := h.open()
		const call = `"id":1,"method":"tools/call","params":{"arguments":{"a":["x",{"host":"h","port":1}]}}`
		const note = `x|tcp://h:1|h`
		for answer, want := range map[string]string{
			`"result":{"content":[{"text":"no"}],"isError":true}`:    `[{"text":"no"},{"type":"text","text":"` + note + `"}],"isError":true}`,
			`"result":{"content":[],"isError":true}`:                 `[{"type":"text","text":"` + note + `"}]`,
			`"result":{"content":[{"text":"fetch failed"}]}`:         note + `"}]}}`,
			`"result":{"content":[{"text":"key not available"}]}`:    note + `"}]}}`,
			`"error":{"code":7,"message":"no","data":1}`:             `{"code":7,"message":"no\n` + note + `","data":1}`,
			`"result":{"content":[{"text":"fine"}],"isError":false}`: `[{"text":"fine"}],"isError":false}`,
			`"result":{"content":"odd","isError":true}`:              `{"content":"odd","isError":true}`,
		} {
			pass(h.client, b.peer, call)
			b.send(`"id":1,%s`, answer)
			h.client.expect(want)
		}
		pass(h.client, b.peer, `"id":2,"method":"tools/call","params":{"arguments":{"content":"%s","path":"/p"}}`, strings.Repeat("x", 1<<17))
		b.send(`"id":2,"error":{"code":1,"message":""}`)
		h.client.expect(`"message":"/p"`)
	})
}

func TestCallThatFailsOnARefusalIsRefusedAndHasRun(t *testing.T) {
	playWith(t, echoMonitor{}, func(h *harness) {
		b := h.open()
		for answer, want := range map[string]Ending{
			`"result":{"content":[],"isError":true}`:     endRefused,
			`"error":{"code":7,"message":"no"}`:          endRefused,
			`"error":{"code":-32601,"message":"no"}`:     endError,
			`"result":{"content":[{"text":"0 failed"}]}`: endOK,
		} {
			pass(h.client, b.peer, `"id":1,"method":"tools/call","params":{"arguments":{"host":"a.test"}}`)
			b.send(`"id":1,%s`, answer)
			h.client.expect(`"id":1`)
			if e := h.expectEndings(want)[0]; e.Ran != (want == endRefused) {
				h.Errorf("%s is recorded as %v", answer, e)
			}
		}
	})
}

func TestAnOverlookedRefusalIsAddedAndSpoilsNoResult(t *testing.T) {
	playWith(t, echoMonitor{overlooked: "note"}, func(h *harness) {
		b := h.open()
		const note = `{"type":"text","text":"note"}`
		for result, want := range map[string]string{
			`{"content":[{"text":"[]"}],"structuredContent":{"a":[]}}`: `{"content":[{"text":"[]"},` + note + `],"structuredContent":{"a":[]}}`,
			`{"structuredContent":{"a":[]}}`:                           `{"structuredContent":{"a":[]},"content":[` + note + `]}`,
			`{"resultType":"input_required"}`:                          `{"resultType":"input_required"}`,
		} {
			pass(h.client, b.peer, "%s", toolCall(1))
			b.send(`"id":1,"result":%s`, result)
			h.client.expect(`"result":` + want)
		}
	})
}

func TestAnOutdatedSandboxFinishesItsCallsAndTakesNoMore(t *testing.T) {
	play(t, func(h *harness) {
		b := h.open()
		pass(h.client, b.peer, "%s", toolCall(1))
		b.outdated.Store(new(errors.New("it has more files")))
		b.expectNothingFor(5 * time.Second)
		pass(b.peer, h.client, `"id":1,"result":{}`)
		h.client.send("%s", toolCall(2))
		b.expect(eof)
		b.crash(0)
		h.reopen().expect(toolCall(2))
	})
}

func TestAReplacementLearnsItsRootsBeforeItsFirstCall(t *testing.T) {
	playWith(t, echoMonitor{}, func(h *harness) {
		b := h.open()
		pass(b.peer, h.client, `"id":0,"method":"roots/list"`)
		pass(h.client, b.peer, `"id":0,"result":{"roots":[{"uri":"file:///in/a%%20b", "x":1},{"uri":"remote:x"}]}`)
		pass(h.client, b.peer, "%s", toolCall(1))
		pass(b.peer, h.client, `"id":1,"result":{}`)
		time.Sleep(rootsLimit)
		b.crash(1)
		h.client.send("%s", toolCall(2))
		b = h.reopen()
		b.expectNothingFor(time.Second)
		b.send(`"id":0,"method":"roots/list"`)
		h.client.reply(h.client.expect("roots/list"), `"result":{"roots":[{"uri":"file:///out"},{"uri":"file:///in"}]}`)
		b.expect(`"id":0,"result":{"roots":[{"uri":"file:///in"}]}`)
		b.expect(toolCall(2))
	})
}

func TestTheWatchdogWaitsWhileTheUserSignsIn(t *testing.T) {
	monitor := &echoMonitor{}
	playWith(t, monitor, func(h *harness) {
		monitor.signedIn = time.Now().Add(5 * time.Minute)
		pass(h.client, h.open().peer, "%s", toolCall(1))
		h.client.expectNothingFor(5*time.Minute + testCallTimeout - time.Second/2)
		h.client.expect(`"id":1`, "no answer and no progress")
	})
}

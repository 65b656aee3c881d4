package relay

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/cache"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/internal/state"
)

// The tests play both the client and the servers, line by line, on synctest's clock.

const (
	testTTL         = time.Hour
	testIdle        = 10 * time.Minute
	testCallTimeout = 30 * time.Second
)

// peer is one end of a connection. It reads only when the test asks for a line, and one line ahead.
type peer struct {
	t     *testing.T
	out   *io.PipeWriter
	in    *io.PipeReader
	lines chan string
}

// connect returns a peer, and the relay's ends of its pipes.
func connect(t *testing.T) (*peer, *io.PipeReader, *io.PipeWriter) {
	fromPeer, out := io.Pipe()
	in, toPeer := io.Pipe()
	p := &peer{t, out, in, make(chan string)}
	go func() {
		defer close(p.lines)
		for r := bufio.NewReader(in); ; {
			line, err := r.ReadString('\n')
			if err != nil {
				return
			}
			select {
			case p.lines <- strings.TrimSuffix(line, "\n"):
			case <-t.Context().Done():
			}
		}
	}()
	return p, fromPeer, toPeer
}

func (p *peer) sendRaw(line string) { _, _ = io.WriteString(p.out, line+"\n") }

// send sends a message with these members.
func (p *peer) send(members string, args ...any) {
	p.sendRaw(`{"jsonrpc":"2.0",` + fmt.Sprintf(members, args...) + "}")
	synctest.Wait()
}

const eof = "(EOF)"

// expect returns the next line, which must come within a second and have all the parts.
func (p *peer) expect(parts ...string) string {
	p.t.Helper()
	select {
	case line, open := <-p.lines:
		if !open {
			line = eof
		}
		for _, part := range parts {
			if !strings.Contains(line, part) {
				p.t.Fatalf("want %s in %.1000s", part, line)
			}
		}
		return line
	case <-time.After(time.Second):
		p.t.Fatalf("no line came with %q", parts)
		return ""
	}
}

func (p *peer) expectNothingFor(d time.Duration) {
	p.t.Helper()
	select {
	case line, open := <-p.lines:
		p.t.Fatalf("got %q (open: %v)", line, open)
	case <-time.After(d):
	}
}

// fakeSandbox is a sandbox whose server ignores EOF and SIGTERM unless the test acts on them.
type fakeSandbox struct {
	*peer
	io.Reader
	io.WriteCloser
	deadline   atomic.Pointer[time.Time]
	stopped    atomic.Pointer[Stop]
	outdated   atomic.Pointer[error]
	terminated atomic.Bool

	once  sync.Once
	exit  Exit
	ended chan struct{}
}

func newFakeBox(t *testing.T) *fakeSandbox {
	b := &fakeSandbox{ended: make(chan struct{})}
	b.peer, b.Reader, b.WriteCloser = connect(t)
	b.deadline.Store(new(time.Now().Add(testTTL)))
	return b
}

func (b *fakeSandbox) end(exit Exit) {
	b.once.Do(func() {
		b.exit = exit
		b.out.Close()
		b.in.Close()
		close(b.ended)
	})
}

func (b *fakeSandbox) crash(code int, stderr ...string) {
	b.end(Exit{Code: code, Stderr: stderr, Hint: "see the log"})
	synctest.Wait()
}

func (b *fakeSandbox) gone() bool {
	synctest.Wait()
	select {
	case <-b.ended:
		return true
	default:
		return false
	}
}

func (b *fakeSandbox) Limits() Limits {
	limits := Limits{Deadline: *b.deadline.Load(), TTL: testTTL, Idle: testIdle, CallTimeout: testCallTimeout, Lengthen: "extend it"}
	if why := b.outdated.Load(); why != nil {
		limits.Outdated = *why
	}
	return limits
}
func (b *fakeSandbox) Terminate()  { b.terminated.Store(true) }
func (b *fakeSandbox) Kill()       { b.end(Exit{Code: 137}) }
func (b *fakeSandbox) Wait() Exit  { <-b.ended; return b.exit }
func (b *fakeSandbox) Review(bool) {}

func (b *fakeSandbox) Stopped() error {
	if stop := b.stopped.Load(); stop != nil {
		return *stop
	}
	return nil
}

type strays struct {
	mu    sync.Mutex
	lines []string
	sent  []byte
}

func (*strays) Event(string)    {}
func (*strays) Received([]byte) {}

func (s *strays) Sent(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = append(s.sent, line...)
}

func (s *strays) Stray(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, string(line))
}

type harness struct {
	*testing.T
	client *peer
	strays strays
	signal func()
	gone   atomic.Bool
	denied atomic.Value // a []string
	ended  chan Ended

	starts  chan chan<- started
	done    chan struct{}
	outcome Outcome
}

type started struct {
	sandbox Sandbox
	err     error
}

// blindMonitor explains nothing, and sees each root where it is.
type blindMonitor struct{}

func (blindMonitor) AwaitsUser() bool                                   { return false }
func (blindMonitor) Explain(time.Time, []string, string) (string, bool) { return "", false }
func (blindMonitor) Overlooked(time.Time, []byte) string                { return "" }
func (blindMonitor) Roots(paths []string) (_, _ []string)               { return paths, nil }

// setting is what a relay is run in. With no name, nothing is stored.
type setting struct {
	dir     state.Dir
	name    string
	monitor Monitor
	asker   Asker
	denied  []string
	awake   bool // the server never starts asleep
}

func play(t *testing.T, test func(*harness)) { playWith(t, blindMonitor{}, test) }

func playWith(t *testing.T, monitor Monitor, test func(*harness)) {
	setting{dir: state.In(t.TempDir()), monitor: monitor}.play(t, test)
}

// visit runs a test as one more client of a server whose pins and answers last in dir.
func visit(t *testing.T, dir state.Dir, test func(*harness)) {
	setting{dir: dir, name: "s", monitor: blindMonitor{}}.play(t, test)
}

// play runs a test against a relay, and checks that the relay then exits at a signal.
func (s setting) play(t *testing.T, test func(*harness)) {
	synctest.Test(t, func(t *testing.T) {
		session := pins.Open(s.dir, s.name, strings.Clone, func(string) {})
		session.Obey(pins.Terms{Program: "p"})
		answers := cache.Open(s.dir, s.name)
		seen := cache.OpenSeen(s.dir, s.name)
		if seen.For(s.name); !s.awake {
			answers.For(s.name)
		}
		ctx, signal := context.WithCancel(context.Background())
		client, in, out := connect(t)
		h := &harness{T: t, client: client, signal: signal, starts: make(chan chan<- started), done: make(chan struct{}), ended: make(chan Ended, 2*maxOpen)}
		h.denied.Store(s.denied)
		go func() {
			defer close(h.done)
			h.outcome = Serve(ctx, Config{
				In: in, Out: out, Gone: h.gone.Load, Start: h.start, Report: &h.strays,
				Denials: pins.NewDenials(func() []string { return h.denied.Load().([]string) }), Record: func(e Ended) { h.ended <- e },
				Monitor: s.monitor, Asker: s.asker, Pins: session, Cache: answers, Seen: seen, Asleep: !answers.Empty() && answers.Get(Restless) == nil,
			})
		}()
		defer func() {
			synctest.Wait()
			signal()
			h.exits(2 * time.Second)
			in.Close()
			out.Close()
		}()
		test(h)
	})
}

func (h *harness) start(ctx context.Context) (Sandbox, error) {
	result := make(chan started, 1)
	for starts := h.starts; ; starts = nil {
		select {
		case starts <- result:
		case s := <-result:
			return s.sandbox, s.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (h *harness) finishStart(s started) {
	h.Helper()
	select {
	case result := <-h.starts:
		result <- s
		synctest.Wait()
	case <-time.After(time.Second):
		h.Fatal("no sandbox is being started")
	}
}

// boot lets the start that must be under way succeed.
func (h *harness) boot() *fakeSandbox {
	h.Helper()
	b := newFakeBox(h.T)
	h.finishStart(started{sandbox: b})
	return b
}

func (h *harness) expectNoStart() {
	h.Helper()
	synctest.Wait()
	select {
	case <-h.starts:
		h.Fatal("a sandbox is being started")
	default:
	}
}

func (h *harness) exits(limit time.Duration) Outcome {
	h.Helper()
	if !within(limit, h.done) {
		h.Fatalf("the relay has not exited after %v", limit)
	}
	return h.outcome
}

const (
	handshake = `"params":{"protocolVersion":"2025-11-25","capabilities":{"sampling":{}}}`
	welcome   = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`
	modern    = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
)

// pass sends a message and checks that it arrives as it is.
func pass(from, to *peer, members string, args ...any) {
	from.t.Helper()
	from.send(members, args...)
	to.expect(`{"jsonrpc":"2.0",` + fmt.Sprintf(members, args...) + "}")
}

// open boots the first sandbox and opens a legacy connection.
func (h *harness) open() *fakeSandbox {
	h.Helper()
	b := h.boot()
	pass(h.client, b.peer, `"id":0,"method":"initialize",`+handshake)
	pass(b.peer, h.client, `"id":0,`+welcome)
	pass(h.client, b.peer, `"method":"notifications/initialized"`)
	return b
}

// reopen boots a later sandbox and answers the replayed handshake.
func (h *harness) reopen() *fakeSandbox {
	h.Helper()
	b := h.boot()
	b.reply(b.expect(`"initialize"`, handshake), welcome)
	b.expect(`"notifications/initialized"`)
	return b
}

func (p *peer) reply(request, members string) { p.send(`"id":%s,%s`, idOf(request), members) }

func toolCall(id int) string {
	return fmt.Sprintf(`"id":%d,"method":"tools/call","params":{"name":"t","_meta":{"progressToken":"p%d"}}`, id, id)
}

// recovers checks that the next call gets a fresh sandbox, which sees no earlier call.
func (h *harness) recovers() *fakeSandbox {
	h.Helper()
	h.client.send("%s", toolCall(99))
	b := h.reopen()
	b.expect(toolCall(99))
	pass(b.peer, h.client, `"id":99,"result":{}`)
	return b
}

func idOf(line string) string { return gjson.Get(line, "id").Raw }

package guest

import (
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/memory"
	"mcp-sandbox/bridge/guest/wire"
)

// serve runs the server that the bridge describes. It returns only if the bridge cannot be talked to.
func serve(role string, session *yamux.Session, server *server, clock *clock) error {
	var streams [4]*yamux.Stream
	for i := range streams {
		var err error
		if streams[i], err = session.AcceptStream(); err != nil {
			return err
		}
	}
	control, stdio, stderr := streams[0], streams[1], streams[2]
	server.renames = streams[3]
	var spec wire.Spec
	if err := wire.Receive(control, wire.FromBridge, &spec); err != nil {
		return err
	}
	clock.set(spec.Remaining)
	network, started := start(role, session, control, server, spec)
	if err := wire.Send(control, started); err != nil {
		return err
	}
	if started.Error == "" {
		hits, reports := countHits(role), make(chan wire.Report)
		go report(control, server.refusals, reports)
		go obey(control, server, clock, func(number uint64) {
			network.settle()
			reports <- wire.Report{Settled: &wire.Settled{Number: number, Hits: hits()}}
		})
		memory.ReleaseSoon()
		awaitOutput := carryStdio(server, stdio, stderr)
		end := wire.Report{Code: server.wait(), Expired: clock.expired.Load()}
		if end.Code != 0 {
			end.Hit = hits().Since(nil)
		}
		network.tellClosed() // which may be why it has ended
		awaitOutput()
		reports <- end
	}
	select {} // the bridge hangs up once it has read everything
}

// countHits returns a function that counts what can be seen from inside. On the native backend the bridge has the cgroup.
func countHits(role string) func() wire.Hits {
	var counters wire.Counters
	if role != Native {
		counters = wire.OpenCounters("/sys/fs/cgroup", "/sys/fs/cgroup/memory", "/sys/fs/cgroup/pids")
	}
	return func() wire.Hits {
		hits := wire.Hits{}
		counters.Raise(hits)
		var tmp syscall.Statfs_t
		if syscall.Statfs("/tmp", &tmp) == nil && tmp.Blocks > 0 && tmp.Bavail == 0 {
			hits[wire.Tmp] = 1
		}
		return hits
	}
}

// report sends the server's refusals as they come, and each of others after the refusals that came before it.
func report(control io.Writer, refusals <-chan wire.Refusal, others <-chan wire.Report) {
	for {
		select {
		case r := <-refusals:
			_ = wire.Send(control, wire.Report{Refusal: &r})
		case other := <-others:
			for range len(refusals) {
				_ = wire.Send(control, wire.Report{Refusal: new(<-refusals)})
			}
			_ = wire.Send(control, other)
		}
	}
}

// carryStdio carries those of the server's streams that pass through the guest.
func carryStdio(server *server, stdio, stderr *yamux.Stream) (awaitOutput func()) {
	var output sync.WaitGroup
	if server.stdin != nil {
		go func() {
			_, _ = io.Copy(server.stdin, stdio)
			_ = server.stdin.Close()
			_, _ = io.Copy(io.Discard, stdio)
		}()
		output.Go(func() { forward(stdio, server.stdout) })
	}
	output.Go(func() { forward(stderr, server.stderr) })
	return output.Wait
}

func forward(to *yamux.Stream, from *os.File) {
	_, _ = io.CopyBuffer(to, struct{ io.Reader }{from}, make([]byte, 128<<10))
	_ = to.Close()
}

// start sets the sandbox up, gives up the rights that this took, and only then lets the server run.
func start(role string, session *yamux.Session, control io.ReadWriter, server *server, spec wire.Spec) (n *network, _ wire.Report) {
	other, err := checkMounts(control, spec)
	if other != "" {
		return nil, wire.Report{Error: other, OtherInode: true, Code: 125}
	}
	if err == nil {
		err = writeFiles(spec)
	}
	if err == nil && spec.Process.OpenDir {
		openToAll(spec.Process.Dir, spec.Inodes)
	}
	if err == nil {
		n, err = serveNetwork(session, spec, role != Container)
	}
	if err == nil {
		err = shield(role, spec.Process)
	}
	if err != nil {
		return nil, wire.Report{Error: err.Error(), Code: 125}
	}
	return n, server.release(spec.Process)
}

func obey(control io.Reader, server *server, clock *clock, settle func(number uint64)) {
	for {
		var c wire.Command
		if wire.Receive(control, wire.FromBridge, &c) != nil {
			os.Exit(0)
		}
		if c.Remaining != 0 {
			clock.set(c.Remaining)
		}
		if c.Settle != 0 {
			go settle(c.Settle)
		}
		if c.Terminate {
			_ = syscall.Kill(-server.pid, syscall.SIGTERM)
		}
	}
}

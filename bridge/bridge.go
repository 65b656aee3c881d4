// Package bridge runs a server in a sandbox on a client's behalf. It joins the relay, which speaks the protocol, to
// real sandboxes, the register of running ones and the logs.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/memory"
	"mcp-sandbox/bridge/logs/calls"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/mcp/empty"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/mcp/relay"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/widen"
)

// Serve relays between a client and its server until the client leaves or ctx ends, and leaves no sandbox behind.
// It returns the code to exit with, and the error to show if the connection failed.
func Serve(ctx context.Context, request sandbox.Request, stdin io.Reader, stdout *os.File, stderr io.Writer) (int, error) {
	s := newSupervisor(ctx, request, stderr)
	log := calls.NewWriter(request.State, s.name, s.transcript.Mask, s.transcript.Event)
	if off, ok := errors.AsType[plugin.Off](s.failure); ok {
		s.transcript.Event("nothing is started: " + off.Why)
		empty.Serve(ctx, stdin, stdout, off.Why, func(tool string) {
			log.Add(calls.Record{Time: time.Now(), Client: request.Run.Client, Tool: tool, Outcome: calls.Refused})
		})
		log.Close()
		s.close()
		return 0, nil
	}
	if request.Run.Trace != "" {
		if file, err := openTrace(request); err != nil {
			s.failure = err // the client is told, as of any start that fails
		} else {
			s.transcript.TraceTo(file)
		}
	}
	if s.inputs != nil {
		for _, note := range s.inputs.Machine.Unheeded() {
			s.transcript.Event(note)
		}
	}
	go func() {
		// What this cannot remove stays on record, and ps reports it.
		_ = running.Reap(ctx, request.State)
	}()
	s.asker = newAsker(s)
	denied := &deniedTools{dir: request.State, name: request.Run.Name}
	denied.current() // while the file is known to be sound
	config := relay.Config{
		In: stdin, Out: widen.OnDemand(stdout), Gone: hangUpProbe(stdout),
		Start: func(ctx context.Context) (relay.Sandbox, error) {
			defer func() {
				memory.ReleaseSoon()
				time.AfterFunc(sandbox.AuditAfter, memory.ReleaseSoon)
			}()
			return s.start(ctx, io.Discard)
		},
		Report:  s.transcript,
		Fared:   s.fared,
		Monitor: latestMonitor{s},
		Pins:    s.pins,
		Denials: pins.NewDenials(denied.current),
		Record:  recordTo(log, request.Run.Client),
		Cache:   s.cache, Seen: s.seen, Asleep: s.startsAsleep(ctx),
	}
	if s.asker != nil {
		config.Asker = s.asker
	}
	memory.ReleaseSoon()
	outcome := relay.Serve(ctx, config)
	log.Close()
	if outcome.Err != nil {
		s.transcript.Note(hint.Text(outcome.Err))
	}
	if stderrIsRead := s.close(); !stderrIsRead {
		return outcome.Code, nil // printing the error would hang
	}
	return outcome.Code, outcome.Err
}

func openTrace(request sandbox.Request) (*os.File, error) {
	path := filepath.Clean(request.Run.Trace)
	if !filepath.IsAbs(path) {
		path = filepath.Join(files.Resolve(request.Dir), path)
	}
	m, _ := machine.ForLaunch(request.State, request.Run, request.Environ) // the start reports settings that cannot be read
	file, err := files.NewRules(request.State, request.Protect, m.GivenPathFolders()).OpenTrace(path)
	if err != nil {
		return nil, hint.With(fmt.Errorf("--trace %s: %w", path, err), "give --trace a new file in an ordinary folder of yours")
	}
	return file, nil
}

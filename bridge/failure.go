package bridge

import (
	"sync"
	"sync/atomic"

	"mcp-sandbox/bridge/policy/history"
)

// failureRecord writes down for `status` whether the server works, without holding up the relay.
type failureRecord struct {
	latest  atomic.Pointer[string]
	turn    sync.Mutex
	writing sync.WaitGroup
}

func (s *supervisor) fared(err error) {
	if s.request.Run.Name == "" {
		return
	}
	f, why := &s.failures, ""
	if err != nil {
		why = s.transcript.Mask(err.Error())
	}
	f.latest.Store(&why)
	f.writing.Go(func() {
		f.turn.Lock()
		defer f.turn.Unlock()
		_ = history.NoteFailure(s.request.State, s.request.Run.Name, *f.latest.Load()) // the client and the log are told too
	})
}

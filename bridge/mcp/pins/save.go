package pins

import (
	"context"
	"fmt"
	"time"

	"mcp-sandbox/internal/hint"
)

// quietLimit is how long the pages of a list that does not go on stay unsaved.
const quietLimit = time.Second

// unsaved is what a session's record has and its file lacks.
type unsaved struct {
	pages  []unsavedPage // to be pinned again if another process replaces the file
	bytes  int
	timer  *time.Timer
	failed bool // the last save did
}

type unsavedPage struct {
	tools []listed
	first bool
}

// putOff reports whether saving a page can wait for later ones. Each save writes the whole record, so it waits until
// the pages make up a fixed part of that: all the saves of a list then come to a few times its size.
func (s *Session) putOff(page []listed, first bool, size int) bool {
	u := &s.unsaved
	if u.bytes += size; s.file == nil || 2*u.bytes >= s.record.size() {
		return false
	}
	u.pages = append(u.pages, unsavedPage{page, first})
	if u.timer == nil {
		u.timer = time.AfterFunc(quietLimit, s.Flush)
	} else {
		u.timer.Reset(quietLimit)
	}
	return true
}

// Flush stores what has been seen of an unfinished list. Call it before the process ends.
func (s *Session) Flush() {
	s.mu.Lock()
	due := s.unsaved.pages != nil || s.unsaved.failed
	s.mu.Unlock()
	if due {
		_ = s.update(func() bool { return s.unsaved.pages != nil }) // it has told the user
	}
}

// update runs change on the newest record, and stores that if change says so. It fails for as long as the record
// cannot be stored: a server that fills the disk would otherwise be trusted anew on each connection.
func (s *Session) update(change func() bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var failure error
	if s.file != nil {
		unlock, err := s.file.lock(context.Background())
		if err == nil {
			defer unlock()
		}
		failure = err
	}
	if err := s.refresh(); err != nil {
		return err
	}
	defer s.setGate()
	if due := change() || s.unsaved.failed; !due || s.file == nil {
		return nil
	}
	if failure == nil {
		failure = s.file.save(s.record)
	}
	if s.unsaved.timer != nil {
		s.unsaved.timer.Stop()
	}
	if s.unsaved = (unsaved{failed: failure != nil}); failure == nil {
		return nil
	}
	s.tellOnce("the pins cannot be stored: " + failure.Error())
	if s.terms.WarnOnly {
		s.unsaved.failed = false
		return nil
	}
	return hint.Harmless(fmt.Errorf("the server's answer is withheld, as its pins cannot be stored: %w", failure),
		"check that %s is writable and its disk is not full", s.file.dir.Root)
}

package calls

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"mcp-sandbox/internal/state"
)

const (
	// mostWaiting bounds the records that wait for a disk that hangs.
	mostWaiting = 16 << 10
	// pause lets the records of a busy server gather, so that they share a write.
	pause = 10 * time.Millisecond
	// closeLimit is how long an exit waits for the disk.
	closeLimit = 3 * time.Second
)

// Writer adds one bridge's calls to the log. It is safe for concurrent use.
type Writer struct {
	name        string
	mask        func(string) string
	tell        func(string)
	append      func(lines []byte) (written int, err error)
	wake, close chan struct{}
	done        chan struct{}

	mu      sync.Mutex
	waiting []Record
	dropped int64 // for want of room in waiting

	// Only the goroutine that writes uses these.
	unnoted int64 // calls that are lost, and that the log has no line for yet
	failing bool
}

// NewWriter returns a writer for the server called name. Mask takes secrets out of text, and tell informs the user.
func NewWriter(dir state.Dir, name string, mask func(string) string, tell func(string)) *Writer {
	return newWriter(name, mask, tell, func(lines []byte) (int, error) { return appendTo(dir, lines) })
}

func newWriter(name string, mask func(string) string, tell func(string), to func([]byte) (int, error)) *Writer {
	w := &Writer{name: name, mask: mask, tell: tell, append: to, wake: make(chan struct{}, 1), close: make(chan struct{}), done: make(chan struct{})}
	go w.run()
	return w
}

// Add takes a record, whose Name it sets. It never waits for the disk.
func (w *Writer) Add(r Record) {
	w.mu.Lock()
	if len(w.waiting) < mostWaiting {
		w.waiting = append(w.waiting, r)
	} else {
		w.dropped++
	}
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Close writes what is left, unless the disk hangs.
func (w *Writer) Close() {
	close(w.close)
	select {
	case <-w.done:
	case <-time.After(closeLimit):
		w.tell("the latest calls may be missing from the call log, as its disk does not answer")
	}
}

func (w *Writer) run() {
	defer close(w.done)
	for {
		select {
		case <-w.wake:
			w.flush()
			time.Sleep(pause)
		case <-w.close:
			if w.flush(); w.unnoted > 0 {
				w.tell(fmt.Sprintf("calls that are missing from the call log: %d", w.unnoted))
			}
			return
		}
	}
}

func (w *Writer) flush() {
	w.mu.Lock()
	records, dropped := w.waiting, w.dropped
	w.waiting, w.dropped = nil, 0
	w.mu.Unlock()
	if w.unnoted += dropped; w.unnoted > 0 {
		records, w.unnoted = append(records, Record{Time: time.Now(), Outcome: lost, MS: w.unnoted}), 0
	}
	for len(records) > 0 {
		written, err := w.write(records)
		records = records[written:]
		if err != nil && !w.failing {
			w.tell("calls are not recorded, as the call log cannot be written: " + err.Error())
		}
		if w.failing = err != nil; w.failing {
			break
		}
	}
	for _, r := range records {
		if r.Outcome == lost {
			w.unnoted += r.MS
		} else {
			w.unnoted++
		}
	}
}

// write stores the first few of records, and returns how many.
func (w *Writer) write(records []Record) (int, error) {
	lines := []byte("\n") // which ends a line that a full disk has torn
	for _, r := range records {
		r.Name, r.Client, r.Tool = w.name, w.mask(r.Client), w.mask(r.Tool)
		more := r.appendLine(lines)
		if len(more) > mostWritten {
			break
		}
		lines = more
	}
	n, err := w.append(lines)
	// A line that lacks only its end gets that from the next write.
	return bytes.Count(lines[1:min(n+1, len(lines))], []byte("\n")), err
}

// appendTo adds lines to the log in one write, which the system keeps apart from those of other bridges.
func appendTo(dir state.Dir, lines []byte) (written int, err error) {
	all, err := numbers(dir)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = dir.Mkdir("calls")
	}
	if err != nil {
		return 0, err
	}
	newest := 1
	if len(all) > 0 {
		newest = all[len(all)-1]
	}
	if info, err := os.Stat(pathOf(dir, newest)); err == nil && info.Size()+int64(len(lines)) > fileSize {
		newest++
	}
	for _, n := range all {
		if n <= newest-mostFiles {
			_ = os.Remove(pathOf(dir, n)) // another bridge may have, and Windows waits for its readers: the next write tries again
		}
	}
	f, err := os.OpenFile(pathOf(dir, newest), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	written, err = f.Write(lines)
	return written, errors.Join(err, f.Close())
}

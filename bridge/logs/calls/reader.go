package calls

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Filter selects calls. The zero value selects all.
type Filter struct {
	Names []string // of servers
	Since time.Time
}

// Found is what a read of the log found.
type Found struct {
	Calls []Record // oldest first
	Lost  int64    // calls that could not be recorded
}

// Reader follows the log. It keeps no file open, and reads each line once.
type Reader struct {
	dir     state.Dir
	filter  Filter
	offsets map[int]int64 // by file. A slow bridge may still add to one that is no longer the newest.
}

// NewReader returns a reader at the oldest call that is kept. There need be no log yet.
func NewReader(dir state.Dir, filter Filter) *Reader { return &Reader{dir: dir, filter: filter} }

// Next returns what was added since the last call. With an error, it still returns what could be read.
func (r *Reader) Next() (found Found, err error) {
	all, err := numbers(r.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	offsets := map[int]int64{}
	for _, n := range all {
		lines, end, unread := r.read(pathOf(r.dir, n), r.offsets[n])
		if offsets[n] = end; !errors.Is(unread, fs.ErrNotExist) { // it was the oldest
			err = errors.Join(err, unread)
		}
		if newest := r.take(lines, &found); newest > format {
			err = errors.Join(err, hint.With(fmt.Errorf("%s: format %d %w", pathOf(r.dir, n), newest, state.ErrNewer), "upgrade mcp-sandbox"))
		}
	}
	r.offsets = offsets
	slices.SortStableFunc(found.Calls, func(a, b Record) int { return a.Time.Compare(b.Time) })
	return found, hint.Default(err, "make %s readable, or remove it", Folder(r.dir))
}

// read returns the whole lines from offset on, and where they end.
func (r *Reader) read(path string, offset int64) (lines string, end int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return "", offset, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.ModTime().Add(time.Minute).Before(r.filter.Since) { // some disks keep only rough times
		return "", offset, err
	}
	if info.Size() < offset { // the user has removed the log, and this is a new one
		offset = 0
	}
	size := min(info.Size()-offset, mostFiles*fileSize)
	if size == 0 {
		return "", offset, nil
	}
	var text strings.Builder
	text.Grow(int(size))
	_, err = io.Copy(&text, io.NewSectionReader(f, offset, size))
	lines = text.String()[:strings.LastIndexByte(text.String(), '\n')+1]
	return lines, offset + int64(len(lines)), err
}

// take adds the lines that the filter selects, and returns the newest format among all of them.
func (r *Reader) take(lines string, found *Found) (newest int) {
	if r.filter.Names == nil && r.filter.Since.IsZero() {
		found.Calls = slices.Grow(found.Calls, strings.Count(lines, "\n"))
	}
	for line := range strings.SplitSeq(lines, "\n") {
		record, version := parse(line)
		switch newest = max(newest, version); {
		case version != format, record.Time.Before(r.filter.Since), r.filter.Names != nil && !slices.Contains(r.filter.Names, record.Name):
		case record.Outcome == lost:
			found.Lost += record.MS
		default:
			found.Calls = append(found.Calls, record)
		}
	}
	return newest
}

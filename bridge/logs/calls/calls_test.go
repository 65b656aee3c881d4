package calls

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"mcp-sandbox/internal/state"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func call(tool string) Record {
	return Record{Time: noon, Name: "s", Client: "c", Tool: tool, Outcome: OK, MS: 12}
}

func write(t testing.TB, dir state.Dir, name string, records ...Record) {
	w := NewWriter(dir, name, strings.NewReplacer("hunter2", "***").Replace, func(text string) { t.Error(text) })
	for _, r := range records {
		w.Add(r)
	}
	close(w.close) // as Close does, but with no limit for a loaded machine to miss
	<-w.done
}

func next(t testing.TB, r *Reader) Found {
	t.Helper()
	found, err := r.Next()
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func expectTools(t *testing.T, r *Reader, want ...string) {
	t.Helper()
	var tools []string
	for _, c := range next(t, r).Calls {
		tools = append(tools, c.Tool)
	}
	if !slices.Equal(tools, want) {
		t.Fatalf("got %q, want %q", tools, want)
	}
}

func TestNamesStayOneFieldOfBoundedText(t *testing.T) {
	dir := state.In(t.TempDir())
	forged := "a\"\t1\tok\n" + string(call("b").appendLine(nil))
	write(t, dir, "s", call(forged), call("é\x1b\u202e"), call("key hunter2"), call(""))
	expectTools(t, NewReader(dir, Filter{}), forged, "é\x1b\u202e", "key ***", "")

	for _, unit := range []string{"a", "\x00", "語", "\U000e0001", "\xff"} {
		long := strings.Repeat(unit, 500)
		line := Record{time.Now(), long, long, long, Refused, math.MaxInt64, true}.appendLine(nil)
		if kept := (mostFiles - 1) * (fileSize - mostWritten) / (len(line) + 1); kept < 20_000 {
			t.Errorf("only %d such records are kept: %s", kept, line)
		}
		if r, _ := parse(strings.TrimSpace(string(line))); !strings.HasSuffix(r.Tool, "…") || !utf8.ValidString(r.Tool) {
			t.Errorf("%q is read as %q", line, r.Tool)
		}
	}
}

func TestFilterAndOrder(t *testing.T) {
	dir := state.In(t.TempDir())
	expectTools(t, NewReader(dir, Filter{}))
	early, late := call("early"), call("late")
	early.Time, late.Time = noon.Add(-time.Hour), noon.Add(time.Hour)
	late.Outcome, late.Ran = Refused, true
	write(t, dir, "s", late, early)
	write(t, dir, "other", call("theirs"))
	expectTools(t, NewReader(dir, Filter{}), "early", "theirs", "late")
	expectTools(t, NewReader(dir, Filter{Since: noon}), "theirs", "late")
	if got := next(t, NewReader(dir, Filter{Names: []string{"s"}})).Calls; !slices.Equal(got, []Record{early, late}) {
		t.Error(got)
	}
}

// The disk fills at each byte of a write, and has room again later.
func TestEachCallIsRecordedOrCountedAsLost(t *testing.T) {
	for room := range 2*len(call("a").appendLine(nil)) + 1 {
		dir := state.In(t.TempDir())
		synctest.Test(t, func(t *testing.T) {
			var told []string
			full := true
			w := newWriter("s", strings.Clone, func(text string) { told = append(told, text) }, func(lines []byte) (int, error) {
				if !full || len(lines) <= room {
					room -= len(lines)
					return appendTo(dir, lines)
				}
				n, _ := appendTo(dir, lines[:room])
				room = 0
				return n, errors.New("no space left")
			})
			for _, tool := range []string{"a", "b", "c"} {
				w.Add(call(tool))
				time.Sleep(time.Second)
			}
			synctest.Wait() // orders the writer's reads of full before the write below, which sleeping does not
			r := NewReader(dir, Filter{})
			before := next(t, r)
			full = false
			w.Add(call("d"))
			w.Close()
			after := next(t, r)
			all := append(before.Calls, after.Calls...)
			if len(all)+int(after.Lost) != 4 || after.Lost == 0 || all[len(all)-1] != call("d") || len(told) != 1 || !strings.Contains(told[0], "no space left") {
				t.Errorf("recorded %v, lost %d, told %q", all, after.Lost, told)
			}
		})
	}
}

func TestDiskThatHangsHoldsUpNoCallAndNoExit(t *testing.T) {
	dir := state.In(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		var told []string
		answers := make(chan struct{})
		w := newWriter("s", strings.Clone, func(text string) { told = append(told, text) }, func(lines []byte) (int, error) {
			<-answers
			return appendTo(dir, lines)
		})
		w.Add(call("first"))
		synctest.Wait()
		for range mostWaiting + 5 {
			w.Add(call("later"))
		}
		if w.Close(); len(told) != 1 || !strings.Contains(told[0], "may be missing") {
			t.Errorf("told %q", told)
		}
		close(answers)
		<-w.done
	})
	if found := next(t, NewReader(dir, Filter{})); len(found.Calls) != mostWaiting+1 || found.Lost != 5 {
		t.Errorf("recorded %d, lost %d", len(found.Calls), found.Lost)
	}
}

// fill has writers add records of about 200 bytes, all at once.
func fill(t testing.TB, dir state.Dir, writers, each int) {
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			records := make([]Record, each)
			for i := range records {
				records[i] = call(fmt.Sprintf("%0120d", i))
				records[i].Client = strings.Repeat("c", 50)
			}
			write(t, dir, fmt.Sprint("s", w), records...)
		})
	}
	all.Wait()
}

func TestReaderFollowsManyWritersAcrossFilesAndTheLogKeepsItsBound(t *testing.T) {
	dir := state.In(t.TempDir())
	r := NewReader(dir, Filter{})
	for round := range 3 {
		filled := make(chan struct{})
		go func() {
			defer close(filled)
			fill(t, dir, 20, 1000)
		}()
		seen, count := map[Record]bool{}, 0
		for more := true; more; {
			select {
			case <-filled:
				more = false
			case <-time.After(time.Millisecond):
			}
			for _, c := range next(t, r).Calls {
				seen[c], count = true, count+1
			}
		}
		if len(seen) != 20_000 || count != 20_000 {
			t.Fatalf("round %d: read %d calls, of which %d differ", round, count, len(seen))
		}
	}
	files, _ := os.ReadDir(Folder(dir))
	var size int64
	for _, f := range files {
		info, _ := f.Info()
		size += info.Size()
	}
	if kept := len(next(t, NewReader(dir, Filter{})).Calls); size > 9<<20 || kept < 20_000 || kept == 60_000 {
		t.Errorf("%d calls are kept, in %d bytes", kept, size)
	}
}

func TestLogThatWasRemovedOrIsNewer(t *testing.T) {
	dir := state.In(t.TempDir())
	r := NewReader(dir, Filter{})
	write(t, dir, "s", call("a"), call("b"))
	expectTools(t, r, "a", "b")
	if err := os.RemoveAll(Folder(dir)); err != nil {
		t.Fatal(err)
	}
	write(t, dir, "s", call("c"))
	expectTools(t, r, "c")

	if _, err := appendTo(dir, []byte("2\tsomething else\n")); err != nil {
		t.Fatal(err)
	}
	if found, err := NewReader(dir, Filter{}).Next(); !errors.Is(err, state.ErrNewer) || len(found.Calls) != 1 {
		t.Error(found, err)
	}
}

func TestFormat1StillOpens(t *testing.T) {
	if r, _ := parse("1\t1767355200000\t\"s\"\t\"c\"\t\"a\"\t12\tok"); r != call("a") {
		t.Error(r)
	}
}

// The log is full of short records, which is the most work.
func BenchmarkReadFullLog(b *testing.B) {
	dir := state.In(b.TempDir())
	for range 14 {
		write(b, dir, "github", slices.Repeat([]Record{call("search_issues")}, mostWaiting)...)
	}
	for b.Loop() {
		b.ReportMetric(float64(len(next(b, NewReader(dir, Filter{})).Calls)), "calls")
	}
}

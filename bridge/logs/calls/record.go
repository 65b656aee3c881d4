// Package calls is the call log: one record for each tool call of any server, and never its arguments or its result.
//
// The log is a few numbered files, of which the newest is appended to and the oldest removed. No file is renamed and no
// lock is taken, so a bridge that is stopped holds up no other. Each line is a format version, a time, a server's name,
// a client, a tool, a number and an outcome, with tabs between them.
package calls

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"mcp-sandbox/internal/state"
)

// Outcome is how a call ended.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Error   Outcome = "error"   // the server said so, or it gave no answer for another reason than Timeout
	Refused Outcome = "refused" // the bridge declined to pass it on, unless Record.Ran
	Timeout Outcome = "timeout" // the bridge gave up waiting for the server

	// lost marks a line whose number counts calls that could not be recorded.
	lost Outcome = "lost"
	// ranRefused is how Refused is stored with Ran.
	ranRefused Outcome = "ran-refused"
)

// Record is one call. Client and Tool are other people's text.
type Record struct {
	Time    time.Time `json:"time"` // when it reached the bridge
	Name    string    `json:"name"`
	Client  string    `json:"client"`
	Tool    string    `json:"tool"`
	Outcome Outcome   `json:"outcome"`
	MS      int64     `json:"ms"`
	// Ran marks a refused call that reached the server, and failed after its sandbox refused a host, a path or the like.
	Ran bool `json:"ran,omitempty"`
}

// Result is the outcome for people.
func (r Record) Result() string {
	if r.Ran {
		return string(r.Outcome) + " (ran)"
	}
	return string(r.Outcome)
}

const (
	format = 1

	// The log is mostFiles of fileSize. Bridges that write at the same moment can each add mostWritten to a full one.
	mostFiles   = 8
	fileSize    = 1 << 20
	mostWritten = 4 << 10

	// These bound names as they are stored, and with them a line, so that the files always hold 20,000 records.
	longestName = 64
	longestTool = 128
)

// appendLine puts the outcome last, so that no part of a line can pass for a whole one.
func (r Record) appendLine(b []byte) []byte {
	if r.Ran {
		r.Outcome = ranRefused
	}
	return fmt.Appendf(b, "%d\t%d\t%s\t%s\t%s\t%d\t%s\n",
		format, r.Time.UnixMilli(), quote(r.Name, longestName), quote(r.Client, longestName), quote(r.Tool, longestTool), r.MS, r.Outcome)
}

// quote returns text as a Go string with at most limit bytes between its quotes.
func quote(text string, limit int) string {
	const cutMark = "…"
	quoted := strconv.Quote(text)
	if len(quoted) <= limit+2 {
		return quoted
	}
	for text = strings.ToValidUTF8(text[:min(len(text), limit)], ""); ; {
		if quoted = strconv.Quote(text + cutMark); len(quoted) <= limit+2 {
			return quoted
		}
		_, size := utf8.DecodeLastRuneInString(text)
		text = text[:len(text)-size]
	}
}

// parse reads a line. Its version is 0 if the line is torn, and only a line of this format gives a record.
func parse(line string) (r Record, version int) {
	if line == "" {
		return Record{}, 0
	}
	var fields [7]string
	for i := range len(fields) - 1 {
		fields[i], line, _ = strings.Cut(line, "\t")
	}
	fields[6] = line
	if version, _ = strconv.Atoi(fields[0]); version != format {
		return Record{}, version
	}
	at, badTime := strconv.ParseInt(fields[1], 10, 64)
	name, badName := strconv.Unquote(fields[2])
	client, badClient := strconv.Unquote(fields[3])
	tool, badTool := strconv.Unquote(fields[4])
	ms, badMS := strconv.ParseInt(fields[5], 10, 64)
	outcome := Outcome(fields[6])
	ran := outcome == ranRefused
	if ran {
		outcome = Refused
	}
	if badTime != nil || badName != nil || badClient != nil || badTool != nil || badMS != nil || !slices.Contains([]Outcome{OK, Error, Refused, Timeout, lost}, outcome) {
		return Record{}, 0
	}
	return Record{time.UnixMilli(at).UTC(), name, client, tool, outcome, ms, ran}, format
}

// Folder returns where the log is kept.
func Folder(dir state.Dir) string { return dir.Path("calls") }

func pathOf(dir state.Dir, number int) string {
	return dir.Path("calls", fmt.Sprintf("%08d.log", number))
}

// numbers returns those of the log's files, oldest first.
func numbers(dir state.Dir) (all []int, err error) {
	entries, err := os.ReadDir(Folder(dir))
	for _, entry := range entries {
		if n, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".log")); err == nil && pathOf(dir, n) == dir.Path("calls", entry.Name()) {
			all = append(all, n)
		}
	}
	slices.Sort(all)
	return all, err
}

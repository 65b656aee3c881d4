package keeper

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/bridge/access"
	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
)

// Bounds on what a server can make the bridge log, and remember.
const (
	mostEvents = 1000
	mostRecent = 64
)

// witness writes down what one sandbox reached and was refused: each different thing once.
type witness struct {
	start *Start
	tell  func(string)

	mu     sync.Mutex
	told   map[string]bool
	recent []access.Block // oldest first
}

// TellOnce logs text unless it has before, and reports whether it did.
func (w *witness) TellOnce(text string) bool {
	w.mu.Lock()
	fresh := !w.told[text] && len(w.told) < mostEvents
	if fresh {
		w.told[text] = true
	}
	w.mu.Unlock()
	if fresh {
		w.tell(text)
	}
	return fresh
}

// Report takes the gateway's events.
func (w *witness) Report(e egress.Event) {
	switch {
	case e.Refused != nil:
		w.refuse(w.hostBlock(e.Host, e.Refused))
	case e.Failed != nil && w.holdsSecret(e.Host.Name):
		w.TellOnce("could not reach " + secretHost)
	case e.Failed != nil:
		w.TellOnce(fmt.Sprintf("could not reach %s: %v", e.Host, e.Failed))
	case w.holdsSecret(e.Host.Name):
		w.TellOnce("connected to " + secretHost)
	case w.TellOnce("connected to "+e.Host.String()) && w.start.Run.Name != "":
		w.noteFailure(access.NoteReached(w.start.Machine.Dir, w.start.Run.Name, e.Host))
	}
}

const (
	secretHost = "a host with one of the server's secrets in its name"
	secretPath = "a path with one of the server's secrets in it"
	// shortestSecret is where the transcript begins to mask, too.
	shortestSecret = 4
)

// holdsSecret ignores case, as host names have lost theirs.
func (w *witness) holdsSecret(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(w.start.Secrets, func(secret string) bool {
		return len(secret) >= shortestSecret && strings.Contains(text, strings.ToLower(secret))
	})
}

func (w *witness) hostBlock(h address.Host, why error) access.Block {
	b := access.Block{Kind: access.Host, What: h.String(), Why: why.Error()}
	_, literal := h.Literal()
	switch remedy := egress.RemedyFor(h, why); {
	case w.start.Run.Net == address.None && w.start.Run.Name != "":
		b.Why = "its entry says --net none"
	case remedy == egress.NoRemedy, strings.HasSuffix(h.Name, ".arpa"):
	case remedy == egress.ListHost && !literal && (address.Host{Name: h.Name}).Covers(h):
		b.Grant = h.Name // with a port, it could also lead to the local network
	default:
		// Whoever owns a name decides where on the local network it leads.
		b.Grant, b.ByName, b.Risky = h.String(), remedy != egress.ListHost, remedy == egress.ListLocal && !literal
	}
	return b
}

// refuse notes a block. It returns it as noted, and whether it was news.
func (w *witness) refuse(b access.Block) (access.Block, bool) {
	b.At = time.Now()
	if w.holdsSecret(b.What) {
		b.What, b.Grant = secretHost, ""
		if b.Kind == access.Path {
			b.What = secretPath
		}
	}
	if w.holdsSecret(b.Why) {
		b.Why = "the connection names " + secretHost
	}
	w.mu.Lock()
	w.recent = slices.DeleteFunc(w.recent, func(old access.Block) bool { return old.ID() == b.ID() })
	w.recent = append(w.recent[max(0, len(w.recent)+1-mostRecent):], b)
	w.mu.Unlock()

	name, text := w.start.Run.Name, "refused "+b.String()
	switch command := b.Command(cmp.Or(name, "NAME")); {
	case command == "":
	case name == "":
		text += " (to grant it, run with --name NAME, then: " + command + ")"
	default:
		text += " (to grant it: " + command + ")"
	}
	fresh := w.TellOnce(text)
	if fresh && name != "" {
		w.noteFailure(access.NoteBlock(w.start.Machine.Dir, name, b))
	}
	return b, fresh
}

func (w *witness) noteFailure(err error) {
	if err != nil {
		w.TellOnce("the history for `show` cannot be written: " + err.Error())
	}
}

// refusals returns the latest blocks, newest first.
func (w *witness) refusals() []access.Block {
	w.mu.Lock()
	defer w.mu.Unlock()
	blocks := slices.Clone(w.recent)
	slices.Reverse(blocks)
	return blocks
}

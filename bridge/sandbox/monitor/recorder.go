package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/policy/system"
)

// Bounds on what a server can make the bridge log, and remember.
const (
	mostEvents = 1000
	mostRecent = 64
)

// recorder writes down what one sandbox reached and was refused: each different thing once.
type recorder struct {
	start *plan.Inputs
	tell  func(string)

	mu     sync.Mutex
	told   map[string]bool
	recent []history.Refusal // oldest first
}

// TellOnce logs text unless it has before, and reports whether it did.
func (r *recorder) TellOnce(text string) bool {
	r.mu.Lock()
	fresh := !r.told[text] && len(r.told) < mostEvents
	if fresh {
		r.told[text] = true
	}
	r.mu.Unlock()
	if fresh {
		r.tell(text)
	}
	return fresh
}

// Report takes the gateway's events.
func (r *recorder) Report(e egress.Event) {
	switch {
	case e.Refused != nil:
		r.refuse(r.hostRefusal(e.Host, e.Refused))
	case e.Failed != nil && r.holdsSecret(e.Host.Name):
		r.TellOnce("could not reach " + secretHost)
	case e.Failed != nil:
		r.TellOnce(fmt.Sprintf("could not reach %s: %v", e.Host, e.Failed))
	case r.holdsSecret(e.Host.Name):
		r.TellOnce("connected to " + secretHost)
	case r.TellOnce("connected to "+e.Host.String()) && r.start.Run.Name != "":
		r.noteFailure(history.NoteReached(r.start.Machine.Dir, r.start.Run.Name, e.Host))
	}
}

const (
	secretHost = "a host with one of the server's secrets in its name"
	secretPath = "a path with one of the server's secrets in it"
	// shortestSecret is where the transcript begins to mask, too.
	shortestSecret = 4
)

// holdsSecret ignores case, as host names have lost theirs.
func (r *recorder) holdsSecret(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(r.start.Secrets, func(secret string) bool {
		return len(secret) >= shortestSecret && strings.Contains(text, strings.ToLower(secret))
	})
}

func (r *recorder) hostRefusal(h network.Host, why error) history.Refusal {
	b := history.Refusal{Kind: history.Host, What: h.String(), Why: why.Error()}
	_, literal := h.Literal()
	ceiling := r.start.Policy.System
	switch remedy := egress.RemedyFor(h, why); {
	case system.Refused(why): // perhaps only the address that it leads to
		b.System = ceiling.Digest
	case r.start.Run.Net == network.None && r.start.Run.Name != "":
		b.Why = "its entry says --net none"
	case remedy == egress.NoRemedy, strings.HasSuffix(h.Name, ".arpa"):
	case remedy == egress.ListHost && !literal && (network.Host{Name: h.Name}).Covers(h):
		b.Grant = h.Name // with a port, it could also lead to the local network
		if strictly := ceiling.RefuseStrictly("hosts that are not listed"); strictly != nil {
			b.Why += ", and " + strictly.Error()
		}
	default:
		// Whoever owns a name decides where on the local network it leads.
		b.Grant, b.ByName, b.Risky = h.String(), remedy != egress.ListHost, remedy == egress.ListLocal && !literal
	}
	return b
}

// underEntry takes the offer out of a refusal that no grant would lift, as the entry itself keeps that path read-only.
func (r *recorder) underEntry(b history.Refusal) history.Refusal {
	for _, flag := range r.start.Run.Mounts {
		path, readOnly := launch.SplitMount(flag)
		path = files.Absolute(path, r.start.Rules.Home, r.start.Invocation.Dir)
		if readOnly && b.Kind == history.Path && b.OneClick() && path != "" && files.Within(b.Grant, path) {
			b.Why, b.Grant = "it is shared read-only, as its entry says --mount with :ro", ""
		}
	}
	return b
}

// refuse notes a refusal. It returns it as noted, and whether it was news.
func (r *recorder) refuse(b history.Refusal) (history.Refusal, bool) {
	b = r.underEntry(b).Under(r.start.Policy.System)
	b.At = time.Now()
	if r.holdsSecret(b.What) {
		b.What, b.Grant = secretHost, ""
		if b.Kind == history.Path {
			b.What = secretPath
		}
	}
	if r.holdsSecret(b.Why) {
		b.Why = "the connection names " + secretHost
	}
	r.mu.Lock()
	r.recent = slices.DeleteFunc(r.recent, func(old history.Refusal) bool { return old.ID() == b.ID() })
	r.recent = append(r.recent[max(0, len(r.recent)+1-mostRecent):], b)
	r.mu.Unlock()

	name, text := r.start.Run.Name, "refused "+b.String()
	switch command := b.Command(cmp.Or(name, "NAME")); {
	case command == "":
	case name == "":
		text += " (to grant it, run with --name NAME, then: " + command + ")"
	default:
		text += " (to grant it: " + command + ")"
	}
	fresh := r.TellOnce(text)
	if fresh && name != "" {
		r.noteFailure(history.NoteRefusal(r.start.Machine.Dir, name, b))
	}
	return b, fresh
}

func (r *recorder) noteFailure(err error) {
	if err != nil {
		r.TellOnce("the history for `show` cannot be written: " + err.Error())
	}
}

// refusals returns the latest refusals, newest first.
func (r *recorder) refusals() []history.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	refusals := slices.Clone(r.recent)
	slices.Reverse(refusals)
	return refusals
}

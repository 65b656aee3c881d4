package history

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

const (
	format = 1
	folder = "access"
	ext    = ".json"

	mostReached    = 200
	mostRefusals   = 20
	longestFailure = 300
	// lockWait keeps a bridge that is stopped while it writes from holding up the others.
	lockWait = 2 * time.Second
)

// History is what one server has done, over all its sandboxes.
type History struct {
	Format int `json:"format"`
	// Reached keeps the first hosts, so that a flood cannot push out those that the server depends on.
	Reached  []network.Host `json:"reached,omitempty"`
	More     bool           `json:"more,omitempty"`     // it has reached others too
	Refusals []Refusal      `json:"blocks,omitempty"`   // the latest, newest first
	Declined []string       `json:"declined,omitempty"` // the IDs of refusals to which the user said no, newest first

	PathRules *PathRules `json:"path_rules,omitempty"`
	Appeared  []string   `json:"appeared,omitempty"` // the latest, newest first

	Limits *Limits `json:"limits,omitempty"`

	// Browser says what held, in its latest sandbox, for one that it may start.
	Browser string `json:"browser,omitempty"`

	// Failure says why it last failed to start, or crashed. It is empty once the server has answered again.
	Failure string `json:"failure,omitempty"`
}

// Watched returns the folders whose files decide AllStanding. They need not exist.
func Watched(dir state.Dir) []string { return []string{dir.Path(folder), dir.Path("servers")} }

func path(dir state.Dir, name string) string { return dir.Path(folder, name+ext) }

// Read returns the history of the server called name, which is empty if it has none.
func Read(dir state.Dir, name string) (History, error) {
	var h History
	if err := launch.CheckName(name); err != nil {
		return h, err
	}
	if err := state.ReadJSON(path(dir, name), format, &h, &h.Format); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return History{}, hint.Default(err, "delete that file; it grants nothing")
	}
	return h, nil
}

func update(dir state.Dir, name string, change func(*History) (changed bool)) error {
	if err := launch.CheckName(name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	unlock, err := dir.Lock(ctx, folder+"-"+name)
	if err != nil {
		return err
	}
	defer unlock()
	// A file that a power cut has left unreadable is begun again.
	h, err := Read(dir, name)
	if errors.Is(err, state.ErrNewer) {
		return err
	}
	if h.Format = format; !change(&h) {
		return nil
	}
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if _, err := dir.Mkdir(folder); err != nil {
		return err
	}
	return atomicfile.Replace(path(dir, name), data, atomicfile.Options{Volatile: true})
}

// noteNews is update for what every start reports. It takes the lock only if something has changed.
func noteNews(dir state.Dir, name string, set func(*History)) error {
	known, err := Read(dir, name)
	now := known
	if set(&now); err == nil && reflect.DeepEqual(now, known) {
		return nil
	}
	return update(dir, name, func(h *History) bool {
		set(h)
		return true
	})
}

// NoteReached records a connection that was made.
func NoteReached(dir state.Dir, name string, host network.Host) error {
	return update(dir, name, func(h *History) bool {
		switch {
		case h.More, slices.Contains(h.Reached, host):
			return false
		case len(h.Reached) < mostReached:
			h.Reached = append(h.Reached, host)
		default:
			h.More = true
		}
		return true
	})
}

// NoteRefusal records a refusal.
func NoteRefusal(dir state.Dir, name string, b Refusal) error {
	return update(dir, name, func(h *History) bool {
		others := slices.DeleteFunc(h.Refusals, func(old Refusal) bool { return old.ID() == b.ID() })
		h.Refusals = append([]Refusal{b}, others[:min(len(others), mostRefusals-1)]...)
		return true
	})
}

// NoteFailure records why a server has failed, which must be free of secrets, or with "" that it works.
func NoteFailure(dir state.Dir, name, why string) error {
	why = plain.Cut(strings.Join(strings.Fields(why), " "), longestFailure)
	return noteNews(dir, name, func(h *History) { h.Failure = why })
}

// NoteBrowser records History.Browser.
func NoteBrowser(dir state.Dir, name, text string) error {
	return noteNews(dir, name, func(h *History) { h.Browser = text })
}

// Dismiss forgets a refusal, until it happens again in another sandbox.
func Dismiss(dir state.Dir, name, id string) error {
	return update(dir, name, func(h *History) bool {
		h.Refusals = slices.DeleteFunc(h.Refusals, func(b Refusal) bool { return b.ID() == id })
		return true
	})
}

// Standing returns the refusals that p has neither lifted nor confirmed, newest first.
func (h History) Standing(p *policy.Policy) []Refusal {
	var standing []Refusal
	for _, b := range h.Refusals {
		if b = b.Under(p.System); b.stands(p) {
			if b.WithPath != "" && p.Settles(b.WithPath) {
				b.WithPath = ""
			}
			standing = append(standing, b)
		}
	}
	return standing
}

// Unlisted returns the hosts that the server has reached, and would lose on p's allowlist.
func (h History) Unlisted(p *policy.Policy) []network.Host {
	hosts := slices.DeleteFunc(slices.Clone(h.Reached), func(r network.Host) bool { return p.Lists(r) || p.Denies(r) })
	slices.SortFunc(hosts, func(a, b network.Host) int { return strings.Compare(a.String(), b.String()) })
	return hosts
}

// ServerRefusal is a refusal, and whose it is.
type ServerRefusal struct {
	Server string
	Refusal
}

// AllStanding returns the standing refusals of every server, newest first. It leaves out those whose files cannot be
// read, which `show` reports.
func AllStanding(dir state.Dir) []ServerRefusal {
	var all []ServerRefusal
	files, _ := os.ReadDir(dir.Path(folder))
	for _, file := range files {
		name, ok := strings.CutSuffix(file.Name(), ext)
		h, _ := Read(dir, name)
		if !ok || len(h.Refusals) == 0 {
			continue
		}
		if p, err := policy.Effective(dir, name); err == nil {
			for _, b := range h.Standing(p) {
				all = append(all, ServerRefusal{name, b})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ServerRefusal) int { return b.At.Compare(a.At) })
	return all
}

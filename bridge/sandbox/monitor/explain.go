package monitor

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/plain"
)

// mostNamed is how many refusals one explanation names.
const mostNamed = 3

// Explain says what the sandbox refused that may have made a request fail, or returns "". The request was made at
// since and named values, and complaint is what the server answered. during is false if it names only older refusals.
//
// The text is for the client, and so for a model. It has no `allow` command, which a model with a shell would run:
// a server could then have any host by trying it.
func (m *Monitor) Explain(since time.Time, values []string, complaint string) (note string, during bool) {
	if m.sandbox != nil {
		m.sandbox.Settle()
		m.NoteServed(complaint)
		m.noteListeners()
	}
	var refusals []history.Refusal
	if m.Policy.Traits().Egress {
		refusals = m.hostsNamed(values, complaint)
	}
	if m.visible != nil {
		refusals = append(refusals, m.pathsNamed(since, values, complaint)...)
		m.notePaths(complaint, true)
		m.notePrograms(complaint)
	}
	refusals = append(refusals, m.NoteVariables(complaint)...)
	mentioned := strings.ToLower(complaint + " " + strings.Join(values, " "))
	for _, b := range m.refusals() {
		h, err := network.Parse(b.What)
		// A server may remember a failed lookup, and not try again.
		remembered := err == nil && b.Kind == history.Host && h.Port == 0 && strings.Contains(mentioned, h.Name) && m.Egress().Foresee(h) != nil
		known := slices.ContainsFunc(refusals, func(old history.Refusal) bool { return old.ID() == b.ID() || strings.HasPrefix(old.What, b.What+":") })
		if (!b.At.Before(since) || remembered || m.unnamed(b) || m.alwaysLacked(b)) && !known && !passing(b) {
			refusals = append(refusals, b)
		}
	}
	during = slices.ContainsFunc(refusals, func(b history.Refusal) bool { return !b.At.Before(since) })
	return strings.TrimSpace(m.note(since, refusals, complaint, "") + m.respellings(values)), during
}

// respellings says where the server has the paths that a request named in Windows' way. A call is passed on as it is.
func (m *Monitor) respellings(values []string) (lines string) {
	for _, value := range values {
		if m.visible == nil || !filepath.IsAbs(value) || filepath.VolumeName(value) == "" || strings.Count(lines, "\n") == mostNamed {
			continue
		}
		if shown := m.visible.Spell(value); shown != "" {
			lines += "\nmcp-sandbox: the server runs on Linux, where " + plain.Line(value) + " is " + plain.Line(plan.Inside(shown))
		}
	}
	return lines
}

func (m *Monitor) whereToDecide() string {
	if m.Run.Name == "" {
		return "The server's log tells them how."
	}
	return "`mcp-sandbox show " + m.Run.Name + "` tells them how."
}

// Refused names the latest of what the sandbox refused, for a server that has ended. It is "" if there was nothing.
func (m *Monitor) Refused() string {
	var names []string
	for _, b := range m.refusals() {
		names = append(names, b.Subject())
	}
	return strings.Join(names[:min(len(names), mostNamed)], ", ")
}

// hostsNamed finds the refusals that the gateway does not report: a port where nothing listens yet, or any closed one under gVisor.
func (m *Monitor) hostsNamed(values []string, complaint string) (refusals []history.Refusal) {
	rules := m.Egress()
	for _, value := range values {
		for _, h := range policy.HostsIn(value) {
			_, literal := h.Literal()
			// A name's lookup is seen, and main.go:42 is no host.
			if !literal && ((network.Host{Name: h.Name}).Covers(h) || !strings.Contains(value, "://")) {
				continue
			}
			why := rules.Foresee(h)
			if why == nil || len(refusals) >= mostNamed || !connectionTrouble(complaint) || slices.Contains(m.latest().policy.Listen, h.Port) {
				continue
			}
			b, _ := m.refuse(m.hostRefusal(h, why))
			refusals = appendRefusal(refusals, b)
		}
	}
	return refusals
}

func (m *Monitor) pathsNamed(since time.Time, values []string, complaint string) (refusals []history.Refusal) {
	for _, value := range values {
		lack := m.visible.Lacks(value)
		if lack == nil || len(refusals) >= mostNamed || !fileTrouble(lack, complaint) {
			continue
		}
		// The guest has seen whether the server wanted to write.
		if slices.ContainsFunc(m.lacked(), func(b history.Refusal) bool { return b.What == lack.Path && !b.At.Before(since) }) {
			continue
		}
		b, _ := m.refuse(pathRefusal(lack))
		refusals = appendRefusal(refusals, b)
	}
	return refusals
}

func appendRefusal(refusals []history.Refusal, b history.Refusal) []history.Refusal {
	return append(slices.DeleteFunc(refusals, func(old history.Refusal) bool { return old.ID() == b.ID() }), b)
}

func pathRefusal(lack *policy.Lack) history.Refusal {
	return history.Refusal{Kind: history.Path, What: lack.Path, Why: lack.Why, Grant: lack.Grant, Project: lack.Project, WithProject: lack.WithProject, Risky: lack.Risky}
}

// connectionTrouble reports whether a complaint could be about a connection. Node's is empty for localhost.
func connectionTrouble(complaint string) bool {
	matched, _ := regexp.MatchString(`(?i)^\W*(\w*error)?\W*$|conn|fetch|refused|reach|network|socket|dial|resolve|timed? ?out|ENOTFOUND|EAI_|ERR_`, complaint)
	return matched
}

func fileTrouble(lack *policy.Lack, complaint string) bool {
	words := `(?i)EROFS|EACCES|read-only|permission denied|not permitted`
	if !lack.ReadOnly {
		words += `|ENOENT|no such|(not|n.t) exist|not found|denied|not allowed|` + regexp.QuoteMeta(strings.ToValidUTF8(filepath.Base(lack.Path), "."))
	}
	matched, _ := regexp.MatchString(words, complaint)
	return matched
}

// aRoot begins the reason for refusing a root, which the server has not tried.
const aRoot = "it is one of the client's roots, but "

// Roots decides what a server is told when it asks for its client's roots, which are paths of the host. Servers put
// these in place of their own folders, so it gets those that it can see, and then its other shared folders. seen has
// each root's path in the sandbox, or "" if it is left out.
func (m *Monitor) Roots(roots []string) (seen, others []string) {
	others = slices.Clone(m.copied)
	if m.visible == nil {
		return make([]string, len(roots)), others
	}
	for _, root := range roots {
		lack := m.visible.Lacks(root)
		switch shown := m.visible.Spell(root); {
		case shown != "":
			seen = append(seen, plan.Inside(shown))
		case files.OffDrive(root):
			m.TellOnce("the client's root " + root + " is left out: it is not on a drive of this machine")
			seen = append(seen, "")
		case lack != nil && peek.Exists(root):
			lack.Why = aRoot + lack.Why
			m.refuse(pathRefusal(lack))
			seen = append(seen, "")
		case peek.Exists(root):
			m.TellOnce("the client's root " + root + " is left out: it cannot be shared")
			seen = append(seen, "")
		default:
			seen = append(seen, plan.Inside(root)) // of a remote workspace, say: it is no more missing than on the host
		}
	}
	for _, folder := range m.visible.Folders() {
		covers := func(root string) bool {
			return root != "" && strings.HasPrefix(plan.Inside(folder)+"/", strings.TrimSuffix(path.Clean(root), "/")+"/")
		}
		if !slices.ContainsFunc(seen, covers) && !slices.ContainsFunc(others, covers) {
			others = append(others, plan.Inside(folder))
		}
	}
	return seen, others
}

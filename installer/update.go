package installer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"mcp-sandbox/bridge"
	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/progress"
)

// Advance is what became of a server in an update.
type Advance string

// The outcomes of an update.
const (
	Advanced   Advance = "updated"
	UpToDate   Advance = "up to date"
	KeptOld    Advance = "kept"
	PassedOver Advance = "skipped"

	// These are the outcomes of a check, with UpToDate and PassedOver.
	Available Advance = "update available"
	Unchecked Advance = "failed"
)

// Update is the outcome for one server, however many clients launch it.
type Update struct {
	Name     string
	From, To string
	Result   Advance
	Reason   string

	candidate store.Candidate
	tools     *pins.Comparison
	decision  Decision
}

// Update moves the selected servers to the newest versions that their entries allow, each only if it then starts.
// It goes on to remove the stores that no server uses. No config changes.
func (in *Installer) Update(ctx context.Context, sel Selection, onProgress progress.Func, reviewer Reviewer) ([]*Update, store.Cleaned, error) {
	_, report, _, err := in.begin(ctx, sel, true)
	if err != nil {
		return nil, store.Cleaned{}, err
	}
	// A registry's login may have been renewed in the user's shell.
	m, err := machine.New(in.state, in.environ)
	if err == nil {
		err = m.Survey(ctx, "")
	}
	if err != nil {
		return nil, store.Cleaned{}, err
	}
	updates, err := eachToUpdate(ctx, report, sel, func(s *Server, u *Update) {
		onProgress.Begin(0, 0, "Trying the newest %s in its sandbox", s.Name)
		in.try(ctx, s, u, onProgress)
	})
	if err != nil {
		return nil, store.Cleaned{}, err
	}
	reviewTools(updates, reviewer)
	keepWhatStarted(ctx, updates)
	pinTools(ctx, updates)
	cleaned, err := in.cleanStores()
	return updates, cleaned, err
}

// CheckUpdates says what Update would move the selected servers to. It installs and changes nothing.
func (in *Installer) CheckUpdates(ctx context.Context, sel Selection, onProgress progress.Func) ([]*Update, error) {
	_, report, _, err := in.begin(ctx, sel, true)
	if err != nil {
		return nil, err
	}
	return eachToUpdate(ctx, report, sel, func(s *Server, u *Update) {
		if u.Reason = whyNotCheck(s); u.Reason != "" {
			return
		}
		onProgress.Begin(0, 0, "Looking for a newer %s", s.Name)
		var newest store.Newest
		request, done, err := in.requestFor(in.started(s))
		if err == nil {
			defer done()
			newest, err = bridge.Newest(ctx, request)
		}
		switch u.From, u.To, u.Reason = newest.From, newest.To, newest.Skipped; {
		case err != nil:
			u.Result, u.Reason = Unchecked, s.scrub(hint.Text(err))
		case newest.Differs:
			u.Result = Available
		case newest.Skipped == "":
			u.Result = UpToDate
		}
	})
}

// whyNotCheck passes over what has no version to look up.
func whyNotCheck(s *Server) string {
	switch kind := s.wants.Command.Kind; {
	case kind != launch.NPM && kind != launch.PyPI:
		return "only npm and PyPI packages can be checked without installing"
	case s.Policy != "" && !backend.Chosen(s.prefix.run.Backend) && (s.policy == nil || !backend.Chosen(s.policy.Backend)):
		return "it has never been started" // and a look would store its backend
	}
	return ""
}

// eachToUpdate returns an outcome for each selected server. Those that are not passed over are left to visit.
func eachToUpdate(ctx context.Context, report *Report, sel Selection, visit func(*Server, *Update)) (updates []*Update, err error) {
	seen := map[string]bool{}
	for _, s := range report.servers() {
		key := fingerprint([]string{s.Policy}, s.Command)
		if !sel.has(s) || seen[key] || s.Status != Sandboxed && len(sel.Names) == 0 {
			continue
		}
		u := &Update{Name: s.Name, Result: PassedOver, Reason: whyNotUpdate(s, len(sel.Names) > 0)}
		if u.Reason == "" {
			// Another client's entry for it, which was passed over, is covered by this one.
			updates = slices.DeleteFunc(updates, func(old *Update) bool { return old.Name == s.Name && old.Result == PassedOver })
			seen[key] = true
			visit(s, u)
		}
		updates = append(updates, u)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return updates, nil
}

// cleanStores removes the stores that no entry of any client uses.
func (in *Installer) cleanStores() (store.Cleaned, error) {
	all, err := in.Scan(Selection{})
	if err != nil {
		return store.Cleaned{}, err
	}
	// A config that cannot be read may launch any of them.
	unsure := slices.ContainsFunc(all.Files, func(f *File) bool { return f.Error != "" })
	return store.Clean(in.state, func(name string) bool {
		return unsure || slices.ContainsFunc(all.servers(), func(s *Server) bool { return s.Policy == name })
	}, 0), nil
}

// whyNotUpdate passes over what the user may never have approved, unless they name it.
func whyNotUpdate(s *Server, named bool) string {
	switch {
	case s.Status != Sandboxed:
		return "it is " + string(s.Status)
	case s.wants.Command.Kind == launch.Host:
		return "its code is on this machine"
	case slices.ContainsFunc(s.Command, func(word string) bool { return strings.Contains(word, "${workspaceFolder") }) && s.file.Project == "":
		return "it needs an open project"
	case s.Disabled && !named:
		return "it is disabled; name it to update it"
	case s.file.Scope == clients.Project && !named:
		return "it belongs to a project; name it to update it"
	}
	return ""
}

// started returns what a client starts for a sandboxed server.
func (in *Installer) started(s *Server) clients.Process {
	process := in.process(s, s.entry.Started().Command[len(s.wrapper):])
	if process.Dir == "" {
		process.Dir = s.Project
	}
	return process
}

func (in *Installer) try(ctx context.Context, s *Server, u *Update, progress io.Writer) {
	request, done, err := in.requestFor(in.started(s))
	if err == nil {
		defer done()
		request.Candidate = &u.candidate
		u.tools, err = bridge.Compare(ctx, request, progress)
	}
	u.From, u.To = u.candidate.From, u.candidate.To
	switch {
	case err != nil:
		u.Result, u.Reason = KeptOld, s.scrub(hint.Text(err))
	case u.candidate.Key == "":
		u.Reason = cmp.Or(s.scrub(u.candidate.Skipped), "its code is on this machine")
	case u.candidate.Keep == nil:
		u.Result = UpToDate
	default:
		u.Result = Advanced
	}
}

// keepWhatStarted moves the locked versions. Servers that share one move together or not at all.
func keepWhatStarted(ctx context.Context, updates []*Update) {
	for _, u := range updates {
		if u.Result != Advanced {
			continue
		}
		if i := slices.IndexFunc(updates, func(o *Update) bool { return o.Result == KeptOld && o.candidate.Key == u.candidate.Key }); i >= 0 {
			u.Result, u.Reason = KeptOld, fmt.Sprintf("%s runs the same package, and could not be updated", updates[i].Name)
		} else if err := u.candidate.Keep(ctx); err != nil {
			u.Result, u.Reason = KeptOld, hint.Text(err)
		}
	}
}

// Decision is the user's word on what a new version does to a server's tools.
type Decision int

// The decisions.
const (
	Postpone Decision = iota // switch, and leave the changes to approve
	Approve
	Decline // stay on the old version
)

// Reviewer is shown each new version whose tools or instructions differ, before any is switched to.
type Reviewer func(*Update, *pins.Review) Decision

func reviewTools(updates []*Update, reviewer Reviewer) {
	for _, u := range updates {
		if u.Result != Advanced {
			continue
		}
		if review := u.tools.Review(); review.Diff() != "" {
			if u.decision = reviewer(u, review); u.decision == Decline {
				u.Result, u.Reason = KeptOld, "its changes were not approved"
			}
		}
	}
}

// pinTools stores what the versions that are now in use said. If that fails, their next launch does it.
func pinTools(ctx context.Context, updates []*Update) {
	for _, u := range updates {
		if u.Result != Advanced && u.Result != UpToDate {
			continue
		}
		review, err := u.tools.Review(), u.tools.Keep(ctx)
		if err == nil && u.decision == Approve {
			err = review.Approve(ctx)
		} else if err == nil && !review.Empty() {
			u.Reason = fmt.Sprintf("to review: %s (mcp-sandbox approve %s)", review.Flag(), review.Flag().Name)
		}
		if err != nil {
			u.Reason = hint.Text(err)
		}
	}
}

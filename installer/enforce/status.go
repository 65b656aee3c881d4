package enforce

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
)

// Status is what the clients' lists do now.
type Status struct {
	Clients []ClientStatus `json:"clients"`
	// NoList has the ids of the clients in which nothing can be stopped.
	NoList []string `json:"no_list"`
}

// State sums a client up.
type State string

// The states.
const (
	StateOff       State = "off"
	StateOn        State = "on"
	StateWaiting   State = "waiting" // for an administrator, and until then it stops nothing
	StateOutOfStep State = "out-of-step"
)

// ClientStatus is what one client's list does now.
type ClientStatus struct {
	Client string `json:"client"`
	Name   string `json:"name"`
	State  State  `json:"state"`
	// Tried is false if all this is from the client's source, and it was never run.
	Tried      bool     `json:"tried"`
	Files      []string `json:"files"`
	Stopped    []string `json:"stopped"`
	NotStopped []string `json:"not_stopped"`
	// Refused names the entries that are not sandboxed, and do not start.
	Refused  []string   `json:"refused"`
	Problems []Problem  `json:"problems"`
	Notes    []string   `json:"notes"`
	Admin    *AdminStep `json:"administrator,omitempty"`
}

// Problem is one way in which a list is not as it should be.
type Problem struct {
	Client string `json:"client"`
	Detail string `json:"detail"`
	Fix    string `json:"fix"`
}

func (p Problem) String() string { return p.Detail + " (hint: " + p.Fix + ")" }

// ForAdmin reports whether the administrator's step is the problem's fix.
func (c ClientStatus) ForAdmin(p Problem) bool {
	return c.Admin != nil && strings.HasSuffix(p.Fix, c.Admin.Command)
}

// OK reports whether each client is on or off, as it was told to be.
func (s *Status) OK() bool {
	return !slices.ContainsFunc(s.Clients, func(c ClientStatus) bool { return c.State != StateOn && c.State != StateOff })
}

// Status reads the lists of the client with that id, or for "" of all. It changes nothing.
func (k Keeper) Status(id string) (*Status, error) {
	status := &Status{Clients: []ClientStatus{}, NoList: []string{}}
	for _, c := range clients.All() {
		if !Supports(c.ID) && (id == "" || id == c.ID) {
			status.NoList = append(status.NoList, c.ID)
		}
	}
	return status, k.each(id, nil, func(j *job) error {
		status.Clients = append(status.Clients, j.status())
		return nil
	})
}

func leftAlone(foreign string) string {
	return "an administrator's list in " + foreign + " decides what starts, and is left alone"
}

func (j *job) status() ClientStatus {
	v := j.read(j)
	c := ClientStatus{
		Client: j.id, Name: j.client.Name, State: StateOff, Tried: !v.untried,
		Files: []string{}, Stopped: []string{}, NotStopped: []string{}, Refused: []string{}, Problems: []Problem{}, Notes: []string{},
	}
	if v.foreign != "" {
		c.Notes = append(c.Notes, leftAlone(v.foreign))
	}
	if !j.active() {
		if names := j.names(func(s Server) bool { return s.Standing == Admit && s.Bridged && !v.starts(s) }); len(names) > 0 {
			c.Notes = append(c.Notes, "a list that enforce does not keep stops these sandboxed servers: "+strings.Join(names, ", "))
		}
		return c
	}
	for _, l := range j.record.lists(j.id) {
		if configfile.LooksSynced(l.Path) {
			c.Notes = append(c.Notes, l.Path+" looks synced, and on another machine the list would stop that machine's servers")
		}
	}
	c.Notes = append(c.Notes, v.notes...)
	var err error
	if c.Admin, err = j.adminStep(); err != nil {
		c.Notes = append(c.Notes, hint.Text(err))
	}
	c.State, c.Files, c.Problems = StateOn, append(c.Files, v.files...), append(c.Problems, j.lapses(v)...)
	switch {
	case len(c.Problems) > 0:
		c.State = StateOutOfStep
	case j.waiting():
		c.State = StateWaiting
		c.Problems = append(c.Problems, j.problem(j.adminFix(errors.New(j.client.Name+" stops nothing until an administrator installs its list"))))
	}
	if !v.closed() || v.foreign != "" {
		c.NotStopped = append(c.NotStopped, "any server")
		return c
	}
	c.Stopped, c.NotStopped = v.stops, v.holes
	c.Refused = append(c.Refused, j.names(func(s Server) bool { return s.Standing != Admit && v.stopped(s) })...)
	if names := j.names(func(s Server) bool { return s.Standing != Admit && !v.stopped(s) }); len(names) > 0 {
		c.NotStopped = append(c.NotStopped, "these entries, which are not sandboxed or are suspect: "+strings.Join(names, ", "))
	}
	if names := j.names(func(s Server) bool { return s.Accepted && v.starts(s) }); len(names) > 0 {
		c.NotStopped = append(c.NotStopped, "these entries, which you exempted or undid: "+strings.Join(names, ", "))
	}
	if j.user != nil && j.user.anyRemote != nil && v.starts(Server{}) {
		c.NotStopped = append(c.NotStopped, "remote servers")
	}
	if names := j.names(func(s Server) bool { return s.Standing == Admit && !v.starts(s) && j.userForbids(s) }); len(names) > 0 {
		c.Notes = append(c.Notes, "your own list does not allow "+strings.Join(names, ", "))
	}
	return c
}

func (j *job) waiting() bool { return j.user == nil && !j.installed() }

// names returns those of the entries that are switched on and fit.
func (j *job) names(fits func(Server) bool) (names []string) {
	for _, s := range j.Servers {
		if !s.Disabled && fits(s) && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (j *job) problem(err error) Problem {
	return Problem{Client: j.id, Detail: err.Error(), Fix: cmp.Or(hint.Of(err), j.switchCommand(j.on()))}
}

// lapses returns how the lists differ from what the configs call for.
func (j *job) lapses(v view) (problems []Problem) {
	add := func(err error) {
		if p := j.problem(err); !slices.Contains(problems, p) {
			problems = append(problems, p)
		}
	}
	name := j.client.Name
	for _, err := range v.unread {
		add(err)
	}
	switch path := j.unrecorded(); {
	case path != "":
		add(hint.With(fmt.Errorf("%s obeys our list in %s, which nothing here keeps in step", name, path), "%s, or off", j.switchCommand(true)))
		return problems
	case !j.on():
		add(j.adminFix(fmt.Errorf("enforce is off, but %s still obeys our list in %s", name, j.machinePath())))
	case v.foreign != "":
		add(hint.With(fmt.Errorf("%s now has an administrator's list in %s, which ours could widen", name, v.foreign), "%s", j.switchCommand(false)))
	case j.user != nil && !v.closed() && len(v.unread) == 0:
		add(fmt.Errorf("%s has settings without the list, and stops nothing", name))
	}
	shutOut := func(s Server) bool { return s.Standing == Admit && !v.starts(s) && !j.userForbids(s) }
	if names := j.names(shutOut); v.administered && len(names) > 0 { // one step mends all
		add(j.whyShutOut(v, Server{Name: strings.Join(names, ", ")}))
	}
	for _, s := range j.Servers {
		switch {
		case s.Disabled:
		case !v.administered && shutOut(s):
			add(j.whyShutOut(v, s))
		case s.Standing == Refuse && v.closed() && !v.stopped(s) && j.stillListed(v, s):
			err := fmt.Errorf("the list of %s still allows %s, which is not sandboxed", name, s.Name)
			if v.administered {
				err = j.adminFix(err)
			}
			add(err)
		}
	}
	return problems
}

// stillListed reports whether a server that should not start would be stopped if the lists were written anew.
func (j *job) stillListed(v view, s Server) bool {
	if v.administered {
		step, _ := j.adminStep()
		return j.on() && step != nil && !j.machine.admits([]byte(step.Content), s)
	}
	return slices.ContainsFunc(j.record.lists(j.id), func(l *keptList) bool {
		c, err := j.plan(l, true)
		return err == nil && !c.same && j.user.listed(c.file.Raw, s) && !j.user.listed(c.raw, s)
	})
}

// userForbids reports whether a list that the user had before leaves the server out.
func (j *job) userForbids(s Server) bool {
	return slices.ContainsFunc(j.record.lists(j.id), func(l *keptList) bool {
		_, root, _ := j.settings(l.Path)
		return j.user.forbids(l, root, s)
	})
}

// whyShutOut explains that a server does not start, though it should.
func (j *job) whyShutOut(v view, s Server) error {
	err := fmt.Errorf("%s does not start %s, which its allow-list lacks", j.client.Name, s.Name)
	if v.administered {
		return j.adminFix(err)
	}
	if j.userForbids(s) {
		return hint.With(err, "add it to the list that you had before enforce")
	}
	for _, l := range j.record.lists(j.id) {
		c, failure := j.plan(l, true)
		if failure = cmp.Or(failure, c.withheld); failure != nil {
			return fmt.Errorf("%s: %w", err.Error(), failure)
		} else if !c.same {
			return hint.With(err, "%s", j.switchCommand(true))
		}
	}
	return hint.With(err, "add its command, with its variables filled in, to the list in %s", strings.Join(v.files, " and "))
}

// adminFix gives err the next step for the machine's file.
func (j *job) adminFix(err error) error {
	switch step, failure := j.adminStep(); {
	case failure != nil:
		return hint.Default(fmt.Errorf("%s, and %w", err.Error(), failure), "have an administrator edit that file")
	case step == nil:
		return hint.With(err, "rename it, if another entry has its name")
	case step.Command == j.switchCommand(j.on()):
		return hint.With(err, "%s", step.Command)
	default:
		return hint.With(err, "as an administrator: %s", step.Command)
	}
}

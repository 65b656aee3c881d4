package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/policy/variables"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// Refusal is something that an entry names and does not get.
type Refusal struct {
	Flag  string // the flag of `allow` that grants it, or "" if nothing can
	Value string
	Why   error
}

// Subject returns what is refused: the value, without the :ro of a path.
func (r Refusal) Subject() string {
	if r.Flag == "--project" {
		return "the open project"
	}
	return strings.TrimSuffix(r.Value, ":ro")
}

// Under returns the refusal without its offer, if the machine policy denies its path or its host too.
func (r Refusal) Under(ceiling system.Policy) Refusal {
	var why error
	if h, err := network.Parse(r.Value); r.Flag == "--host" && err == nil {
		why = ceiling.RefuseHost(h)
	} else if r.Flag == "--path" {
		why = ceiling.RefusePath(r.Subject())
	}
	if why != nil {
		return Refusal{"", r.Value, why}
	}
	return r
}

// Err explains the refusal to the user of the server called name.
func (r Refusal) Err(name string) error {
	err := fmt.Errorf("%s is not granted: %w", r.Subject(), r.Why)
	switch {
	case r.Flag == "":
		return err
	case r.Flag == "--project":
		return hint.With(needsAllow{err}, "mcp-sandbox allow %s --project=ro", name)
	case name == "":
		return hint.With(err, "run with --name NAME, then: mcp-sandbox allow NAME %s %s", r.Flag, plain.Word(r.Value))
	}
	return hint.With(needsAllow{err}, "mcp-sandbox allow %s %s %s", name, r.Flag, plain.Word(r.Value))
}

// needsAllow is a refusal that `allow` lifts.
type needsAllow struct{ error }

func allowMends(err error) bool { return errors.As(err, &needsAllow{}) }

// Infer returns the least policy under which the entry should work, and what it names in vain. With strict, a
// server gets only the hosts in its entry and in its row of the catalog.
func Infer(r *files.Rules, e Invocation, strict bool) (*Policy, []Refusal) {
	p := &Policy{
		Format:  format,
		Program: e.program(r.Home),
		Code:    localCode(r, e),
		Project: e.Project,
		Config:  e.Config,
		Env:     slices.Sorted(maps.Keys(e.Env)),
		Net:     network.Public,
		Pins:    PinChanged, // spelled out, so that the file shows how to change it
		Limits:  Limits{}.withDefaults(),
		Plugin:  e.Plugin.Plugin,
	}
	if p.Plugin.Root != "" {
		p.Code = "" // it reads the whole plugin
	}
	if strict {
		p.Pins = PinStrict
	}
	p.inferFromOwnRow(e)
	r = ownRules(r, p, e, e.knownData(r.Home))
	var refused []Refusal
	note := func(refusal *Refusal) {
		if refusal != nil && !slices.ContainsFunc(refused, func(r Refusal) bool { return r.Value == refusal.Value }) {
			refused = append(refused, *refusal)
		}
	}
	if e.Project != "" {
		note(inferShare(r, p, e.Project, false))
	}
	if e.NamesDir {
		p.Dir = e.Dir
		note(inferPath(r, p, ".", e.Dir))
	}
	for _, value := range e.values() {
		for _, s := range spellings(value) {
			note(p.asUsers(e.Plugin.Chose(s.Text, r), func() *Refusal { return inferPath(r, p, s.Text, e.Dir) }))
		}
	}
	chosen := Invocation{Command: launch.Command{Args: e.Plugin.Chosen}}.plainHosts()
	for _, h := range e.hosts() {
		note(p.asUsers(slices.Contains(chosen, h), func() *Refusal { return p.inferHost(h) }))
	}
	p.VariablePaths, p.VariableHosts = appendNew(p.VariablePaths, e.handedOnPaths()...), e.leavesHostsOpen()
	if p.Plugin.Root != "" {
		if slices.ContainsFunc(p.VariablePaths, projectVariable().MatchString) {
			note(&Refusal{"--project", "", plugin.ErrOutside})
		}
		p.VariablePaths = nil
	}
	if w, _ := variables.Place(e.Command.Wrapper, e.Env, r.Home, e.Dir, p.Confinement(), p.System.RefusePath); e.byStranger() { // a launch reports the error
		for _, secrets := range w.Fetches(e.Command.Variables(e.Env)) {
			note(&Refusal{"--fetch", secrets, variables.ErrUnconfirmed})
		}
	}
	for _, refusal := range inferKnown(r, p, e, strict) {
		note(refusal)
	}
	if strict {
		if p.Net = network.Allowlist; !p.namesHosts() {
			p.Net = network.None
		}
	}
	inferDocker(r, p, e, note)
	if p.Known.Checked == "" && e.Command.Kind != launch.Image {
		p.OwnBrowser = new(true)
	}
	if p.Plugin.Root == "" {
		inferOwnFiles(r, p, e, note)
	}
	p.CallTimeout.Duration = cmp.Or(e.CallTimeout, p.CallTimeout.Duration)
	if p.CallTimeout.Duration == 0 && !strict && p.Net != network.None {
		p.CallTimeout.Duration = networkCallTimeout
	}
	if p.Plugin.Server != "" { // whatever its next version runs
		p.Program = "plugin:" + p.Plugin.Name + " " + p.Plugin.Server
	}
	p.Inferred = p.networkPrint()
	return p, refused
}

// asUsers infers. What the user has chosen in a plugin's settings is judged as if their own entry named it.
func (p *Policy) asUsers(chosen bool, infer func() *Refusal) *Refusal {
	if own := p.Plugin; chosen {
		p.Plugin = plugin.Plugin{}
		defer func() { p.Plugin = own }()
	}
	return infer()
}

func inferPath(r *files.Rules, p *Policy, text, dir string) *Refusal {
	path := pattern(text, r.Home, dir)
	switch {
	case path == "":
		return nil
	case !hasVariable(path):
		return inferNamed(r, p, path)
	case !noPathName().MatchString(path):
		p.VariablePaths = appendNew(p.VariablePaths, path)
	}
	return nil
}

// inferShare grants an absolute path that an entry names, if it exists and the rules let it through.
func inferShare(r *files.Rules, p *Policy, path string, readOnly bool) *Refusal {
	resolved := files.Resolve(path)
	if files.OffDrive(resolved) {
		return &Refusal{"", path, r.Forbid(resolved)}
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return nil // most such strings are not paths at all
	}
	if err := r.Forbid(resolved); err != nil {
		return &Refusal{"", path, err}
	}
	if err := p.refuseOutside(resolved); err != nil {
		return &Refusal{"--path", path, err}
	}
	if p.Plugin.Holds(resolved) {
		return nil
	}
	if err := r.RefuseNew(path, info.Mode()); err != nil {
		return &Refusal{"--path", path, err}
	}
	share := Share{Path: path, Resolved: resolved, ReadOnly: readOnly || !info.IsDir(), Inferred: true}
	if !p.covers(share) {
		p.Shares = append(p.Shares, share)
	}
	return nil
}

// DropRefused takes away the inferred shares that the rules have come to refuse, each of which stops every launch. It
// returns the refusals that are not among those told already.
func (p *Policy) DropRefused(r *files.Rules, e Invocation, told []Refusal) (refused []Refusal) {
	r = ownRules(r, p, e, p.carriedData())
	p.Shares = slices.DeleteFunc(slices.Clone(p.Shares), func(s Share) bool {
		info, err := os.Stat(s.Path)
		if err != nil || !s.Inferred || r.Forbid(files.Resolve(s.Path)) != nil {
			return false
		}
		err = r.Refuse(s.Path, info.Mode())
		if err != nil && !slices.ContainsFunc(told, func(t Refusal) bool { return files.Within(s.Path, t.Subject()) }) {
			refused = append(refused, Refusal{"--path", s.flag(), err})
		}
		return err != nil
	})
	return refused
}

// covers reports whether the server has share already.
func (p *Policy) covers(share Share) bool {
	return slices.ContainsFunc(p.Shares, func(s Share) bool {
		return files.SamePath(s.Path, share.Path) && (share.ReadOnly || !s.ReadOnly)
	})
}

// inferHost grants a host that an entry names.
func (p *Policy) inferHost(h network.Host) *Refusal {
	class := network.Global
	if ip, ok := h.Literal(); ok {
		class = network.Classify(ip)
	}
	switch {
	case class == network.LinkLocal:
		return &Refusal{"--host", h.String(), errors.New("it is a link-local or metadata address")}
	case p.Confinement() == "":
		p.Hosts = appendNew(p.Hosts, h)
	case class == network.Global:
		p.PublicHosts = appendNew(p.PublicHosts, h)
	default:
		return &Refusal{"--host", h.String(), errors.New(p.stranger() + " gets no local address")}
	}
	return nil
}

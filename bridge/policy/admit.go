package policy

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// Admit returns p as narrowed by the flags of a run. It refuses to lend p to other code or another project, and
// refuses flags that ask for more than p holds.
func Admit(r *files.Rules, p *Policy, run launch.Run, e Invocation) (*Policy, error) {
	// A launch knows its plugin only if it has read its command from there.
	if (e.Config != "" || p.Plugin.Server+e.Plugin.Server != "") && (p.Plugin.Name != e.Plugin.Name || p.Plugin.Server != e.Plugin.Server) {
		return nil, hint.With(fmt.Errorf("the policy %s is for another server, or another plugin's", run.Name),
			"mcp-sandbox sandbox-all gives the entry a policy of its own")
	}
	if p.Plugin.Server == "" && !p.isFor(e, r.Home) {
		return nil, hint.With(fmt.Errorf("the policy %s is for %s, not for %s", run.Name, p.Program, e.program(r.Home)),
			"mcp-sandbox sandbox-all gives the entry a policy of its own")
	}
	if otherProject(r, p, e) {
		return nil, hint.With(fmt.Errorf("the policy %s is not for the project %s", run.Name, cmp.Or(e.Project, e.Dir)),
			"mcp-sandbox sandbox-all gives the entry a policy of its own")
	}
	if flag := excess(r, p, run, e.Dir); flag != "" {
		return nil, hint.With(fmt.Errorf("%s asks for more than the policy %s grants", flag, run.Name),
			"remove the flag, or widen the policy with mcp-sandbox allow %s or in its file", run.Name)
	}
	narrow := *p
	routes, _ := run.Routes()
	narrow.Secrets = p.withSecrets(routes)
	narrow.Net = cmp.Or(run.Net, p.Net)
	narrow.TTL, narrow.Idle, narrow.CallTimeout = cmp.Or(run.TTL, p.TTL), cmp.Or(run.Idle, p.Idle), cmp.Or(run.CallTimeout, p.CallTimeout)
	narrow.Runtime = cmp.Or(run.Runtime, p.Runtime)
	narrow.Shares = slices.Clone(p.Shares)
	if p.Plugin.Server != "" {
		narrow.FollowPlugin(e)
	}
	for _, m := range run.Mounts {
		if share := mountFlag(r, m, e.Dir); share.ReadOnly {
			for i, s := range narrow.Shares {
				narrow.Shares[i].ReadOnly = s.ReadOnly || files.Within(s.Path, share.Path)
			}
		}
	}
	return &narrow, nil
}

// otherProject reports whether e belongs to another project than p. sandbox-all knows an entry's project from its
// config. A launch knows only its working directory, and clients also start servers in folders of no project.
func otherProject(r *files.Rules, p *Policy, e Invocation) bool {
	if e.Config != "" {
		return files.Resolve(e.Project) != files.Resolve(p.Project)
	}
	dir := files.Resolve(e.Dir)
	if p.Project == "" || files.Within(dir, files.Resolve(p.Project)) || p.Dir != "" && files.SamePath(dir, files.Resolve(p.Dir)) || r.AppData(dir) {
		return false
	}
	for ; !files.Within(r.Home, dir) && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		for _, name := range files.HostExecuted() {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return true
			}
		}
	}
	return false
}

// excess returns the first flag that asks for more than p holds, or "".
func excess(r *files.Rules, p *Policy, run launch.Run, dir string) string {
	for _, key := range run.EnvKeys() {
		if !slices.Contains(p.Env, key) {
			return "--env " + key
		}
	}
	for _, m := range run.Mounts {
		if !p.covers(mountFlag(r, m, dir)) {
			return "--mount " + m
		}
	}
	hosts, _ := run.Hosts()
	for _, h := range hosts {
		if !p.Lists(h) {
			return "--allow " + h.String()
		}
	}
	longer := func(flag, granted duration.Value, otherwise time.Duration) bool {
		return flag.Duration > cmp.Or(granted.Duration, otherwise)
	}
	switch {
	case run.Net.Exceeds(p.Net):
		return "--net " + run.Net.String()
	case run.Image != "" && run.Image != p.Image:
		return "--image " + run.Image
	case run.Runtime != "" && run.Runtime != p.Runtime:
		return "--runtime " + run.Runtime
	case backend.Chosen(run.Backend) && p.Backend != "" && run.Backend != p.Backend:
		return "--backend " + run.Backend
	case longer(run.TTL, p.TTL, p.Traits().TTL):
		return "--ttl " + run.TTL.String()
	case longer(run.Idle, p.Idle, DefaultIdle):
		return "--idle " + run.Idle.String()
	case longer(run.CallTimeout, p.CallTimeout, DefaultCallTimeout):
		return "--call-timeout " + run.CallTimeout.String()
	}
	return cmp.Or(p.excessSecret(run), excessStaging(r, p, run, dir))
}

// excessStaging returns the first of the flags that furnish a sandbox to ask for more than p holds, or "".
func excessStaging(r *files.Rules, p *Policy, run launch.Run, dir string) string {
	for _, flag := range run.Copies {
		if _, ok := grantedCopy(r, p, flag, dir); !ok {
			return "--fs " + flag
		}
	}
	switch {
	case run.Setup != "" && run.Setup != p.Setup:
		return "--setup"
	case run.Template != "" && run.Template != p.Template:
		return "--template " + run.Template
	case run.InCloud() && p.Backend != run.Where(): // also where no backend is chosen yet
		return "--backend " + run.Where()
	}
	return ""
}

// Under returns p as narrowed by the machine policy. Hosts and paths that it denies stay denied whatever is added later.
func (p *Policy) Under(ceiling system.Policy) *Policy {
	narrow := *p
	if narrow.System = ceiling; ceiling.File == "" {
		return &narrow
	}
	overruled := func(what string, why error) bool {
		if why != nil {
			narrow.Overruled = appendNew(narrow.Overruled, what+" is not granted: "+why.Error())
		}
		return why != nil
	}
	deniedHost := func(h network.Host) bool { return overruled(h.String(), ceiling.RefuseHost(h)) }
	narrow.Hosts, narrow.PublicHosts = slices.DeleteFunc(slices.Clone(p.Hosts), deniedHost), slices.DeleteFunc(slices.Clone(p.PublicHosts), deniedHost)
	narrow.Shares = slices.DeleteFunc(slices.Clone(p.Shares), func(s Share) bool { return overruled(s.Path, ceiling.RefusePath(s.Path)) })
	for _, c := range p.Carry { // each file is judged when it is copied
		for _, from := range c.From {
			if path := files.Absolute(from, ceiling.Home, ""); peek.Exists(path) {
				overruled("a copy of "+path, ceiling.RefusePath(path))
			}
		}
	}
	if why := ceiling.RefuseLife(p.Times().TTL); why != nil && (p.TTL.Duration == 0 || overruled("a ttl of "+p.TTL.String(), why)) {
		narrow.TTL.Duration = ceiling.MaxTTL
	}
	if p.Net == network.Public && overruled("the public network", ceiling.RefuseStrictly("hosts that are not listed")) {
		if narrow.Net = network.Allowlist; !narrow.namesHosts() {
			narrow.Net = network.None
		}
	}
	if p.ProjectInferred && p.ProjectAccess() != "" && p.Known.Checked == "" && overruled("the open project", ceiling.RefuseStrictly("that, unless you allow it")) {
		narrow.OpenProject = ""
	}
	if ceiling.Strict {
		narrow.Pins = PinStrict
	}
	return &narrow
}

// Barred says why the machine policy that p is Under lets no sandbox start from it, or returns nil.
func (p *Policy) Barred() (err error) {
	if backend.Chosen(p.Backend) {
		err = p.System.RefuseBackend(p.Backend)
	}
	if p.Setup != "" {
		err = cmp.Or(err, p.System.RefuseStrictly("--setup, which has an open network"), p.System.RefuseLocal("--setup"))
	}
	if p.Template != "" && p.Template != backend.DefaultTemplate {
		err = cmp.Or(err, p.System.RefuseLocal("a --template"))
	}
	return err
}

// RefuseLaunch refuses a command, or a flag that names a path, if the machine policy does. It needs no policy, so it
// comes before one is made, and before anything is pulled.
func RefuseLaunch(r *files.Rules, ceiling system.Policy, run launch.Run, e Invocation) error {
	err := ceiling.RefuseCommand(e.Installs(), nil) // the plan judges the variables, once it has them all
	path := func(flag, path string) {
		if why := ceiling.RefusePath(path); why != nil {
			err = cmp.Or(err, fmt.Errorf("%s %s: %w", flag, path, why))
		}
	}
	for _, flag := range run.Mounts {
		path("--mount", mountFlag(r, flag, e.Dir).Path)
	}
	for _, flag := range run.Copies {
		path("--fs", copyFlag(r, flag, e.Dir).Path)
		err = cmp.Or(err, ceiling.RefuseLocal("what --fs can put in a program's place"))
	}
	return err
}

// Admitted is a launch that its policy admits.
type Admitted struct {
	Run        launch.Run
	Invocation Invocation
	Rules      *files.Rules
	Policy     *Policy   // as the flags and the machine policy narrow it
	Stored     *Policy   // as its file has it; nil without a name
	Refused    []Refusal // what the launch asks for in vain

	ReadSystem system.Reader // tells a running sandbox that the machine policy has changed
}

// Times are how long a sandbox lasts, may be idle, and may leave a call unanswered.
type Times struct{ TTL, Idle, CallTimeout time.Duration }

// Times fills in the defaults. A server that never sleeps has no idle time unless its policy sets one.
func (p *Policy) Times() Times {
	t := Times{cmp.Or(p.TTL.Duration, p.Traits().TTL), p.Idle.Duration, cmp.Or(p.CallTimeout.Duration, DefaultCallTimeout)}
	if t.Idle == 0 && !p.NeverSleeps() {
		t.Idle = DefaultIdle
	}
	return t
}

package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
)

// Lists reports whether h is among the server's hosts, whatever its network mode.
func (p *Policy) Lists(h network.Host) bool {
	return slices.ContainsFunc(slices.Concat(p.Hosts, p.PublicHosts), func(g network.Host) bool { return g.Covers(h) })
}

// Names is Lists without wildcards, under which anybody may be able to put a host.
func (p *Policy) Names(h network.Host) bool {
	return slices.ContainsFunc(slices.Concat(p.Hosts, p.PublicHosts), func(g network.Host) bool { return g.Name == h.Name && g.Covers(h) })
}

// Denies reports whether the user or the machine policy has taken h away.
func (p *Policy) Denies(h network.Host) bool {
	return h.DeniedDespite(p.Hosts, p.DeniedHosts) || h.DeniedBy(p.System.DeniedHosts)
}

// NeverSleeps reports whether the server has work to do while no client asks it anything.
func (p *Policy) NeverSleeps() bool { return p.StayAwake || len(p.Listen) > 0 }

// Settles reports whether the user has decided on path, by allowing it or by denying it.
func (p *Policy) Settles(path string) bool {
	return p.DeniesPath(files.Resolve(path)) || slices.ContainsFunc(p.Shares, func(s Share) bool {
		// What is read-only or left out inside a share is lifted only by a share of its own.
		return !s.Inferred && files.SamePath(s.Path, path) || !s.ReadOnly && files.Within(path, s.Path) && !guarded(path[len(s.Path):])
	})
}

// Drift is how a policy's files have changed since a sandbox was given them.
type Drift int

// Narrower wins over Wider where a change is both.
const (
	Same Drift = iota
	Wider
	Narrower
)

// Files returns a copy of what FilesSince compares.
func (p *Policy) Files() Policy {
	return Policy{
		OpenProject: p.ProjectAccess(), GitSupport: p.GitSupport, Backend: p.Backend, OwnBrowser: p.OwnBrowser, Known: p.Known,
		Home: p.Home, Carry: slices.Clone(p.Carry), Code: p.Code, Copies: slices.Clone(p.Copies), Shares: slices.Clone(p.Shares),
		DeniedPaths: slices.Clone(p.DeniedPaths), VariablePaths: slices.Clone(p.VariablePaths), Variables: p.Variables,
	}
}

// FilesSince compares the files of p with those of old, and its variables, which a sandbox also gets only as it starts.
func (p *Policy) FilesSince(old *Policy) Drift {
	switch {
	case old.hasFilesBeyond(p), old.Variables.Beyond(p.Variables):
		return Narrower
	case p.hasFilesBeyond(old), p.Variables.Beyond(old.Variables):
		return Wider
	}
	return Same
}

func (p *Policy) hasFilesBeyond(other *Policy) bool {
	shareBeyond := func(s Share) bool {
		return !slices.ContainsFunc(other.Shares, func(o Share) bool {
			moved := s.Resolved != "" && o.Resolved != "" && !files.SamePath(s.Resolved, o.Resolved)
			return files.SamePath(o.Path, s.Path) && !moved && (s.ReadOnly || !o.ReadOnly && (s.Inferred || !o.Inferred))
		})
	}
	if p.ProjectAccess().rank() > other.ProjectAccess().rank() || p.GitSupport.rank() > other.GitSupport.rank() || p.MayDriveBrowser() && !other.MayDriveBrowser() {
		return true
	}
	seesDenied := func(denied string) bool {
		return !slices.Contains(p.DeniedPaths, denied) && !p.DeniesPath(denied) && p.mayShow(denied)
	}
	return slices.ContainsFunc(p.Shares, shareBeyond) || slices.ContainsFunc(other.DeniedPaths, seesDenied) ||
		slices.ContainsFunc(p.VariablePaths, func(v string) bool { return !slices.Contains(other.VariablePaths, v) })
}

// mayShow reports whether a sandbox may have some of what an item of DeniedPaths stands for: in a share, in a copy, in a
// browser or among its own code.
func (p *Policy) mayShow(denied string) bool {
	given := []string{p.Code}
	for _, s := range p.Shares {
		given = append(given, s.Path, s.Resolved)
	}
	for _, c := range p.Copies {
		given = append(given, c.Path, c.Resolved)
	}
	for _, c := range p.Carry {
		if c.Logins {
			given = append(given, filepath.Join(p.Home, c.To))
		}
	}
	if (p.MayDriveBrowser() || p.Known.NeedsBrowser()) && p.Traits().HostPrograms && !isAnywhere(denied) {
		installed, playwright, puppeteer := files.BrowserPlaces(p.Home)
		for _, place := range append(installed, playwright, puppeteer) {
			given = append(given, place, files.Resolve(place))
		}
	}
	linked := func(s Share) bool {
		git, _ := files.LinkedGit(s.real())
		return git != ""
	}
	return len(p.VariablePaths) > 0 || p.ProjectAccess() != "" || slices.ContainsFunc(p.Shares, linked) || slices.ContainsFunc(given, func(path string) bool {
		return hasVariable(path) || path != "" && len(patterns(denied).Below(filepath.ToSlash(path))) > 0
	})
}

// Allows reports whether the user has shared path, or a folder above it, and has not denied it.
func (p *Policy) Allows(r *files.Rules, path string) bool {
	path = files.Resolve(path)
	return userAllowed(r, p, path) && !p.DeniesPath(path)
}

// HostsIn returns the hosts, each with its port, that text names as an entry's argument would.
func HostsIn(text string) []network.Host {
	return Invocation{Command: launch.Command{Args: []string{text}}}.plainHosts()
}

// Reach says in a few words what the server may reach. home is shortened to ~.
func (p *Policy) Reach(home string) string {
	return strings.Join(p.filesInWords(home), ", ") + "; " + strings.Join(p.networkInWords(), ", ")
}

func (p *Policy) filesInWords(home string) (parts []string) {
	if p.Traits().Shares {
		for _, s := range p.PluginShares() {
			parts = append(parts, map[bool]string{true: "its plugin (read-only)", false: "its data folder"}[s.ReadOnly])
		}
		parts = slices.Concat(parts, p.sharesInWords(home), p.VariablePaths)
	}
	if project := p.ProjectInWords(); project != "" {
		parts = append(parts, project)
	}
	for _, c := range p.Copies {
		parts = append(parts, "a copy of "+c.Path)
	}
	for _, c := range p.CopiedByName() {
		parts = append(parts, "a copy of "+c.InWords())
	}
	if p.WritesLogs(p.Code) {
		parts = append(parts, "its logs")
	}
	if p.Git {
		parts = append(parts, "their .git")
	}
	if len(parts) == 0 {
		return []string{"no files"}
	}
	return parts
}

// ProjectInWords names the open project among the server's files, or is "" if it does not get that.
func (p *Policy) ProjectInWords() string {
	return map[Access]string{Read: "the open project (read-only)", Write: "the open project"}[p.ProjectAccess()]
}

func (p *Policy) sharesInWords(home string) (parts []string) {
	shares := p.Shares
	if p.Code != "" && !slices.ContainsFunc(shares, func(s Share) bool { return files.Within(p.Code, files.Resolve(s.Path)) }) {
		shares = append(slices.Clip(shares), Share{Path: p.Code, ReadOnly: true})
	}
	for _, s := range shares {
		part := s.Path
		if files.Within(s.Path, home) {
			part = "~" + s.Path[len(home):]
		}
		if s.ReadOnly {
			part += " (read-only)"
		}
		parts = append(parts, part)
	}
	return parts
}

func (p *Policy) networkInWords() (hosts []string) {
	listed := slices.Concat(p.Hosts, p.PublicHosts)
	if p.Net == network.Public {
		hosts, listed = []string{"the public internet"}, p.Hosts
	}
	for _, h := range listed {
		hosts = append(hosts, h.String())
	}
	if p.VariableHosts {
		hosts = append(hosts, "the hosts in its variables")
	}
	if p.Net == network.None || len(hosts) == 0 {
		return []string{"no network"}
	}
	return hosts
}

package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/peek"
)

// This file keeps what the user has taken from a server when its entry gets another policy, or its folders move.

// Inherit takes from p all that the user has taken from old, and returns what that changed. It gives p nothing that
// the user gave old. named are the shares that the entry names now.
func (p *Policy) Inherit(r *files.Rules, old *Policy, named []Share) (taken []string) {
	if p.Pins != PinStrict && old.Pins == PinStrict {
		p.Pins, taken = PinStrict, []string{"new tools need approval"}
	}
	for _, tool := range old.DeniedTools {
		if !slices.Contains(p.DeniedTools, tool) {
			p.DeniedTools, taken = append(slices.Clip(p.DeniedTools), tool), append(taken, "no tool "+tool)
		}
	}
	return slices.Concat(p.inheritFiles(r, old, named), p.inheritProject(old), p.inheritNetwork(old), p.inheritBrowser(old),
		p.Variables.Inherit(old.Variables), taken)
}

// Resembles reports whether p may be for the same server as other, under another name.
func (p *Policy) Resembles(other *Policy) bool {
	var home moves
	if earlier := p.homeByConfig(); earlier != "" {
		home = moves{{earlier, p.Home}}
	}
	isCode := func(path string) bool { return path != "" && files.SamePath(path, other.Code) }
	isShared := func(path string) bool { return other.covers(Share{Path: path, ReadOnly: true}) }
	return p.Program == other.Program || p.Plugin.Name != "" && p.Plugin.Name == other.Plugin.Name ||
		slices.ContainsFunc(home.places(p.Code), isCode) ||
		slices.ContainsFunc(p.Shares, func(s Share) bool { return slices.ContainsFunc(home.places(s.Path), isShared) })
}

func (p *Policy) inheritFiles(r *files.Rules, old *Policy, named []Share) (taken []string) {
	moves := old.movesTo(named)
	for _, denied := range old.DeniedPaths {
		for _, path := range moves.places(old.Plugin.Moved(denied, cmp.Or(p.Plugin.Root, old.Plugin.Root))) {
			if !slices.Contains(p.DeniedPaths, path) {
				p.DeniedPaths, taken = append(slices.Clip(p.DeniedPaths), path), append(taken, "no path "+path)
			}
		}
	}
	p.Shares = slices.DeleteFunc(slices.Clone(p.Shares), func(s Share) bool {
		return p.DeniesPath(s.real()) && !slices.Contains(old.Shares, s)
	})
	for _, s := range old.Shares {
		// A single file that an entry names is read-only without the user's doing.
		if !s.ReadOnly || s.Inferred && !files.IsFolder(s.real()) {
			continue
		}
		for _, path := range moves.places(s.real()) {
			if p.keepReadOnly(r, old, path, !s.Inferred) {
				taken = append(taken, "no writing to "+path)
			}
		}
	}
	if p.WritesLogs(p.Code) && old.deniesLogs(p.Code) {
		p.Logs, taken = new(false), append(taken, "no logs beside its code")
	}
	if p.MayDriveBrowser() && old.OwnBrowser != nil && !*old.OwnBrowser {
		p.OwnBrowser, taken = new(false), append(taken, "no browser of its own")
	}
	return taken
}

// keepReadOnly stops writes to a resolved path, but for those that old has a share for. With below, that includes the
// shares inside it. It reports whether p has changed.
func (p *Policy) keepReadOnly(r *files.Rules, old *Policy, path string, below bool) (changed bool) {
	own, around := false, false
	for i, s := range p.Shares {
		same := files.SamePath(s.real(), path)
		switch own = own || same; {
		case s.ReadOnly:
		case !same && files.Within(path, s.real()):
			around = true
		case (same || below && files.Within(s.real(), path)) && !old.covers(s):
			p.Shares[i].ReadOnly, changed = true, true
			p.Shares[i].Inferred = s.Inferred && (!same || !below)
		}
	}
	// What the rules keep out of the share around it would be given by a share of its own.
	if below && around && !own && !p.DeniesPath(path) && inferShare(r, &Policy{}, path, true) == nil && peek.Exists(path) {
		p.Shares, changed = append(p.Shares, Share{Path: path, Resolved: path, ReadOnly: true}), true
	}
	return changed
}

func (s Share) real() string {
	if s.Resolved != "" {
		return s.Resolved
	}
	return files.Resolve(s.Path)
}

// move says that an entry may have come to name a folder in place of another. Both paths are resolved.
type move struct{ from, to string }

type moves []move

// movesTo pairs the shares that an entry no longer names with those that are new. Which became which cannot be told.
func (p *Policy) movesTo(named []Share) (all moves) {
	among := func(s Share, shares []Share) bool {
		return slices.ContainsFunc(shares, func(o Share) bool { return files.SamePath(o.real(), s.real()) })
	}
	for _, from := range p.Shares {
		for _, to := range named {
			// A share that the user added was never in the entry, so its absence there says nothing.
			left := from.Inferred || filepath.Base(from.Path) == filepath.Base(to.Path) || !peek.Exists(from.Path)
			if left && !among(from, named) && !among(to, p.Shares) && files.IsFolder(to.real()) {
				all = append(all, move{from.real(), to.real()})
			}
		}
	}
	return all
}

// places returns path, and each place that it may have moved to.
func (all moves) places(path string) []string {
	places := []string{path}
	for _, m := range all {
		if !files.Within(path, m.from) {
			continue
		}
		if moved := filepath.Join(m.to, path[len(m.from):]); peek.Exists(moved) || !peek.Exists(path) {
			places = appendNew(places, moved)
		}
	}
	return places
}

func (p *Policy) inheritNetwork(old *Policy) (taken []string) {
	edited := p.networkEdited()
	for _, h := range old.DeniedHosts {
		if !slices.Contains(p.DeniedHosts, h) {
			p.DeniedHosts, p.Hosts, p.PublicHosts = slices.Clip(p.DeniedHosts), slices.Clone(p.Hosts), slices.Clone(p.PublicHosts)
			p.denyHost(h)
			taken = append(taken, "no host "+h.String())
		}
	}
	most := network.Public
	if old.networkEdited() {
		most = old.Net
	} else if old.Pins == PinStrict && old.Net != network.Public {
		most = network.Allowlist // as --strict left it
	}
	switch {
	case !p.Net.Exceeds(most):
	case most == network.None:
		p.Net, taken = most, append(taken, "no network")
	default:
		p.Net, taken = most, append(taken, "only the hosts on its allowlist")
		for _, h := range slices.Concat(old.Hosts, old.PublicHosts) {
			// The public network, which it loses, had these too.
			if h.PassesCloud(network.Allowlist) && slices.Contains([]uint16{0, 80, 443}, h.Port) && !p.Lists(h) && !p.Denies(h) {
				p.PublicHosts = append(slices.Clip(p.PublicHosts), h)
			}
		}
	}
	if old.networkEdited() && most != network.Public && !p.networkEdited() {
		p.Inferred = "" // so that the next heir keeps it too
	} else if !edited && !old.networkEdited() {
		p.Inferred = p.networkPrint()
	}
	return taken
}

// inheritBrowser keeps the sign-in and the ports closed. Where the program is the same, that is all that old lacks, since
// an edit of the file leaves no denial behind.
func (p *Policy) inheritBrowser(old *Policy) (taken []string) {
	same := p.Program == old.Program && p.Project == old.Project
	if !old.SignIn && (old.DeniedSignIn || same && p.SignIn) {
		if p.SignIn {
			taken = append(taken, "no sign-in")
		}
		p.SignIn, p.DeniedSignIn = false, true
	}
	if old.DeniedOwnPages && !old.OwnPages {
		if p.OwnPages {
			taken = append(taken, "no pages of its own")
		}
		p.OwnPages, p.DeniedOwnPages = false, true
	}
	closed := slices.Clone(old.DeniedListen)
	if same {
		closed = append(closed, p.Listen...)
	}
	for _, port := range closed {
		if slices.Contains(old.Listen, port) {
			continue
		}
		if slices.Contains(p.Listen, port) {
			taken = append(taken, fmt.Sprintf("no listener on port %d", port))
		}
		p.denyPort(port)
	}
	return taken
}

func (p *Policy) denyPort(port uint16) {
	p.Listen = slices.DeleteFunc(slices.Clone(p.Listen), func(open uint16) bool { return open == port })
	p.DeniedListen = appendNew(slices.Clip(p.DeniedListen), port)
}

// followHome repeats, in the user's home, the denials that were made in an earlier one. Those stay, since the earlier
// home may still be there, and shared.
func (p *Policy) followHome(home string) {
	earlier := p.Home
	if p.Home = files.Resolve(home); earlier == "" && !files.Within(p.Config, home) {
		earlier = p.homeByConfig()
	}
	if files.SamePath(earlier, p.Home) {
		return
	}
	for _, path := range p.DeniedPaths {
		if files.Within(path, earlier) {
			p.DeniedPaths = appendNew(p.DeniedPaths, files.Resolve(filepath.Join(p.Home, path[len(earlier):])))
		}
	}
}

// homeByConfig tells the earlier home of a policy that records none: the folder from which its config has the same path
// as one has from p.Home. It is "" if there is no such folder.
func (p *Policy) homeByConfig() (earlier string) {
	if !filepath.IsAbs(p.Config) || files.Within(p.Config, p.Home) {
		return ""
	}
	for dir := filepath.Dir(p.Config); filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if !files.Within(dir, p.Project) && peek.Exists(filepath.Join(p.Home, p.Config[len(dir):])) {
			earlier = files.Resolve(dir)
		}
	}
	return earlier
}

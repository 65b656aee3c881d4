// Package rename moves a file from one of a sandbox's mounts to another. The kernel refuses that even where both are on
// one disk, so the guest asks the bridge, which has no mounts between them. The guest is not trusted, so the rules are
// applied here too.
package rename

import (
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/wire"
)

// Linux's numbers, whatever this system's are.
const (
	busy        = 16
	crossDevice = 18 // on which a careful program copies
	notEmpty    = 39
)

// Sandbox is what one sandbox has of the host.
type Sandbox struct {
	Mounts []wire.Mount      // one with no Source is not of the host
	Inodes map[string]uint64 // of mounts, by Path, where known
	Shares []wire.Share
}

// Serve answers each wire.Rename on a stream, until that ends.
func (s Sandbox) Serve(stream io.ReadWriter) {
	for {
		var r wire.Rename
		if wire.Receive(stream, wire.FromGuest, &r) != nil || wire.Send(stream, wire.Renamed{Errno: s.rename(r)}) != nil {
			return
		}
	}
}

// place is a name inside a writable mount.
type place struct {
	top   string // the mount's source
	inode uint64
	names []string // from there down
	rules glob.Rules
}

func (s Sandbox) rename(r wire.Rename) (errno int) {
	from, fromOK := s.locate(r.From)
	to, toOK := s.locate(r.To)
	if !fromOK || !toOK {
		return crossDevice
	}
	if s.holdsMount(from) || s.holdsMount(to) {
		return busy
	}
	// What is in a folder must stay under the same rules.
	return move(from, to, from.rules.Hidden.Equal(to.rules.Hidden) && from.rules.ReadOnly.Equal(to.rules.ReadOnly))
}

// locate accepts only a place that no rule covers or runs through, and that has no name which might stand for such a place.
func (s Sandbox) locate(inside string) (p place, ok bool) {
	var mount wire.Mount
	for _, m := range s.Mounts {
		if within(inside, m.Path) && len(m.Path) >= len(mount.Path) {
			mount = m
		}
	}
	if inside != path.Clean(inside) || mount.Source == "" || mount.ReadOnly || inside == mount.Path {
		return p, false
	}
	p = place{top: mount.Source, inode: s.Inodes[mount.Path], names: strings.Split(inside[len(mount.Path)+1:], "/")}
	for _, share := range s.Shares {
		if within(inside, share.Path) {
			p.rules = share.Rules.Below(inside[len(share.Path):])
		}
	}
	return p, !p.rules.Protected() && !p.rules.Anchored() && !slices.ContainsFunc(p.names, glob.MayBeShort)
}

// holdsMount reports whether a mount shows what is at p, or something in it. The host would let it be moved.
func (s Sandbox) holdsMount(p place) bool {
	onHost := filepath.Join(p.top, filepath.Join(p.names...))
	// Some volumes take several spellings for one name.
	return slices.ContainsFunc(s.Mounts, func(m wire.Mount) bool { return within(strings.ToLower(m.Source), strings.ToLower(onHost)) })
}

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// Package system reads the machine policy, which only an administrator can write, and says what it refuses. It grants
// nothing. policy.Policy.Under narrows a server's policy by it.
package system

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

// Policy is the most that any server of this machine gets. The zero value, for a machine that has none, refuses nothing.
type Policy struct {
	File string
	Home string // the first that ~ stands for
	// Digest changes with the rules, and not with comments or layout.
	Digest      string
	DeniedHosts []network.Host
	Strict      bool
	MaxTTL      time.Duration

	rules   document // as the file spells them
	paths   []string // the denied ones, for each home and through each link
	pathSet glob.Set
}

// Error is a refusal by the machine policy, which no grant lifts.
type Error struct{ File, Key, What string }

func (e *Error) Error() string {
	return fmt.Sprintf("the machine policy %s (%s in %s)", e.What, e.Key, e.File)
}

// Refused reports whether err is a refusal by the machine policy.
func Refused(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

func (p Policy) refuse(key, format string, args ...any) error {
	return hint.Harmless(&Error{p.File, key, fmt.Sprintf(format, args...)}, "only an administrator can change that")
}

// Rules returns a line for each key that is set.
func (p Policy) Rules() []string { return p.rules.lines() }

// DeniedPaths returns the absolute paths and the patterns to hide.
func (p Policy) DeniedPaths() []string { return slices.Clip(p.paths) }

// DeniesPath reports whether a resolved path, or a folder above it, is denied.
func (p Policy) DeniesPath(path string) bool { return p.pathSet.Covers(filepath.ToSlash(path)) }

// RefusePath refuses a path that is denied, or that leads to one.
func (p Policy) RefusePath(path string) error {
	if len(p.paths) > 0 && (p.DeniesPath(path) || p.DeniesPath(files.Resolve(path))) {
		return p.refuse(deniedPaths, "denies that path")
	}
	return nil
}

// DeniedIn returns what is denied inside a folder, apart from the patterns that hold in every folder.
func (p Policy) DeniedIn(folder string) glob.Set {
	anchored := slices.DeleteFunc(slices.Clone(p.pathSet), func(pattern string) bool { return strings.HasPrefix(pattern, glob.Anywhere) })
	return anchored.Below(filepath.ToSlash(folder))
}

// RefuseShown refuses a sandbox that cannot do without some paths, or hide anything in them, if one has something denied.
func (p Policy) RefuseShown(paths ...string) error {
	for _, path := range paths {
		if len(p.paths) > 0 && len(p.DeniedIn(path))+len(p.DeniedIn(files.Resolve(path))) > 0 {
			return p.refuse(deniedPaths, "denies some or all of %s, which this sandbox would have to show", path)
		}
	}
	return nil
}

// RefuseHost refuses a denied host. A denial with no port is for all ports.
func (p Policy) RefuseHost(h network.Host) error {
	if h.DeniedBy(p.DeniedHosts) {
		return p.HostRefusal()
	}
	return nil
}

// HostRefusal is why each of DeniedHosts is refused.
func (p Policy) HostRefusal() error { return p.refuse(deniedHosts, "denies that host") }

// RefuseStrictly refuses what, which is something that strict mode rules out.
func (p Policy) RefuseStrictly(what string) error {
	if p.Strict {
		return p.refuse(strict, "rules out %s", what)
	}
	return nil
}

// RefuseLife refuses a sandbox that would last longer than it may.
func (p Policy) RefuseLife(life time.Duration) error {
	if p.MaxTTL > 0 && life > p.MaxTTL {
		return p.refuse(maxTTL, "ends each sandbox after %s", duration.Format(p.MaxTTL))
	}
	return nil
}

// Lengthen returns advice on how to outlast a time to live, as far as following it would work.
func (p Policy) Lengthen(ttl time.Duration, advice string) string {
	switch limit := p.RefuseLife(math.MaxInt64); {
	case limit == nil:
		return advice
	case ttl < p.MaxTTL:
		return advice + ", but " + limit.Error()
	default:
		return limit.Error()
	}
}

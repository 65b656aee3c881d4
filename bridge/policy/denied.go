package policy

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/peek"
)

// patterns returns the set of some paths of the host, each of which may be a pattern.
func patterns(paths ...string) (set glob.Set) {
	for _, path := range paths {
		set = append(set, glob.New(filepath.ToSlash(path))...)
	}
	return set
}

// DeniesPath reports whether the user or the machine policy has taken away a resolved path, or a folder above it.
func (p *Policy) DeniesPath(path string) bool {
	return patterns(p.DeniedPaths...).Covers(filepath.ToSlash(path)) || p.System.DeniesPath(path)
}

// DeniedIn returns what the user has denied inside a folder that is no share, apart from the patterns that hold in every folder.
func (p *Policy) DeniedIn(folder string) glob.Set {
	return patterns(slices.DeleteFunc(slices.Clone(p.DeniedPaths), isAnywhere)...).Below(filepath.ToSlash(folder))
}

// hiddenPaths returns all that DeniesPath goes by.
func (p *Policy) hiddenPaths() []string { return slices.Concat(p.DeniedPaths, p.System.DeniedPaths()) }

func isAnywhere(path string) bool { return strings.HasPrefix(path, glob.Anywhere) }

// denial returns what DeniedPaths holds for a --path flag. A pattern with no folder, such as *.pem, holds in every folder.
// A link is denied under its own name too, since a save may put a file in its place.
func denial(r *files.Rules, flag, dir string) []string {
	text, _ := launch.SplitMount(flag)
	text, full := path.Clean(filepath.ToSlash(text)), mountFlag(r, flag, dir).Path
	switch {
	case isAnywhere(text):
		return []string{text}
	case !strings.Contains(text, "/") && strings.ContainsAny(text, "*?[") && !peek.Exists(full):
		return []string{glob.Anywhere + text}
	}
	return slices.Compact([]string{files.Resolve(full), filepath.Join(files.Resolve(filepath.Dir(full)), filepath.Base(full))})
}

// denyPath takes a path or a pattern away, and hides it in any shared folder that holds it.
func denyPath(r *files.Rules, p *Policy, flag, dir string) error {
	denied := denial(r, flag, dir)
	// What cannot be shared needs no denial, but an older version may have stored a share of it.
	if files.OffDrive(denied[0]) && p.unshare(append(denied, mountFlag(r, flag, dir).Path)) {
		return nil
	}
	if err := cmp.Or(checkSpelling(flag), files.CheckDenial(denied[0])); err != nil {
		return err
	}
	if err := files.CheckPattern(denied[0]); err != nil {
		return err
	}
	p.DeniedPaths = appendNew(p.DeniedPaths, denied...)
	p.unshare(append(denied, mountFlag(r, flag, dir).Path))
	return nil
}

// unshare removes the shares that these paths or patterns cover, and reports whether there were any.
func (p *Policy) unshare(denied []string) bool {
	named, before := patterns(denied...), len(p.Shares)
	p.Shares = slices.DeleteFunc(p.Shares, func(s Share) bool {
		return named.Covers(filepath.ToSlash(s.Path)) || named.Covers(filepath.ToSlash(files.Resolve(s.Path)))
	})
	return len(p.Shares) < before
}

// undenyPath takes back what denyPath stored for the same flag, and reports whether there was any.
func undenyPath(r *files.Rules, p *Policy, flag, dir string) bool {
	denied, before := denial(r, flag, dir), len(p.DeniedPaths)
	p.DeniedPaths = slices.DeleteFunc(p.DeniedPaths, func(d string) bool {
		return slices.ContainsFunc(denied, func(path string) bool { return files.SamePath(d, path) })
	})
	return len(p.DeniedPaths) < before
}

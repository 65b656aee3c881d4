package system

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/state"
)

// The keys.
const (
	deniedPaths     = "denied_paths"
	deniedHosts     = "denied_hosts"
	strict          = "strict"
	backends        = "backends"
	allowedPackages = "allowed_packages"
	maxTTL          = "max_ttl"
)

// document is the file. Each value is checked as it is decoded, so that an error has its line. A list of what is
// permitted is nil if it is left out, and permits nothing if it is empty.
type document struct {
	Version         version       `toml:"version"`
	DeniedPaths     []deniedPath  `toml:"denied_paths"`
	DeniedHosts     []deniedHost  `toml:"denied_hosts"`
	Strict          bool          `toml:"strict"`
	Backends        []backendName `toml:"backends"`
	AllowedPackages []pattern     `toml:"allowed_packages"`
	MaxTTL          life          `toml:"max_ttl"`
}

// Parse reads the content of a machine policy. homes are what ~ stands for.
func Parse(file string, raw []byte, homes ...string) (Policy, error) {
	var d document
	err := state.DecodeTOML(file, raw, &d)
	if err == nil && !d.Version.set {
		err = fmt.Errorf("%s:1: it has no version = 1", file)
	}
	if err != nil {
		return Policy{}, unusable(err)
	}
	p := Policy{File: file, Home: cmp.Or(homes...), Strict: d.Strict, MaxTTL: d.MaxTTL.value.Duration, rules: d}
	p.Digest = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", d.lines())))
	for _, h := range d.DeniedHosts {
		p.DeniedHosts = append(p.DeniedHosts, h.host)
	}
	for _, denied := range d.DeniedPaths {
		p.paths = append(p.paths, denied.expand(homes)...)
	}
	p.paths = slices.Compact(slices.Sorted(slices.Values(p.paths)))
	for _, path := range p.paths {
		p.pathSet = append(p.pathSet, glob.New(filepath.ToSlash(path))...)
	}
	return p, nil
}

func unusable(err error) error {
	return hint.Harmless(fmt.Errorf("the machine policy cannot be used, so no server starts: %w", err), "only an administrator can correct that file")
}

func (d document) lines() (lines []string) {
	lines = slices.Concat(list(deniedPaths, d.DeniedPaths), list(deniedHosts, d.DeniedHosts), list(backends, d.Backends), list(allowedPackages, d.AllowedPackages))
	if d.Strict {
		lines = append(lines, strict+" = true")
	}
	if d.MaxTTL.value.Duration != 0 {
		lines = append(lines, maxTTL+" = "+d.MaxTTL.value.String())
	}
	return lines
}

func list[T fmt.Stringer](key string, items []T) []string {
	if items == nil {
		return nil
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = item.String()
	}
	return []string{key + " = [" + strings.Join(words, ", ") + "]"}
}

// bad refuses a value. The decoder would find the line of a string by itself, but not that of a number.
func bad(key string, text []byte, why string) error {
	return unstable.NewParserError(text, "%s: %q %s", key, launch.WithoutUser(string(text)), why)
}

// life cannot be 0, which would read as no limit.
type life struct{ value duration.Value }

func (l *life) UnmarshalText(text []byte) error {
	if l.value.Set(string(text)) != nil {
		return bad(maxTTL, text, "is not a duration such as 90 (seconds), 15m or 2h")
	}
	return nil
}

type version struct{ set bool }

func (v *version) UnmarshalText(text []byte) error {
	if v.set = string(text) == "1"; !v.set {
		return bad("version", text, "is not 1, the only one that this mcp-sandbox knows")
	}
	return nil
}

type backendName struct{ name string }

func (b backendName) String() string { return b.name }

func (b *backendName) UnmarshalText(text []byte) error {
	if b.name = string(text); !slices.Contains(backend.Names(), b.name) {
		return bad(backends, text, "is not one of "+strings.Join(backend.Names(), ", "))
	}
	return nil
}

type deniedHost struct{ host network.Host }

func (d deniedHost) String() string { return d.host.String() }

func (d *deniedHost) UnmarshalText(text []byte) (err error) {
	if strings.Contains(string(text), "://") {
		return bad(deniedHosts, text, "is a URL; write only its host, all of which is then denied")
	}
	if d.host, err = network.Parse(string(text)); err != nil || d.host.MatchesNothing() {
		return bad(deniedHosts, text, "is not a name, a *.name or one address, with or without a :PORT")
	}
	return nil
}

// deniedPath has slashes, and starts with ~, with **/ or at the root.
type deniedPath struct{ text string }

func (d deniedPath) String() string { return d.text }

// foreign matches what only a shell, or another system, would make a path of.
var foreign = lazy.Regexp(`^~[^/]|^\$|\$\{|\$(HOME|USER)|%\w+%|\\|:ro$|^\s|\s$|[\x00-\x1f]`)

func (d *deniedPath) UnmarshalText(text []byte) error {
	spelled := filepath.ToSlash(string(text))
	d.text = filepath.ToSlash(filepath.Clean(spelled))
	if err := files.CheckSpelling(string(text)); err != nil {
		return bad(deniedPaths, text, "would match nothing; name a file or folder, from its drive letter on")
	}
	switch {
	case foreign().MatchString(spelled), d.text == ".", slices.Contains(strings.Split(spelled, "/"), ".."):
		return bad(deniedPaths, text, "would match nothing; variables are not filled in, and ~/ is each user's home")
	case !strings.Contains(strings.TrimSuffix(spelled, "/"), "/") && d.text != "~" && !filepath.IsAbs(spelled):
		d.text = glob.Anywhere + d.text
	case files.Absolute(spelled, "/", "") == "" && !strings.HasPrefix(d.text, glob.Anywhere):
		return bad(deniedPaths, text, "must be absolute, start with ~/ or **/, or be a name alone")
	}
	if err := files.CheckPattern(d.text); err != nil {
		return bad(deniedPaths, text, "cannot be used: "+hint.Text(err))
	}
	return nil
}

// expand returns the path for each home. A link is denied under its own name, and so is what it leads to now.
func (d deniedPath) expand(homes []string) (paths []string) {
	if strings.HasPrefix(d.text, glob.Anywhere) {
		return []string{d.text}
	}
	for _, home := range append([]string{""}, homes...) {
		full := files.Absolute(d.text, home, "")
		if !filepath.IsAbs(full) || home == "" && d.text[0] == '~' {
			continue
		}
		paths = append(paths, full, files.Resolve(full), filepath.Join(files.Resolve(filepath.Dir(full)), filepath.Base(full)))
		paths = append(paths, behindLinks(full)...)
	}
	return paths
}

// behindLinks returns a pattern again for each link that one of its names matches, as it holds where that leads. It
// does not search below a **.
func behindLinks(pattern string) (paths []string) {
	for dir := pattern; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if !strings.ContainsAny(dir, "*?[") || strings.Contains(dir, "**") {
			continue
		}
		matches, _ := filepath.Glob(dir) // the pattern was checked
		for _, match := range matches {
			if target := files.Resolve(match); target != match {
				paths = append(paths, filepath.Join(target, pattern[len(dir):]))
			}
		}
	}
	return paths
}

package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// Mount makes a resolved path of the host appear at Path.
type Mount struct {
	Source, Path string
	ReadOnly     bool
	Hidden       bool       // an empty file or folder stands in for it
	Rules        glob.Rules // for what is in it, now or later
	Text         string     // if set, the server finds this in place of Source, or of the empty file
	Apart        bool       // what is hidden in the mounts around it is not hidden in it
}

// Ruled reports whether the mount has a rule that it does not hold by itself.
func (m Mount) Ruled() bool {
	return len(m.Rules.Hidden) > 0 || !m.ReadOnly && len(m.Rules.ReadOnly) > 0
}

// View is what one launch sees of the user's files.
type View struct {
	Refused []Refusal // what the entry names in vain

	rules  *files.Rules
	policy *Policy
	dir    string
	mounts []Mount

	implied       []Mount // shares that nobody has named, each with the rules that hide its secrets
	project, code string  // the open project and the server's own code, if it gets the first
}

// NewView checks the policy's shares against the files as they are now. name is the policy's.
func NewView(r *files.Rules, name string, p *Policy, e Invocation) (*View, error) {
	r = ownRules(r, p, e, p.carriedData())
	v := &View{rules: r, policy: p, dir: e.Dir}
	if err := p.Plugin.Check(r); err != nil {
		return nil, hint.With(err, "keep the plugin in a folder of its own")
	}
	for _, s := range slices.Concat(p.PluginShares(), p.Shares) {
		resolved := files.Resolve(s.Path)
		if files.OffDrive(resolved) { // older versions stored such shares
			return nil, hint.With(Refusal{"", s.Path, r.Forbid(resolved)}.Err(name),
				"to start without it: mcp-sandbox deny %s --path %s", cmp.Or(name, "NAME"), plain.Word(s.Path))
		}
		info, err := os.Stat(resolved)
		if err != nil {
			continue // an unplugged drive, say; the server reports it as it would have
		}
		if s.Resolved != "" && !files.SamePath(resolved, s.Resolved) {
			return nil, hint.With(fmt.Errorf("%s now leads to %s, not to %s", s.Path, resolved, s.Resolved),
				"if you moved it yourself: mcp-sandbox allow %s --path %s", cmp.Or(name, "NAME"), plain.Word(s.flag()))
		}
		if err := r.Forbid(resolved); err != nil {
			return nil, Refusal{"", s.Path, err}.Err(name)
		}
		if err := r.Refuse(s.Path, info.Mode()); err != nil && s.Inferred {
			return nil, Refusal{"--path", s.flag(), err}.Err(name)
		}
		v.share(s.Path, resolved, s.ReadOnly)
	}
	values := e.values()
	if slices.Contains(p.VariablePaths, workingDir) && p.Dir == "" {
		values = append(values, ".")
	}
	for _, value := range values {
		for _, s := range spellings(value) {
			if path := files.Absolute(s.Text, r.Home, e.Dir); path != "" {
				v.named(path, slices.ContainsFunc(p.DataVariables, func(key string) bool { return e.Env[key] == value }))
			}
		}
	}
	v.addProject(e)
	if p.Plugin.Root != "" && v.project != "" {
		v.Refused = slices.DeleteFunc(v.Refused, func(r Refusal) bool { return files.Within(files.Resolve(r.Subject()), v.project) })
	}
	v.addLinkedGit()
	return v, nil
}

var errUnlisted = errors.New("the policy does not list it")

// named shares a path in the launch's arguments if the policy has it as a variable one. data says that it
// is a file which the server replaces, and may have yet to make.
func (v *View) named(path string, data bool) {
	if v.overruled(path) || v.Shows(path) || v.Shows(files.OneSpelling(path)) || v.policy.DeniesPath(files.Resolve(path)) {
		return
	}
	if files.OffDrive(path) {
		v.Refused = append(v.Refused, Refusal{"", path, v.rules.Forbid(path)})
		return
	}
	if _, err := os.Stat(path); err != nil && !data && (len(v.policy.VariablePaths) == 0 || !isDatabase(path)) {
		return
	}
	refusal := &Refusal{"--path", path, errUnlisted}
	for _, pattern := range v.policy.VariablePaths {
		base, ok := match(pattern, path)
		if rest, relative := strings.CutPrefix(pattern, workingDir); relative {
			base, ok = v.dir, files.SamePath(filepath.Join(v.dir, rest), path)
			for !files.Within(path, base) && filepath.Dir(base) != base {
				base = filepath.Dir(base)
			}
		}
		if !ok {
			continue
		}
		// The client chose the variable's part. The rest may be a link that a repository or the server planted.
		if files.Within(path, base) && !files.Within(files.Resolve(path), files.Resolve(base)) {
			refusal.Why = fmt.Errorf("it is a link out of %s", base)
			break
		}
		scratch := v.policy.confined()
		if refusal = inferNamed(v.rules, scratch, path); refusal == nil && data {
			refusal = inferFolderOf(v.rules, scratch, path)
		}
		for _, s := range scratch.Shares {
			v.share(s.Path, s.Resolved, s.ReadOnly)
		}
		if refusal == nil {
			return
		}
		break
	}
	if errors.Is(refusal.Why, errUnlisted) {
		refusal = cmp.Or(inferNamed(v.rules, &Policy{}, path), refusal) // the rules may have a better reason
	}
	v.Refused = append(v.Refused, *refusal)
}

// overruled reports whether the machine policy denies a path that the launch asks for, and notes that.
func (v *View) overruled(path string) bool {
	why := v.policy.System.RefusePath(path)
	if why != nil {
		v.Refused = append(v.Refused, Refusal{"", path, why})
	}
	return why != nil
}

// share adds a path under both its spellings. The home folder is shared child by child.
func (v *View) share(path, resolved string, readOnly bool) {
	if v.policy.DeniesPath(resolved) {
		return
	}
	path = files.Clean(path)
	if one := files.OneSpelling(path); files.SamePath(path, one) {
		path = one
	}
	if !files.SamePath(resolved, v.rules.Home) {
		v.mounts = append(v.mounts, Mount{Source: resolved, Path: resolved, ReadOnly: readOnly}, Mount{Source: resolved, Path: path, ReadOnly: readOnly})
		return
	}
	children, _ := os.ReadDir(resolved)
	for _, child := range children {
		source := filepath.Join(resolved, child.Name())
		if !strings.HasPrefix(child.Name(), ".") && v.rules.RefuseNew(source, child.Type()) == nil {
			v.share(filepath.Join(path, child.Name()), source, readOnly)
		}
	}
}

// Shows reports whether the server sees path, or some of what is in it.
func (v *View) Shows(path string) bool {
	return slices.ContainsFunc(v.mounts, func(m Mount) bool {
		return files.Within(path, m.Path) || files.SamePath(files.Resolve(path), v.rules.Home) && files.SamePath(filepath.Dir(m.Path), path)
	})
}

// spell returns a path as the mounts spell it, since the folders above a share mind case in a sandbox. It is "" if the
// server does not see it.
func spell(mounts []Mount, path string, shows func(string) bool) string {
	if one := files.OneSpelling(path); shows(one) {
		path = one
	}
	asItIs := func(m Mount) bool { return files.Within(path, m.Path) && strings.HasPrefix(path, m.Path) }
	switch m := innermost(mounts, path); {
	case !shows(path):
		return ""
	case m.Path == "" || slices.ContainsFunc(mounts, asItIs):
		return path
	default:
		return m.Path + path[len(m.Path):]
	}
}

// Rewrite respells the shared paths in an argument or a variable's value as the sandbox knows them, since `~`
// and `.` mean something else in there. inside maps an absolute path of the host.
func (v *View) Rewrite(value string, inside func(string) string) string {
	found := spellings(value)
	if len(found) > 1 {
		found = found[1:] // a list: its items, not the whole
	}
	for _, s := range slices.Backward(found) {
		path := files.Absolute(s.Text, v.rules.Home, v.dir)
		if path == "" {
			continue
		}
		if shown := inside(spell(v.mounts, path, v.Shows)); shown != "" && (!filepath.IsAbs(s.Text) || shown != path) {
			value = value[:s.Start] + shown + value[s.End:]
		}
	}
	return value
}

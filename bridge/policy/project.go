package policy

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

// This file is about what a server gets though neither its entry nor the user names the path: the project that its client
// has open, and the history of a linked worktree. The secret files in those are hidden.

// Access is what a server may do in the open project.
type Access string

// The kinds of access. With the zero value it has none, and sandbox-all may give it some.
const (
	Read   Access = "read"
	Write  Access = "write"
	Denied Access = "denied"
)

func (a Access) rank() int { return slices.Index([]Access{Read, Write}, a) }

// InferProject is for sandbox-all, and for a client that starts its servers in the open project. It leaves what the user
// has chosen as it is.
func (p *Policy) InferProject(e Invocation, strict bool) {
	row, known, _ := e.row()
	wanted := (row.Project || !known && !strict) && !e.NamesDir && p.Plugin.Root == "" && p.whyNoProject() == nil
	switch {
	case p.ProjectInferred && p.OpenProject == Read && !wanted:
		p.OpenProject, p.ProjectInferred = "", false
	case !p.ProjectInferred && p.OpenProject == "" && wanted && (known || p.Pins != PinStrict):
		p.OpenProject, p.ProjectInferred = Read, true
	}
}

// SupportGit lets git work in the server's folders, unless the user has turned that off.
func (p *Policy) SupportGit() {
	if p.GitSupport == "" && (len(p.Shares)+len(p.VariablePaths) > 0 || p.ProjectAccess() != "") {
		p.GitSupport = Read
	}
}

// whyNoProject says why the server is not started in the open project, whatever OpenProject says.
func (p *Policy) whyNoProject() error {
	switch {
	case !p.Traits().Shares:
		return errors.New("its backend sees no files of this machine")
	case p.Project != "":
		return errors.New("it belongs to the project " + p.Project)
	case p.Dir != "":
		return errors.New("its entry starts it in " + p.Dir)
	case len(p.Copies) > 0 || p.Setup != "":
		return errors.New("it starts among the copies of --fs and --setup")
	case strings.HasPrefix(p.Program, string(launch.Image)+":"):
		return errors.New("an image sees only the volumes in its entry")
	}
	return nil
}

// ProjectAccess returns what the server gets of the open project: Read, Write or "".
func (p *Policy) ProjectAccess() Access {
	if p.OpenProject == Denied || p.whyNoProject() != nil {
		return ""
	}
	return p.OpenProject
}

func allowProject(r *files.Rules, p *Policy, access Access) error {
	if p.Project != "" {
		p.OpenProject = ""
		return allowPath(r, p, Share{Path: p.Project, ReadOnly: access == Read}, nil)
	}
	if err := p.whyNoProject(); err != nil {
		return hint.With(errors.New("it cannot get the open project: "+err.Error()), "name a folder with --path")
	}
	p.OpenProject, p.ProjectInferred = access, false
	return nil
}

// projectVariable matches the ways in which an entry names whichever project is open.
var projectVariable = lazy.Regexp(`^\$\{(cwd|PWD|env:PWD|workspace(Folder|Root|Path)|CLAUDE_PROJECT_DIR)\b`)

// deniesProject reports whether a share or a variable path is the open project by another name, and that is denied.
func (p *Policy) deniesProject(path string) bool {
	return p.OpenProject == Denied && (projectVariable().MatchString(path) || files.Within(path, p.Project))
}

func (p *Policy) denyProject() {
	p.OpenProject, p.ProjectInferred = Denied, false
	p.VariablePaths = slices.DeleteFunc(slices.Clone(p.VariablePaths), p.deniesProject)
	p.Shares = slices.DeleteFunc(slices.Clone(p.Shares), func(s Share) bool {
		return p.deniesProject(s.Path) && (s.Inferred || files.SamePath(s.Path, p.Project))
	})
}

func (p *Policy) inheritProject(old *Policy) (taken []string) {
	if old.GitSupport == Denied && p.GitSupport != Denied {
		p.GitSupport, taken = Denied, []string{"no git support"}
	}
	removed := old.OpenProject == "" && old.ProjectInferred // from the file, by hand
	if (old.OpenProject == Denied || removed) && p.OpenProject != Denied {
		p.denyProject()
		taken = append(taken, "no open project")
	}
	return taken
}

// imply adds a folder that nobody has named, without the files that match secrets.
func (v *View) imply(dir string, readOnly bool, secrets []string) {
	m := Mount{Source: dir, Path: dir, ReadOnly: readOnly}
	m.Rules.Hidden = patterns(secrets...)
	v.implied = append(v.implied, m)
}

// addProject shares the launch's working directory, if that is a project and the server does not have it already.
func (v *View) addProject(e Invocation) {
	dir := files.Resolve(e.Dir)
	if v.policy.ProjectAccess() == "" || !filepath.IsAbs(dir) || v.rules.RefuseProject(dir) != nil || v.overruled(dir) || v.Hides(dir) {
		return
	}
	// A launch may not be told where a variable has moved its client's own folder.
	if v.policy.Config != "" && files.Within(files.Resolve(v.policy.Config), dir) {
		return
	}
	if v.project, v.code = dir, localCode(v.rules, e); !v.Shows(dir) && !files.Within(dir, v.code) {
		v.imply(dir, v.policy.OpenProject != Write, files.ProjectSecrets())
	}
}

// Project returns the open project, if the server gets it.
func (v *View) Project() string { return v.project }

// addLinkedGit shares the history of each linked worktree or submodule among the folders. That is never writable, since
// it has the hooks of another folder.
func (v *View) addLinkedGit() {
	if v.policy.GitSupport != Read {
		return
	}
	for _, m := range slices.Concat(v.mounts, v.implied) {
		git, mutual := files.LinkedGit(m.Source)
		if git == "" || v.Hides(git) || v.Hides(filepath.Join(m.Source, ".git")) || v.owner(git).Path != "" {
			continue
		}
		refusal := inferShare(v.rules, v.policy.confined(), git, true)
		if refusal == nil && !mutual {
			refusal = &Refusal{"--path", git, errors.New("it does not name " + m.Source + " as its worktree")}
		}
		if refusal == nil {
			v.imply(git, true, files.GitSecrets())
		} else if refusal.Flag != "" {
			refusal.Value += ":ro"
			v.Refused = append(v.Refused, *refusal)
		}
	}
}

// shares returns the named shares, and the implied ones that are not inside those.
func (v *View) shares() []Mount {
	return slices.Concat(v.mounts, slices.DeleteFunc(slices.Clone(v.implied), func(m Mount) bool { return innermost(v.mounts, m.Path).Path != "" }))
}

// owner returns the share that gives a resolved path. Only an implied one has rules.
func (v *View) owner(path string) Mount { return innermost(v.shares(), path) }

// GitConfigs returns the configs that are hidden only for the credentials which they may hold.
func (v *View) GitConfigs() (configs []string) {
	for _, m := range v.implied {
		git := m.Source
		if git == v.project {
			git = filepath.Join(git, ".git")
		}
		for _, config := range files.GitConfigs(git) {
			if v.owner(config).Path == m.Path && !v.Hides(config) {
				configs = append(configs, config)
			}
		}
	}
	return configs
}

// GetsGitIdentity reports whether the server is told the user's name and address.
func (v *View) GetsGitIdentity() bool {
	return v.policy.GitSupport != Denied && slices.ContainsFunc(v.shares(), func(m Mount) bool {
		git := filepath.Join(m.Source, ".git")
		commits := !m.ReadOnly && (v.policy.Git || v.allowed(git)) && files.IsFolder(git)
		return commits || v.policy.GitSupport == Read && files.IsFolder(m.Source)
	})
}

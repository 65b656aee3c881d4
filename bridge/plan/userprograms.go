package plan

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan/browser"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
)

// This file is about programs that a server runs and the user has outside the system's folders: browsers, and those on their PATH.

// addUserPrograms comes before the view's mounts are taken, as it adds code to them.
func (p *Plan) addUserPrograms(ctx context.Context, in *Inputs) {
	if !in.hostPrograms() {
		// Node's images have Python only as python3, and most users have it by both names.
		if in.Policy.Known.Checked == "" && in.Invocation.Command.Interpreter() == "node" {
			p.addScript("python", "#!/bin/sh\nexec python3 \"$@\"\n")
		}
		return
	}
	folders := in.Machine.PathFolders()
	for _, dir := range slices.Backward(folders) { // so that the first of a name counts
		if in.Policy.Known.Checked == "" && files.Within(dir, in.Machine.Dir.Home) {
			p.addOtherNames(in, dir)
		}
		for _, s := range in.Policy.Shares {
			if !s.Inferred && filepath.Dir(s.Path) == dir && machine.FindProgram(filepath.Base(s.Path), []string{dir}) != "" {
				p.addAllowedProgram(ctx, in, s.Path)
			}
		}
	}
}

// addOtherNames adds the user's links to the system's programs, such as python for python3. The server can run those
// in any case, so it learns only the names.
func (p *Plan) addOtherNames(in *Inputs, dir string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(dir, e.Name())
		target, _ := os.Readlink(link)
		if systemProgram(target) && !in.Policy.DeniesPath(link) && machine.FindProgram(e.Name(), filepath.SplitList(machine.SystemPath)) == "" {
			p.addRunner(e.Name(), target)
		}
	}
}

// addAllowedProgram adds what a program that the user has allowed cannot run without: what a version manager's shim
// stands for, and an interpreter with its libraries.
func (p *Plan) addAllowedProgram(ctx context.Context, in *Inputs, allowed string) {
	program := in.Machine.Unshim(allowed, "", "")
	real := files.Resolve(program)
	if program == "" || in.Policy.DeniesPath(allowed) || in.Policy.DeniesPath(real) || program == allowed && shebang(real) == "" && interpreterOf(real) == "" {
		return
	}
	// A server that can change the program would choose what is shown for it.
	if slices.ContainsFunc(in.view.Mounts(), func(m policy.Mount) bool { return !m.ReadOnly && !m.Hidden && files.Within(real, m.Source) }) {
		return
	}
	argv, err := p.showRunnable(ctx, in, program)
	if err != nil {
		p.note(allowed + " may not run: " + hint.Text(err))
		return
	}
	p.addRunner(filepath.Base(allowed), argv...)
}

// addRunner puts a program on the server's PATH that runs argv.
func (p *Plan) addRunner(name string, argv ...string) {
	script := "#!/bin/sh\nexec"
	for _, word := range argv {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	if p.addScript(name, script+" \"$@\"\n"); !slices.Contains(p.Path, ScriptDir) {
		p.Path = append(p.Path, ScriptDir)
	}
}

// addBrowserIfDriven does for a server with a browser's library among its packages what a row of the catalog would.
func (p *Plan) addBrowserIfDriven(in *Inputs, store string) {
	if !in.Policy.MayDriveBrowser() || !in.Policy.Traits().Mounts || p.Image != nil {
		return
	}
	code := store
	if command := in.Invocation.Command; code == "" && command.Script != "" {
		code = in.Rules.CodeRoot(in.scriptPath(), command.Manifests()...)
	}
	if code == "" || !browser.Driven(code) {
		return
	}
	script := p.addBrowser(in, true)
	if in.hostPrograms() && p.Env[browser.Variable] == "" {
		script = "" // it may have downloaded one for itself
	}
	image := machine.ParseEnv(p.Platform.Env)
	for key, value := range browser.Variables(script) {
		_, inImage := image.Lookup(key)
		if _, own := p.Env[key]; !own && !inImage && value != "" {
			p.Env[key] = value
		}
	}
	if !in.hostPrograms() && in.Policy.Image == "" {
		p.Browser += ", and it must be in the server's image (hint: mcp-sandbox sandbox-all --image " + in.Machine.Settings.BrowserImage() + " " + cmp.Or(in.Run.Name, "NAME") + ")"
	}
}

// addBrowser gives the server a program that starts Chromium, and returns its path in the sandbox. all adds this machine's
// other browsers, for a library that looks for its own.
func (p *Plan) addBrowser(in *Inputs, all bool) string {
	p.Browser = "a browser that it starts runs inside its sandbox, with no window"
	if in.hostPrograms() {
		folders := slices.DeleteFunc(browser.Folders(in.Rules.Home), func(dir string) bool {
			return in.Policy.DeniesPath(dir) || in.Policy.DeniesPath(files.Resolve(dir))
		})
		chromium := browser.Chromium(folders)
		for _, dir := range folders {
			if all || files.Within(chromium, dir) {
				m := policy.Mount{Source: files.Resolve(dir), Path: dir, ReadOnly: true}
				m.Rules.Hidden = in.Policy.DeniedIn(m.Source)
				p.Mounts = append(p.Mounts, m)
			}
		}
		if p.Env[browser.Variable] = chromium; chromium == "" {
			p.Browser += ", but this machine has no Chrome or Chromium that can (hint: install one that is not a snap, or use --backend container)"
		}
	}
	return p.addScript("mcp-sandbox-browser", browser.Script)
}

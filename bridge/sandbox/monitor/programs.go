package monitor

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// This file is about programs that a server runs, and that the user has but its sandbox lacks.

// programFolders returns the user's PATH, or nothing where the sandbox's programs are not this machine's.
func (m *Monitor) programFolders() []string {
	if m.lookups.watch == nil || !m.Policy.Traits().HostPrograms {
		return nil
	}
	return m.Machine.PathFolders()
}

// planPrograms lets the server find by name the programs that it has been given.
func (m *Monitor) planPrograms(p *plan.Plan) {
	for _, dir := range m.programFolders() {
		given := func(s policy.Share) bool { return s.Path == dir || filepath.Dir(s.Path) == dir }
		if slices.ContainsFunc(m.Policy.Shares, given) {
			p.Path = append(p.Path, dir)
		}
	}
}

// noProgram has the words of sh and bash, env, Node, Go and Python, and of a server that wants a vendor's program to sign in.
var noProgram = lazy.Regexp(`(?m)(?:^|: )([\w.+-]+): (?:command )?not found|env: ['‘]?([\w.+-]+)['’]?: No such file|spawn(?:Sync)? ([\w.+-]+) ENOENT|` +
	`"([\w.+-]+)\\?": executable file not found|No such file or directory: '([\w.+-]+)'|[Rr]un:? (?:\\u0027|\W{0,2})([\w.+-]+)(?: auth)? login\b`)

// notePrograms records the user's programs that the server says it could not find.
func (m *Monitor) notePrograms(text string) {
	signs := []string{"not found", "No such file", "ENOENT", " login", "equire", "install lib"}
	if m.lookups.watch == nil || !slices.ContainsFunc(signs, func(words string) bool { return strings.Contains(text, words) }) {
		return
	}
	if m.Policy.Traits().Images {
		m.noteBeyondImage(text)
		return
	}
	for _, found := range noProgram().FindAllStringSubmatch(text, mostNamed) {
		program := machine.FindProgram(strings.Join(found[1:], ""), m.programFolders())
		if program == "" || files.IsSystem(program, 0) {
			continue
		}
		if lack := m.visible.Lacks(program); lack != nil && !lack.ReadOnly && lack.Grant != "" {
			// Its folder has other programs, and none of them may change.
			b := pathRefusal(lack)
			b.Why, b.Grant, b.Risky = "it is a program on your PATH that is not shared with the server", program, true
			if strings.HasSuffix(found[0], " login") {
				b.WithPath = m.loginOf(filepath.Base(program))
			}
			m.refuseTried(b, false)
		}
	}
}

var (
	// otherVersion has the words of a server that finds its interpreter too old.
	otherVersion = lazy.Regexp(`(?i)requires? (node(?:\.?js)?|python)(?: version)?[v>= ]+\d`)
	// fromShell has a shell's name, or a line's number, before the program.
	fromShell = lazy.Regexp(`(?:sh|\d): [\w.+-]+: (?:command )?not found`)
	// noLibrary has those of the loader, and of a runtime that loads one by itself.
	noLibrary = lazy.Regexp(`\b(lib[\w.+-]{1,60}): cannot open shared object|install (lib[\w.+-]{1,60})`)
)

// noteBeyondImage is notePrograms for a sandbox that has only the programs and libraries of its image. No share can add one.
func (m *Monitor) noteBeyondImage(text string) {
	for _, found := range noProgram().FindAllStringSubmatch(text, mostNamed) {
		// The image may have a program that is not signed in, and "id: not found" is of a program only from a shell.
		if strings.HasSuffix(found[0], " login") || found[1] != "" && !fromShell().MatchString(text) {
			continue
		}
		if program := machine.FindProgram(strings.Join(found[1:], ""), m.Machine.PathFolders()); program != "" {
			m.refuseBeyondImage(filepath.Base(program), true)
		}
	}
	if found := noLibrary().FindStringSubmatch(text); found != nil && hasLibrary(found[1]+found[2]) {
		m.refuseBeyondImage(found[1]+found[2], true)
	}
	if found := otherVersion().FindStringSubmatch(text); found != nil {
		m.refuseBeyondImage(found[1], false) // the user's may be no newer
	}
}

// refuseBeyondImage records at most a few programs, as each tells a model what the user has. usersWillDo offers the move to native.
func (m *Monitor) refuseBeyondImage(name string, usersWillDo bool) {
	others := slices.DeleteFunc(m.refusals(), func(b history.Refusal) bool { return b.Kind != history.Program || b.What == name })
	if len(others) >= mostNamed {
		return
	}
	b := history.Refusal{
		Kind: history.Program, What: name, Grant: name, Risky: true, Image: m.Policy.Image,
		Why: "the server names it in an error, and has only the programs and libraries of its image",
	}
	// A server must not talk its way out of an image or a runtime that the user has chosen.
	chosen := m.Policy.Image+m.Policy.Runtime+m.Machine.Settings.Runtime != ""
	if !usersWillDo || chosen || m.Run.Name == "" || runtime.GOOS != "linux" || m.Policy.System.RefuseBackend(backend.Native) != nil {
		b.Grant, b.Why = "", b.Why+"; the user can choose another with --image"
	}
	m.refuse(b)
}

// hasLibrary reports whether the system has a shared library whose name begins so.
func hasLibrary(name string) bool {
	return slices.ContainsFunc([]string{"lib/", "lib64/", "lib/*-linux-*/"}, func(dir string) bool { return len(peek.Glob("/usr", dir+name+"*")) > 0 })
}

// noteBrowser logs what holds for a browser that the server may start, and keeps it for `show` and `sandbox-all`.
func (m *Monitor) noteBrowser(text string) {
	if text != "" {
		m.TellOnce(text)
	}
	if m.Run.Name != "" {
		m.noteFailure(history.NoteBrowser(m.Machine.Dir, m.Run.Name, text))
	}
}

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
	otherVersion = lazy.Regexp(`(?i)requires? (?:(node)(?:\.?js)?|(python))(?: version)?[v>= ]+\d`)
	// noLibrary has those of the loader, and of a runtime that loads one by itself.
	noLibrary = lazy.Regexp(`\b(lib[\w.+-]{1,60}): cannot open shared object|install (lib[\w.+-]{1,60})`)
)

// noteBeyondImage is notePrograms for a sandbox that has only the programs and libraries of its image. No share can add one.
func (m *Monitor) noteBeyondImage(text string) {
	var names []string
	for _, found := range noProgram().FindAllStringSubmatch(text, mostNamed) {
		names = append(names, strings.Join(found[1:], ""))
	}
	if found := otherVersion().FindStringSubmatch(text); found != nil {
		names = append(names, strings.Replace(strings.ToLower(found[1]+found[2]), "python", "python3", 1))
	}
	names = slices.DeleteFunc(names, func(name string) bool { return machine.FindProgram(name, m.Machine.PathFolders()) == "" })
	if found := noLibrary().FindStringSubmatch(text); found != nil && hasLibrary(found[1]+found[2]) {
		names = append(names, found[1]+found[2])
	}
	for _, name := range names {
		b := history.Refusal{
			Kind: history.Program, What: name, Grant: name, Risky: true, Image: m.Policy.Image,
			Why: "the server names it in an error, and has only the programs and libraries of its image",
		}
		if runtime.GOOS != "linux" || m.Policy.System.RefuseBackend(backend.Native) != nil {
			b.Grant, b.Why = "", b.Why+"; sandbox-all takes another with --image"
		}
		m.refuseTried(b, true)
	}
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

package bare

import (
	"cmp"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// shape is one way in which a server shows among the processes: a program, and all of the words that follow it.
type shape struct {
	server  int
	command launch.Command
	program string
	pkg     string // if set, the program is a command of this npm package
	words   []string

	home, ownHome string // the user's, and the one that the entry sets
	dir           string // what the entry's paths are relative to
	// relative says that the command line means other code in another folder, and onePath that it names a file in full.
	relative, onePath bool
}

// placeholder is a variable that only the client can fill in.
var placeholder = lazy.Regexp(`\$\{[^}]*\}`)

// startsBridge matches a command that has the bridge where no scan can vouch for it, such as behind a shell.
var startsBridge = lazy.Regexp(`mcp-sandbox(\.exe)?["']? run `)

func shapesOf(index int, server Server, home string) (shapes []shape) {
	for _, l := range server.Launches {
		if len(l.Command) == 0 || startsBridge().MatchString(strings.Join(l.Command, " ")) {
			continue
		}
		c, err := launch.Parse(l.Command, runtime.GOOS)
		if err != nil { // a program of macOS or Windows cannot be sandboxed, but reads the same
			c, err = launch.Parse(l.Command, "linux")
		}
		base := shape{server: index, command: c, home: home, ownHome: l.Env["HOME"], dir: cmp.Or(l.Dir, server.Project, home)}
		code := c.Script
		if code == "" && strings.ContainsAny(c.Program, `/\`) {
			code = c.Program
		}
		if code != "" && placeholder().ReplaceAllString(filepath.Base(code), "") == "" {
			continue // it could be any script
		}
		base.onePath = base.inFull(code)
		base.relative = code != "" && !base.onePath
		if err != nil { // nothing is known of its words, as with `cargo run`
			fetches := slices.Contains([]string{"npx", "uvx", "docker", "podman"}, launch.ProgramName(l.Command[0]))
			base.relative = !fetches && !slices.ContainsFunc(l.Command, base.inFull)
		}
		shapes = append(shapes, base.variants(l.Command)...)
	}
	return shapes
}

// variants returns the command as it is written, and as its launcher goes on to run it.
func (s shape) variants(argv []string) (all []shape) {
	add := func(s shape, program string, words ...string) {
		if s.program, s.words = program, words; s.pkg != "" || namesCode(program, words) {
			all = append(all, s)
		}
	}
	add(s, argv[0], argv[1:]...)
	c, words := s.command, s.command.Options
	if c.Script != "" && c.Task.Name == "" {
		words = append(slices.Clone(words), c.Script)
	}
	words = slices.Concat(words, c.Args)
	// npm replaces its command line with a title: its words without its options, apart by spaces.
	title := func(first ...string) []string { return strings.Fields(strings.Join(slices.Concat(first, words), " ")) }
	launcher := launch.ProgramName(argv[0])
	if launcher == "uvx" {
		add(s, "uv", slices.Concat([]string{"tool", "uvx"}, argv[1:])...)
	}
	switch {
	case c.Kind == "" && launcher == "npx": // it has an option or a package that no sandbox takes
		if i := slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }); i >= 0 {
			add(s, "npm", title(append([]string{"exec"}, argv[i+1:]...)...)...)
		}
	case c.Task.Tool == "npm":
		s.relative, s.onePath, s.command.Dir = true, false, filepath.Dir(c.Script)
		add(s, "npm", title("run", c.Task.Name)...)
		add(s, "npm", title(c.Task.Name)...)
	case c.Kind == launch.NPM:
		add(s, "npm", title("exec", cmp.Or(c.Bin, c.Packages[0]))...)
		s.pkg = launch.PackageName(c.Packages[0])
		add(s, c.Bin, words...)
	case c.Kind == launch.PyPI, c.Kind == launch.Project:
		add(s, c.Bin, words...)
	case c.Kind == launch.Host && c.Task.Name == "":
		add(s, c.Program, words...)
	}
	return all
}

// namesCode reports whether a command line says what it runs. `python -u` and `npx -y ${input:package}` could be anything.
func namesCode(program string, words []string) bool {
	if !startsScripts(program) && !slices.Contains([]string{"npx", "npm", "uvx", "uv", "docker", "podman"}, launch.ProgramName(program)) {
		return program != ""
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, "-") && !slices.Contains([]string{"", "run", "exec", "tool", "uvx"}, placeholder().ReplaceAllString(word, ""))
	})
}

// fits reports whether p has this shape. Every word counts, and so does the program: `less server.js` and
// `node --check server.js` do not fit `node server.js`.
func (s shape) fits(p *process) bool {
	argv := p.argv
	titled := len(argv) == 1 && strings.HasPrefix(argv[0], "npm ")
	if titled {
		argv = strings.Fields(argv[0])
	}
	n := len(argv) - len(s.words)
	if n < 1 || n > 1 && !startsScripts(argv[0]) {
		return false
	}
	for i, want := range s.words {
		switch got := argv[n+i]; {
		case sameWord(want, got):
		case titled && i > 1 && strings.Contains(got, "***"): // npm hides what it takes for a secret
		case want == s.command.Script && s.sameFile(want, p, got):
		default:
			return false
		}
	}
	return s.isProgram(p, argv[n-1]) && (n == 1 || fromFirstLine(argv[1:n-1], p.path(argv[n-1])))
}

func (s shape) isProgram(p *process, got string) bool {
	sameName := launch.ProgramName(s.program) == launch.ProgramName(got)
	switch {
	case s.pkg != "":
		return (s.program == "" || sameName) && strings.Contains(filepath.ToSlash(got), "node_modules/.bin/") &&
			strings.Contains(filepath.ToSlash(peek.Resolved(p.path(got))), "/node_modules/"+s.pkg+"/")
	case interpreter(s.program) != "": // a version manager's shim starts another file
		return interpreter(s.program) == interpreter(got)
	case strings.ContainsAny(s.program, `/\`) && s.program == s.command.Program:
		return sameWord(s.program, got) || s.sameFile(s.program, p, got)
	}
	return sameName
}

func interpreter(program string) string { return launch.Command{Program: program}.Interpreter() }

// startsScripts knows the programs that the system puts in front of a script's command line.
func startsScripts(program string) bool {
	return interpreter(program) != "" || slices.Contains([]string{"ruby", "perl", "php", "bun", "deno"}, launch.ProgramName(program))
}

// fromFirstLine reports whether an interpreter's options are those that its script asks for.
func fromFirstLine(options []string, script string) bool {
	if len(options) == 0 {
		return true
	}
	line, _, _ := strings.Cut(peek.Head(script, 256), "\n")
	return strings.HasPrefix(line, "#!") && strings.HasSuffix(strings.TrimSpace(line), " "+strings.Join(options, " "))
}

func sameWord(want, got string) bool {
	if want == got || !strings.Contains(want, "${") {
		return want == got
	}
	parts := placeholder().Split(want, -1)
	if !strings.HasPrefix(got, parts[0]) {
		return false
	}
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	matched, _ := regexp.MatchString("(?s)^"+strings.Join(parts, ".*")+"$", got)
	return matched
}

// sameFile compares the names first, so that few files are looked at.
func (s shape) sameFile(want string, p *process, got string) bool {
	return filepath.Base(want) == filepath.Base(got) && sameResolved(s.path(want), p.path(got))
}

func sameResolved(a, b string) bool {
	return filepath.IsAbs(a) && filepath.IsAbs(b) && files.Resolve(a) == files.Resolve(b)
}

func (s shape) inFull(path string) bool {
	return (filepath.IsAbs(path) || strings.HasPrefix(path, "~/")) && !strings.Contains(path, "${")
}

func (s shape) path(word string) string {
	if rest, ok := strings.CutPrefix(word, "~/"); ok {
		return filepath.Join(s.home, rest)
	}
	if filepath.IsAbs(word) {
		return word
	}
	return filepath.Join(s.dir, word)
}

func (p *process) path(word string) string {
	if filepath.IsAbs(word) {
		return word
	}
	return filepath.Join(p.details().dir, word)
}

// vague reports whether p, which fits, may be other code all the same: each project has a `node index.js`.
func (s shape) vague(p *process) bool {
	if !s.relative {
		return false
	}
	dir := p.details().dir
	return !sameResolved(dir, s.dir) && !sameResolved(dir, s.path(s.command.Dir)) &&
		!slices.ContainsFunc(p.argv, func(word string) bool { return s.command.Script != "" && s.sameFile(s.command.Script, p, word) })
}

// foreign reports whether p, which fits only by a package's or a program's name, belongs to another home's configs.
func (s shape) foreign(p *process, home string) bool {
	its := p.details().home
	return !s.onePath && its != "" && !sameWord(s.ownHome, its) && !files.Within(files.Resolve(its), files.Resolve(home))
}

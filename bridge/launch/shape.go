package launch

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Kind is where a server's code comes from.
type Kind string

const (
	// NPM is a package that is installed into a store, in place of npx and its like.
	NPM Kind = "npm"
	// PyPI is a Python package that is installed into a store, in place of uvx and its like.
	PyPI Kind = "pypi"
	// Project is Python code on this machine whose environment is made in a store, in place of `uv run`.
	Project Kind = "uv"
	// Host is a program or a script on this machine.
	Host Kind = "host"
)

// Shape is a server's command, taken apart.
type Shape struct {
	Kind     Kind
	Packages []string // what to install, as spelled
	Bin      string   // the installed program to run, or "" for the first package's own
	Registry string   // the registry or default index that the command names
	Program  string   // Host: the program, as spelled. Project: the folder from which it is looked for
	Options  []string // the interpreter's arguments, before Script
	Script   string   // the file that the interpreter runs, if any
	Args     []string // the server's own arguments

	Dir      string   // the working directory that the command changes to; other paths here are not relative to it
	EnvFiles []string // files of variables that the command loads
	Version  string   // of the runtime, if the command asks for one
	Python   Python
}

// Parse takes apart a command meant for goos. Its error says why the command cannot run in a sandbox.
func Parse(argv []string, goos string) (Shape, error) {
	if len(argv) == 0 || argv[0] == "" {
		return Shape{}, errors.New("the command is empty")
	}
	name, args := ProgramName(argv[0]), argv[1:]
	switch name {
	case "cmd":
		return parseCmd(args, goos)
	case "npx", "bunx", "pnpx":
		return parseNpx(name, args)
	case "npm", "pnpm", "yarn", "bun":
		if len(args) > 0 && slices.Contains([]string{"npm exec", "npm x", "pnpm dlx", "yarn dlx", "bun x"}, name+" "+args[0]) {
			return parseNpx(name, args[1:])
		}
		if name != "bun" {
			return Shape{}, fmt.Errorf("%s runs a project's scripts; name the server's own command in the entry", name)
		}
	case "uvx":
		return parseUvx(nil, args)
	case "uv":
		return parseUv(args)
	case "pipx":
		return parsePipx(args)
	case "wsl":
		return Shape{}, errors.New("it runs inside WSL; install mcp-sandbox there and wrap the inner command")
	case "docker", "podman", "mise", "asdf", "deno", "go", "cargo", "sudo", "ssh", "env":
		return Shape{}, fmt.Errorf("launching through %s is not supported yet", name)
	}
	return parseHost(argv, goos)
}

// ProgramName returns a program's name without its folder, case or Windows extension.
func ProgramName(program string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(program, `\`, "/")))
	for _, ext := range []string{".exe", ".cmd", ".bat", ".ps1"} {
		name = strings.TrimSuffix(name, ext)
	}
	return name
}

// parseCmd looks through `cmd /c`, which Windows entries need to start npx.
func parseCmd(args []string, goos string) (Shape, error) {
	i := slices.IndexFunc(args, func(a string) bool { return strings.EqualFold(a, "/c") })
	if i < 0 || i == len(args)-1 {
		return Shape{}, errors.New("cmd is given no command with /c")
	}
	inner := args[i+1:]
	if slices.ContainsFunc(inner, func(a string) bool { return slices.Contains([]string{"&&", "&", "|", "||", ">", "<"}, a) }) ||
		len(inner) == 1 && strings.ContainsAny(inner[0], `&|<>^"%`) {
		return Shape{}, errors.New("cmd runs a shell line; name the server's own command in the entry")
	}
	if len(inner) == 1 {
		inner = strings.Fields(inner[0])
	}
	return Parse(inner, goos)
}

// Module returns the module that Python is told to run with -m, or "".
func (s Shape) Module() string {
	if n := len(s.Options); n >= 2 && s.Options[n-2] == "-m" && s.Interpreter() == "python" {
		return s.Options[n-1]
	}
	return ""
}

// sources returns the registries and indexes that the command names.
func (s Shape) sources() []string {
	return slices.DeleteFunc(slices.Concat(s.Python.Indexes, s.Python.Links, []string{s.Registry}), func(url string) bool { return url == "" })
}

// Mentions returns the files and the addresses that the command names for its launcher's sake.
func (s Shape) Mentions() []string {
	return slices.Concat(s.EnvFiles, s.Python.Requirements, s.sources())
}

// Identity names the code that runs, leaving out its version, so that a policy is never lent to other code.
func (s Shape) Identity() string {
	names := make([]string, len(s.Packages))
	for i, spec := range s.Packages {
		if names[i] = DistributionName(spec); s.Kind == NPM {
			names[i] = PackageName(spec)
		}
	}
	var words []string
	switch s.Kind {
	case Host:
		words = []string{s.Program}
	case Project:
		words = slices.Concat([]string{"uv:" + s.Program, s.Bin}, names)
	default:
		words = []string{string(s.Kind) + ":" + strings.Join(names, ",")}
	}
	words = append(words, s.Script, s.Module())
	for _, source := range s.sources() {
		words = append(words, "from", withoutUser(source))
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}

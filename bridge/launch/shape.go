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
	// Host is a program or a script on this machine.
	Host Kind = "host"
)

// Shape is a server's command, taken apart.
type Shape struct {
	Kind     Kind
	Packages []string // NPM: what to install, as spelled
	Bin      string   // NPM: the program to run, or "" for the first package's own
	Registry string   // NPM: the registry that the command names
	Program  string   // Host: the program, as spelled
	Options  []string // the interpreter's arguments, before Script
	Script   string   // the file that the interpreter runs, if any
	Args     []string // the server's own arguments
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
	case "wsl":
		return Shape{}, errors.New("it runs inside WSL; install mcp-sandbox there and wrap the inner command")
	case "uvx", "uv", "pipx", "docker", "podman", "mise", "asdf", "deno", "go", "cargo", "sudo", "ssh", "env":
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

// Identity names the code that runs, leaving out its version, so that a policy is never lent to other code.
func (s Shape) Identity() string {
	if s.Kind == Host {
		return strings.TrimSpace(s.Program + " " + s.Script)
	}
	names := make([]string, len(s.Packages))
	for i, spec := range s.Packages {
		names[i] = PackageName(spec)
	}
	id := strings.TrimSpace(string(s.Kind) + ":" + strings.Join(names, ",") + " " + s.Script)
	if s.Registry != "" {
		id += " from " + withoutUser(s.Registry)
	}
	return id
}

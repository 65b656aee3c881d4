package plan

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/variables"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// serverVariables returns all that the server is given. It leaves out the variables that tell our installer where to log in.
func (in *Inputs) serverVariables() map[string]string {
	env := in.handedOn(in.withFetched())
	if kind := in.Invocation.Command.Kind; kind != launch.Host && kind != launch.Image {
		maps.DeleteFunc(env, func(key, _ string) bool { return machine.IsIndexVariable(key) })
	}
	return in.asGranted(env)
}

// handedOn returns those of the variables that reach the server. A container gets only what its command hands it.
func (in *Inputs) handedOn(env map[string]string) map[string]string {
	if in.Invocation.Command.Docker == nil {
		return env
	}
	return in.docker.Variables(env)
}

// asGranted applies `allow --env` and `deny --env`. What that adds is the server's alone, and has no say in its install.
func (in *Inputs) asGranted(env map[string]string) map[string]string {
	return in.Policy.Variables.Apply(env, in.Machine.Given.Lookup)
}

// Withholds reports whether the launch arrived with a variable that the server does not get, and `allow` could give it.
func (in *Inputs) Withholds(key string) bool {
	has := in.Machine.Given.Get(key) != "" || in.variables[key] != "" && slices.Contains(in.Policy.Variables.Denied, key)
	return has && variables.Check(key) == nil && in.serverVariables()[key] == ""
}

// Bounds on the search of a server's code.
const (
	mostCodeFiles = 500
	mostCodeBytes = 16 << 20
)

var readsVariable = lazy.Regexp(`(?i:env|environ)(?:\.|(?:\.get)?[\[(]\s*["'])$`)

// VariablesInCode returns the withheld variables that the server's own package reads by name. Only those count that look
// like credentials or start with the server's name, as much code reads TERM and its like. p must be finished.
func (in *Inputs) VariablesInCode(p *Plan) (found []string) {
	var wanted []string
	for key, value := range in.Machine.Given {
		prefix, _, _ := strings.Cut(strings.ToLower(key), "_")
		named := strings.Contains(key, "_") && len(prefix) > 2 && strings.HasPrefix(strings.ToLower(in.Run.Name), prefix)
		if (named || variables.Credential(key, value)) && in.Withholds(key) && !in.Policy.Variables.Settles(key) {
			wanted = append(wanted, key)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	root, seen, budget := in.ownCode(p), 0, mostCodeBytes
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch seen++; {
		case err != nil || seen > mostCodeFiles || budget <= 0:
			return fs.SkipAll
		case entry.IsDir() && path != root && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "venv", "vendor", "test", "tests"}, entry.Name())):
			return fs.SkipDir
		case !entry.Type().IsRegular() || !slices.Contains(strings.Fields(".js .mjs .cjs .ts .mts .py .go"), filepath.Ext(path)):
			return nil
		}
		text := peek.Head(path, int64(budget))
		budget -= len(text)
		for _, key := range wanted {
			if !slices.Contains(found, key) && reads(text, key) {
				found = append(found, key)
			}
		}
		return nil
	})
	slices.Sort(found)
	return found
}

// reads reports whether code has process.env.KEY, os.environ["KEY"], Getenv("KEY") or their like.
func reads(code, key string) bool {
	for {
		before, after, ok := strings.Cut(code, key)
		if !ok {
			return false
		}
		whole := after == "" || after[0] != '_' && !unicode.IsLetter(rune(after[0])) && !unicode.IsDigit(rune(after[0]))
		if whole && readsVariable().MatchString(before[max(0, len(before)-24):]) {
			return true
		}
		code = after
	}
}

// ownCode returns the file or folder on the host that has the server's code without its dependencies, or "".
func (in *Inputs) ownCode(p *Plan) string {
	command := in.Invocation.Command
	if command.Script != "" {
		return in.Rules.CodeRoot(in.scriptPath(), command.Manifests()...)
	}
	store := slices.IndexFunc(p.Mounts, func(m policy.Mount) bool { return m.Path == wire.StoreDir })
	if store < 0 || len(command.Packages) == 0 {
		return ""
	}
	dir, module := p.Mounts[store].Source, strings.ReplaceAll(launch.DistributionName(command.Packages[0]), "-", "_")
	for _, pattern := range []string{"node_modules/" + launch.PackageName(command.Packages[0]), "venv/lib/python*/site-packages/" + module} {
		// An install may have left links, which must not lead the search out of the store.
		if found := peek.Glob(dir, pattern); len(found) > 0 && files.Within(files.Resolve(found[0]), dir) {
			return found[0]
		}
	}
	return ""
}

// noteUnsetVariables explains an `allow --env` that has nothing to pass on.
func (p *Plan) noteUnsetVariables(in *Inputs) {
	for _, key := range in.Policy.Variables.Passed {
		if _, set := in.serverVariables()[key]; !set {
			p.note(key + " is allowed, but the client did not hand it on (hint: set it where the client is started, or in the entry's env; Codex needs it in the entry's env_vars)")
		}
	}
}

package plan

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/peek"
)

// CacheKey names everything on this machine that the server's handshake and lists can depend on. It is "" for a
// server that must not start asleep, or whose code cannot be told apart from its next version.
func (in *Inputs) CacheKey() string {
	if !in.maySleep() || in.Err != nil {
		return ""
	}
	code, ok := in.codeVersion()
	if !ok {
		return ""
	}
	// A server may offer other tools in another folder, or once its project has changed.
	if dir := peek.Resolved(in.Invocation.Dir); in.view.Shows(dir) {
		code = append(code, dir)
	}
	if project := in.Project(); project != "" {
		stamps, ok := stampTree(project)
		if code = append(code, stamps...); !ok {
			return ""
		}
	}
	s := in.Machine.Settings
	platform := fmt.Sprint(s.Images, s.Digests, s.Runtime, s.Node)
	granted := *in.Policy
	granted.Logs, granted.OwnBrowser = nil, nil // which would print as addresses
	granted.DeniedTools = nil                   // of which the server knows nothing
	return fmt.Sprintf("%q %q %q %q %+v %+v %v", code, in.Run.Command, in.asGranted(in.variables), platform, granted, in.shares, in.Policy.MayDriveBrowser())
}

// SeenKey names the launches whose answers may stand in for this one's while its engine is not running. It leaves out
// the code and the grants, but no launch gets what was said in another project or to other credentials.
func (in *Inputs) SeenKey() string {
	if in.Run.Name == "" || in.Err != nil || !in.Policy.Traits().Images {
		return ""
	}
	var version, dir string
	if kind := in.Invocation.Command.Kind; kind == launch.NPM || kind == launch.PyPI {
		version = in.locked() // the pins would take the tools from before an update for a change
	}
	if resolved := peek.Resolved(in.Invocation.Dir); in.view.Shows(resolved) {
		dir = resolved
	}
	return fmt.Sprintf("%q %q %q %q %q", in.Run.Command, version, dir, in.Project(), in.asGranted(in.variables))
}

func (in *Inputs) maySleep() bool { return in.Run.Name != "" && !in.Policy.NeverSleeps() }

// codeVersion must look at the code that a start would run, so it finds that by the same means.
func (in *Inputs) codeVersion() (versions []string, ok bool) {
	command := in.Invocation.Command
	var local []string
	switch {
	case command.Kind == launch.NPM, command.Kind == launch.PyPI:
		version := in.locked()
		if version == "" {
			return nil, false
		}
		versions = []string{version}
	case command.Kind == launch.Project:
		local = []string{in.onHost(command.Program)}
	case command.Runtime() != "" && command.Script == "": // only a build will tell
		return nil, false
	case command.Kind == launch.Host && command.Interpreter() == "":
		program, err := in.findProgram(command.Program)
		if err != nil {
			return nil, false
		}
		local = []string{program, in.Rules.CodeRoot(program)}
	case command.Kind == launch.Host && command.Script == "":
		return nil, false
	case command.Kind == launch.Image:
		// Its code may be in anything that it mounts, and only a container can look into a volume.
		if in.ImageID == "" || slices.ContainsFunc(command.Docker.Volumes, func(v launch.Volume) bool { return v.Source != "" }) {
			return nil, false
		}
		versions = []string{in.ImageID}
		for _, bind := range command.Docker.Binds {
			local = append(local, in.onHost(bind.Source))
		}
	}
	if command.Script != "" {
		script := in.scriptPath()
		local = append(local, script, in.Rules.CodeRoot(script, command.Manifests()...))
	}
	for _, path := range local {
		stamps, ok := stampTree(path)
		if !ok {
			return nil, false
		}
		versions = append(versions, stamps...)
	}
	return versions, true
}

// locked returns the versions that the server's packages stay on, or "" if no locked version alone decides what runs.
func (in *Inputs) locked() string {
	command := withInstallVariables(in.Invocation.Command, in.variables)
	if len(command.Python.Requirements) > 0 {
		return ""
	}
	if command.Kind == launch.NPM {
		script, installed, err := in.localPackage()
		if script != "" || err != nil {
			return ""
		}
		command = installed
	}
	return store.Store{State: in.Machine.Dir, Command: command, Npmrc: in.Machine.Npmrc, Indexes: in.Machine.Indexes}.Locked()
}

// mostStamped keeps a launch from walking a large project.
const mostStamped = 2000

// stampTree returns what changes when any code below root does. Installed dependencies and hidden folders count as
// one file each.
func stampTree(root string) (stamps []string, ok bool) {
	root, err := peek.Real(root)
	if err != nil {
		return nil, false
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || len(stamps) > mostStamped {
			return fs.ErrInvalid
		}
		if name := entry.Name(); name == ".git" || name == "__pycache__" || name == "logs" && path != root && !mayBeCode(path) || filepath.Ext(name) == ".log" {
			if entry.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		stamps = append(stamps, peek.Fingerprint(path, info))
		if entry.IsDir() && (slices.Contains([]string{"node_modules", "venv", "target"}, entry.Name()) || path != root && entry.Name()[0] == '.') {
			return filepath.SkipDir
		}
		return nil
	})
	return stamps, err == nil
}

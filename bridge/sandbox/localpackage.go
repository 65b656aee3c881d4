package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// localPackage looks, as npx does, for the package among those that the project has installed. It returns the
// script to run, or else the shape to install.
//
// Only a folder that the entry belongs to or names counts. Otherwise any repository that a client was opened in
// could put its own code in the place of a user's server, and get that server's secrets.
func (r *Recipe) localPackage() (script string, shape launch.Shape, err error) {
	shape = withInstallVariables(r.entry.Shape, r.inputs.variables)
	name := launch.PackageName(shape.Packages[0])
	dir := cmp.Or(r.policy.Dir, r.policy.Project)
	if shape.Dir != "" {
		dir = r.onHost(shape.Dir)
	}
	for ; dir != "" && len(shape.Packages) == 1 && dir != r.machine.Dir.Home && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		folder := filepath.Join(dir, "node_modules", name)
		version, bin := readManifest(folder, cmp.Or(shape.Bin, path.Base(name)), shape.Bin == "")
		if link := filepath.Join(dir, "node_modules", ".bin", name); bin == "" && shape.Packages[0] == name && runtime.GOOS != "windows" && peek.Exists(link) {
			return link, shape, nil
		}
		if bin != "" && (shape.Packages[0] == name || shape.Packages[0] == name+"@"+version) {
			// What was installed for another system may have compiled parts, so the same version is installed for Linux.
			if info, err := os.Lstat(folder); runtime.GOOS != "linux" && err == nil && info.IsDir() {
				shape.Packages = []string{name + "@" + version}
				return "", shape, nil
			}
			return filepath.Join(folder, bin), shape, nil
		}
		if dir == r.policy.Project {
			break
		}
	}
	if shape.NoInstall {
		err = hint.With(errors.New("the entry forbids installing "+name+", and no project that it names has it"), "install it there, or give the entry a cwd")
	}
	return "", shape, err
}

// readManifest returns a package's version, and the file of its program of that name, or with only set, of its only one.
func readManifest(folder, program string, only bool) (version, file string) {
	var manifest struct {
		Version string
		Bin     json.RawMessage
	}
	_ = json.Unmarshal([]byte(peek.Head(filepath.Join(folder, "package.json"), 1<<20)), &manifest) // a bad one has no program
	var programs map[string]string
	if json.Unmarshal(manifest.Bin, &file) != nil && json.Unmarshal(manifest.Bin, &programs) == nil {
		file = programs[program]
		for _, other := range programs {
			if only && len(programs) == 1 {
				file = other
			}
		}
	}
	if !filepath.IsLocal(file) {
		return manifest.Version, ""
	}
	return manifest.Version, file
}

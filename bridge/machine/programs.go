package machine

import (
	"cmp"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// SystemPath is where a Linux system keeps its programs.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// PathFolders returns the user's PATH: their shell's, and then the one seen by sandbox-all.
func (m *Machine) PathFolders() []string {
	return absoluteOnce(filepath.SplitList(m.Getenv("PATH")), m.Settings.PathFolders)
}

// GivenPathFolders adds to PathFolders the PATH that a launch arrived with. They are folders to keep a server from writing
// to, or to find a program in that runs in the sandbox. Nothing from them may run on the host.
func (m *Machine) GivenPathFolders() []string {
	return absoluteOnce(filepath.SplitList(m.Given.Get("PATH")), m.PathFolders())
}

// ProgramFolders is where the user's own programs are. The folders seen by sandbox-all come first, so that every
// client gets the same interpreter, and with it the same store. The usual places serve where it has never run.
func (m *Machine) ProgramFolders() []string {
	var usual []string
	for _, folder := range strings.Fields(".local/bin .cargo/bin .deno/bin .bun/bin .volta/bin .local/share/mise/shims .asdf/shims .pyenv/shims .nodenv/shims .nix-profile/bin") {
		usual = append(usual, filepath.Join(m.Dir.Home, folder))
	}
	return absoluteOnce(m.Settings.PathFolders, m.PathFolders(), usual, []string{"/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin"},
		strings.Split(SystemPath, ":"), []string{"/run/current-system/sw/bin", "/snap/bin", "/usr/local/go/bin"})
}

func absoluteOnce(lists ...[]string) (folders []string) {
	for _, f := range slices.Concat(lists...) {
		if filepath.IsAbs(f) && !slices.Contains(folders, f) {
			folders = append(folders, f)
		}
	}
	return folders
}

// FindProgram returns the first executable of that name in folders, or "".
func FindProgram(name string, folders []string) string {
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// ownProgram finds one of the user's own programs, as the file that it really is. It is "" if there is none.
func (m *Machine) ownProgram(name, version string) string {
	path, err := peek.Real(m.Unshim(FindProgram(name, m.ProgramFolders()), "", version))
	if err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
}

// Uv returns the user's own uv. Like any installer, it runs only in a sandbox.
func (m *Machine) Uv() (string, error) {
	if path := m.ownProgram("uv", ""); path != "" {
		return path, nil
	}
	return "", hint.With(errors.New("no uv was found"), "install uv, run mcp-sandbox sandbox-all in a shell that has it, or use --backend container")
}

// Python returns the Python that the user's uv would take: one of its own, or else the one on PATH.
func (m *Machine) Python(version string) string {
	if strings.ContainsAny(version, "<>~") {
		version = ""
	}
	version = strings.TrimLeft(version, "=")
	managed := newest("python3", version, filepath.Join(m.Dir.Home, ".local", "share", "uv", "python"), "cpython-*/bin")
	if managed != "" && (version == "" || hasVersion(managed, version)) {
		return peek.Resolved(managed)
	}
	parts := strings.Split(version, ".")
	versioned := "python" + strings.Join(parts[:min(2, len(parts))], ".") // as in python3.12
	return cmp.Or(m.ownProgram(versioned, version), m.ownProgram("python3", version), m.ownProgram("python", version))
}

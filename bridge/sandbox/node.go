package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
)

// findProgram returns the first executable of that name in folders, or "".
func findProgram(name string, folders []string) string {
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// node returns the user's Node.js: the real program, and not a version manager's shim, which could not work in
// a sandbox. Only a program from the user's own PATH or settings is ever run on the host, never one from an entry.
func (m *machine) node(ctx context.Context) (string, error) {
	if path, err := filepath.EvalSymlinks(m.settings.Node); err == nil && m.settings.Node != "" {
		return path, nil
	}
	path, err := filepath.EvalSymlinks(findProgram("node", m.pathFolders()))
	if err != nil || !filepath.IsAbs(path) {
		return "", hint.With(errors.New("there is no Node.js on your PATH"), "install Node.js, or name it: mcp-sandbox config set node FILE")
	}
	if _, err := os.Stat(filepath.Join(path, "..", "..", "lib", "node_modules")); err == nil && filepath.Base(path) == "node" {
		return path, nil
	}
	return m.askNode(ctx, findProgram("node", m.pathFolders()), "process.execPath")
}

// nodeOf returns the Node.js of a version that an entry asks for, if one of the user's managers has it.
func (m *machine) nodeOf(ctx context.Context, version string) (string, error) {
	if version != "" {
		path := newest("node", version, m.dir.Home, ".nvm/versions/node/*/bin", ".config/nvm/versions/node/*/bin", ".local/share/mise/installs/node/*/bin",
			".asdf/installs/nodejs/*/bin", ".volta/tools/image/node/*/bin", ".local/share/fnm/node-versions/*/installation/bin", ".nodenv/versions/*/bin")
		if hasVersion(strings.TrimPrefix(path, m.dir.Home), version) {
			return resolved(path), nil
		}
	}
	return m.node(ctx)
}

func (m *machine) askNode(ctx context.Context, node, expression string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, node, "-p", expression)
	cmd.Dir = m.dir.Home
	for key, value := range m.env {
		if key != "NODE_OPTIONS" {
			cmd.Env = append(cmd.Env, key+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, "HOME="+m.dir.Home)
	out, err := cmd.Output()
	if err != nil {
		return "", hint.With(fmt.Errorf("running %s: %w", node, err), "name a Node.js that works: mcp-sandbox config set node FILE")
	}
	return strings.TrimSpace(string(out)), nil
}

// nodeABI returns the version of the interface that a Node's compiled modules must fit. The answer is kept, as
// asking takes as long as the rest of a launch.
func (m *machine) nodeABI(ctx context.Context, node string) (string, error) {
	info, err := os.Stat(node)
	if err != nil {
		return "", err
	}
	kept := m.dir.Path("cache", "node-"+fingerprint(node, info))
	if abi, err := os.ReadFile(kept); err == nil {
		return string(abi), nil
	}
	abi, err := m.askNode(ctx, node, "process.versions.modules")
	if err != nil {
		return "", err
	}
	return abi, atomicfile.Write(kept, []byte(abi))
}

// fingerprint changes when a program is replaced.
func fingerprint(name string, info os.FileInfo) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %d %d", name, info.Size(), info.ModTime().UnixNano())))
}

package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// Node returns the user's Node.js: the real program, and not a version manager's shim, which could not work in
// a sandbox. It may be run on the host, so it never comes from a launch's PATH.
func (m *Machine) Node(ctx context.Context) (string, error) {
	if path, err := peek.Real(m.Settings.Node); err == nil && m.Settings.Node != "" {
		return path, nil
	}
	onPath := cmp.Or(FindProgram("node", filepath.SplitList(m.Getenv("PATH"))), successor(m.Settings.Node), FindProgram("node", m.PathFolders()),
		m.nvmDefault(), FindProgram("node", m.ProgramFolders()), m.managedNode(""))
	path, err := peek.Real(onPath)
	if err != nil || !filepath.IsAbs(path) {
		return "", hint.With(errors.New("no Node.js was found"), "install Node.js, or name it: mcp-sandbox config set node FILE")
	}
	if filepath.Base(path) == "node" && peek.Exists(filepath.Join(path, "..", "..", "lib", "node_modules")) {
		return path, nil
	}
	return m.askNode(ctx, onPath, "process.execPath")
}

// NodeOf returns the Node.js of a version that an entry asks for, if one of the user's managers has it.
func (m *Machine) NodeOf(ctx context.Context, version string) (string, error) {
	if version != "" {
		if path := m.managedNode(version); hasVersion(strings.TrimPrefix(path, m.Dir.Home), version) {
			return peek.Resolved(path), nil
		}
	}
	return m.Node(ctx)
}

// managedNode returns the newest Node.js in the usual folders of version managers, of that version if there is one.
func (m *Machine) managedNode(version string) string {
	return newest("node", version, m.Dir.Home, ".nvm/versions/node/*/bin", ".config/nvm/versions/node/*/bin", ".local/share/mise/installs/node/*/bin",
		".asdf/installs/nodejs/*/bin", ".volta/tools/image/node/*/bin", ".local/share/fnm/node-versions/*/installation/bin", ".nodenv/versions/*/bin")
}

// nvmDefault returns the Node.js that nvm puts on a new shell's PATH, or "". It has no shim to stand for that.
func (m *Machine) nvmDefault() string {
	for _, root := range []string{filepath.Join(m.Dir.Home, ".nvm"), filepath.Join(m.Dir.Home, ".config", "nvm")} {
		if alias := strings.TrimSpace(peek.Head(filepath.Join(root, "alias", "default"), 64)); alias != "" && alias != "system" {
			return newest("node", strings.TrimPrefix(alias, "v"), root, "versions/node/*/bin")
		}
	}
	return ""
}

var versionedNode = lazy.Regexp(`^(.+)/v?(\d+)\.\d+\.\d+[^/]*/((?:installation/)?bin)/node$`)

// successor returns what an upgrade has put beside a Node.js that is gone, of the same major version if it can, or "".
func successor(gone string) string {
	m := versionedNode().FindStringSubmatch(gone)
	if m == nil {
		return ""
	}
	return newest("node", m[2], m[1], "*[0-9].*.*/"+m[3])
}

func (m *Machine) askNode(ctx context.Context, node, expression string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, node, "-p", expression)
	cmd.Dir = m.Dir.Home
	cmd.Env = append(m.ProgramEnv().List(), "NODE_OPTIONS=")
	out, err := cmd.Output()
	if err != nil {
		return "", hint.With(fmt.Errorf("running %s: %w", node, err), "name a Node.js that works: mcp-sandbox config set node FILE")
	}
	return strings.TrimSpace(string(out)), nil
}

// NodeABI returns the version of the interface that a Node's compiled modules must fit. The answer is kept, as
// asking takes as long as the rest of a launch.
func (m *Machine) NodeABI(ctx context.Context, node string) (string, error) {
	info, err := os.Stat(node)
	if err != nil {
		return "", err
	}
	kept := m.Dir.Path("cache", "node-"+peek.Fingerprint(node, info))
	if abi, err := os.ReadFile(kept); err == nil {
		return string(abi), nil
	}
	abi, err := m.askNode(ctx, node, "process.versions.modules")
	if err != nil {
		return "", err
	}
	return abi, atomicfile.Write(kept, []byte(abi))
}

// Package sandbox puts one launch together: it takes a run's flags to a policy, a prepared package and a backend,
// and hands back the running server's stdio. It knows nothing of MCP, and imports the packages beside it, other
// than bridge/live and the relay's.
package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/backend/native"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/state"
)

// machine is the user's side of things: the settings, with the environment filling their gaps.
type machine struct {
	dir      state.Dir
	settings state.Settings
	env      map[string]string // without the server's variables
}

func newMachine(dir state.Dir, environ, serverKeys []string) (*machine, error) {
	settings, err := dir.Settings()
	if err != nil {
		return nil, err
	}
	m := &machine{dir: dir, settings: settings, env: environment(environ)}
	for _, key := range serverKeys {
		delete(m.env, envKey(key))
	}
	return m, nil
}

func envKey(key string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(key)
	}
	return key
}

func environment(environ []string) map[string]string {
	env := make(map[string]string, len(environ))
	for _, v := range environ {
		key, value, _ := strings.Cut(v, "=")
		env[envKey(key)] = value
	}
	return env
}

func (m *machine) getenv(key string) string { return m.env[envKey(key)] }

func (m *machine) pathFolders() []string {
	var folders []string
	for _, f := range slices.Concat(filepath.SplitList(m.getenv("PATH")), m.settings.PathFolders) {
		if filepath.IsAbs(f) && !slices.Contains(folders, f) {
			folders = append(folders, f)
		}
	}
	return folders
}

// Rules returns the rules for sharing paths on this machine. protect are the clients' user configs. With an error,
// they are the rules of the default settings.
func Rules(dir state.Dir, environ, protect []string) (*policy.Rules, error) {
	settings, err := dir.Settings()
	m := machine{settings: settings, env: environment(environ)}
	return policy.NewRules(dir, protect, m.pathFolders()), err
}

// owner marks what belongs to a state folder among containers and cgroups.
func owner(dir state.Dir) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(dir.Root))) }

func (m *machine) native() native.Backend { return native.Backend{Owner: owner(m.dir)} }

func (m *machine) engineAddress(ctx context.Context) (string, error) {
	if m.settings.Engine != "" {
		return m.settings.Engine, nil
	}
	return container.Find(ctx, m.dir.Home, m.getenv)
}

func engineAt(dir state.Dir, address string) *container.Engine {
	return &container.Engine{Address: address, Owner: owner(dir), State: dir.Root}
}

func (m *machine) npmrc() (store.Npmrc, error) {
	var files []string
	if node := cmp.Or(m.settings.Node, findProgram("node", m.pathFolders())); node != "" {
		files = append(files, filepath.Join(filepath.Dir(filepath.Dir(node)), "etc", "npmrc"))
	}
	user := cmp.Or(m.getenv("NPM_CONFIG_USERCONFIG"), m.getenv("npm_config_userconfig"), filepath.Join(m.dir.Home, ".npmrc"))
	rc, err := store.ReadNpmrc(m.env, append(files, user)...)
	if err == nil && m.settings.Registry != "" {
		rc["registry"] = m.settings.Registry
	}
	return rc, err
}

// network returns the settings with the proxy and the CA filled in from the environment and from npm.
func (m *machine) network() state.Settings {
	s := m.settings
	rc, _ := m.npmrc() // an install reports a bad file
	first := func(keys ...string) (value string) {
		for _, key := range keys {
			value = cmp.Or(value, m.getenv(key), m.getenv(strings.ToLower(key)))
		}
		return value
	}
	npmProxy := cmp.Or(rc["https-proxy"], rc["proxy"])
	if npmProxy == "null" || npmProxy == "false" {
		npmProxy = ""
	}
	s.Proxy = cmp.Or(s.Proxy, first("HTTPS_PROXY", "HTTP_PROXY"), npmProxy)
	s.NoProxy = cmp.Or(s.NoProxy, first("NO_PROXY"), rc["noproxy"])
	for _, ca := range []string{rc["cafile"], m.getenv("NODE_EXTRA_CA_CERTS"), m.getenv("SSL_CERT_FILE")} {
		if _, err := os.Stat(ca); err == nil && filepath.IsAbs(ca) {
			s.CA = cmp.Or(s.CA, ca)
		}
	}
	return s
}

// projectFolder matches what is on the PATH only while a project is active, and must not bar that project for good.
var projectFolder = regexp.MustCompile(`[/\\](node_modules|\.?venv|\.direnv)[/\\]`)

// Survey records what the user's shell knows of this machine, since clients launch the bridge without it. It
// fills only settings that are empty.
func Survey(ctx context.Context, dir state.Dir, environ []string) error {
	m, err := newMachine(dir, environ, nil)
	if err != nil {
		return err
	}
	found := m.network()
	engine, _ := m.engineAddress(ctx) // one that is configured but not running is recorded too
	node, _ := m.node(ctx)
	return dir.UpdateSettings(ctx, func(s *state.Settings) error {
		s.Engine, s.Node = cmp.Or(s.Engine, engine), cmp.Or(node, s.Node)
		s.Proxy, s.NoProxy, s.CA = cmp.Or(s.Proxy, found.Proxy), cmp.Or(s.NoProxy, found.NoProxy), cmp.Or(s.CA, found.CA)
		s.Registry = cmp.Or(s.Registry, m.getenv("NPM_CONFIG_REGISTRY"), m.getenv("npm_config_registry"))
		index, _ := store.IndexesIn(m.env)
		s.PythonIndex = cmp.Or(s.PythonIndex, index)
		s.PathFolders = slices.DeleteFunc(m.pathFolders(), projectFolder.MatchString)
		return nil
	})
}

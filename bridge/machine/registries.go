package machine

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"
	"strings"

	"mcp-sandbox/bridge/store"
)

// Npmrc returns the user's settings for npm, credentials included. The caller may change them.
func (m *Machine) Npmrc() (store.Npmrc, error) {
	rc, err := m.npmrc()
	return maps.Clone(rc), err
}

func (m *Machine) readNpmrc() (store.Npmrc, error) {
	var files []string
	if node := cmp.Or(m.Settings.Node, FindProgram("node", m.PathFolders())); node != "" {
		files = append(files, filepath.Join(filepath.Dir(filepath.Dir(node)), "etc", "npmrc"))
	}
	user := cmp.Or(m.Getenv("NPM_CONFIG_USERCONFIG"), m.Getenv("npm_config_userconfig"), filepath.Join(m.Dir.Home, ".npmrc"))
	rc, err := store.ReadNpmrc(m.Env, append(files, user)...)
	if err == nil && m.Settings.Registry != "" {
		rc["registry"] = m.Settings.Registry
	}
	return rc, err
}

// NpmCache returns the folder in which the user's npx keeps packages.
func (m *Machine) NpmCache() string {
	rc, _ := m.npmrc() // an install reports a bad file
	if rest, ok := strings.CutPrefix(rc["cache"], "~/"); ok {
		return filepath.Join(m.Dir.Home, rest)
	}
	if runtime.GOOS == "windows" {
		return cmp.Or(rc["cache"], filepath.Join(cmp.Or(m.Getenv("LOCALAPPDATA"), filepath.Join(m.Dir.Home, "AppData", "Local")), "npm-cache"))
	}
	return cmp.Or(rc["cache"], filepath.Join(m.Dir.Home, ".npm"))
}

// Indexes returns where the user's uv takes Python packages from, with the logins.
func (m *Machine) Indexes() (store.Indexes, error) {
	config := cmp.Or(m.Getenv("XDG_CONFIG_HOME"), m.Getenv("APPDATA"), filepath.Join(m.Dir.Home, ".config"))
	netrc := cmp.Or(m.Getenv("NETRC"), filepath.Join(m.Dir.Home, ".netrc"))
	x, err := store.ReadIndexes(m.Env, netrc, cmp.Or(m.Getenv("UV_CONFIG_FILE"), filepath.Join(config, "uv", "uv.toml")), "/etc/uv/uv.toml")
	x.Default = cmp.Or(m.Settings.PythonIndex, x.Default)
	return x, err
}

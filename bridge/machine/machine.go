// Package machine knows the user's side of a launch: the settings, with the environment filling their gaps, and from
// those the user's runtimes, registries, proxy, engine and E2B account. Variables that an entry gives its server have
// no say here. It makes no sandbox, and imports bridge/launch, bridge/policy, bridge/store, the backends' clients
// and internal packages.
package machine

import (
	"context"
	"sync"

	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/state"
)

// Machine is this machine as one start or one command finds it. It reads npm's settings at most once, so make a new
// one for the next.
type Machine struct {
	Dir      state.Dir
	Settings state.Settings
	Env      Env // without the server's variables

	npmrc   func() (store.Npmrc, error)
	network func() Network
}

// New reads the settings. serverKeys name the variables in environ that are a server's, and so are not obeyed.
func New(dir state.Dir, environ, serverKeys []string) (*Machine, error) {
	settings, err := dir.Settings()
	if err != nil {
		return nil, err
	}
	m := &Machine{Dir: dir, Settings: settings, Env: ParseEnv(environ)}
	for _, key := range serverKeys {
		delete(m.Env, envKey(key))
	}
	m.npmrc, m.network = sync.OnceValues(m.readNpmrc), sync.OnceValue(m.findNetwork)
	return m, nil
}

// Getenv returns one of the user's own variables.
func (m *Machine) Getenv(key string) string { return m.Env[envKey(key)] }

// Rules returns the rules for sharing paths on this machine. protect are the clients' user configs. With an error,
// they are the rules of the default settings.
func Rules(dir state.Dir, environ, protect []string) (*policy.Rules, error) {
	settings, err := dir.Settings()
	m := Machine{Settings: settings, Env: ParseEnv(environ)}
	return policy.NewRules(dir, protect, m.PathFolders()), err
}

// EngineAddress returns the container engine that the settings name, or else the one that it finds.
func (m *Machine) EngineAddress(ctx context.Context) (string, error) {
	if m.Settings.Engine != "" {
		return m.Settings.Engine, nil
	}
	return container.Find(ctx, m.Dir.Home, m.Getenv)
}

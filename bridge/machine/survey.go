package machine

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/state"
)

// Survey records what the user's shell knows of this machine, since clients launch the bridge without it. It
// fills only settings that are empty.
func Survey(ctx context.Context, dir state.Dir, environ []string) error {
	m, err := New(dir, environ, nil)
	if err != nil {
		return err
	}
	found := m.Network()
	engine, _ := m.EngineAddress(ctx) // one that is configured but not running is recorded too
	node, _ := m.Node(ctx)
	// These are on the PATH only while a project is active, and must not bar that project for good.
	projectFolder := regexp.MustCompile(`[/\\](node_modules|\.?venv|\.direnv)[/\\]`)
	return dir.UpdateSettings(ctx, func(s *state.Settings) error {
		s.Engine, s.Node = cmp.Or(s.Engine, engine), cmp.Or(node, s.Node)
		s.Proxy, s.NoProxy, s.CA = cmp.Or(s.Proxy, found.Proxy), cmp.Or(s.NoProxy, found.NoProxy), cmp.Or(s.CA, found.CA)
		s.Registry = cmp.Or(s.Registry, m.Getenv("NPM_CONFIG_REGISTRY"), m.Getenv("npm_config_registry"))
		index, _ := store.IndexesIn(m.Env)
		s.PythonIndex = cmp.Or(s.PythonIndex, index)
		s.PathFolders = slices.DeleteFunc(m.PathFolders(), projectFolder.MatchString)
		return nil
	})
}

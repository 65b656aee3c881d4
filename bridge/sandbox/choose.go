package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/backend/native"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Choice is where a server runs. Empty fields are left to the settings.
type Choice struct{ Backend, Image, Runtime string }

// Chooser picks backends, and remembers what it has found out about each.
type Chooser struct {
	machine  *machine
	progress io.Writer
	tried    map[Choice]error
}

// NewChooser returns a Chooser that reports pulls to progress.
func NewChooser(dir state.Dir, environ []string, progress io.Writer) (*Chooser, error) {
	m, err := newMachine(dir, environ, nil)
	return &Chooser{m, progress, map[Choice]error{}}, err
}

// Choose returns the backend for a server, having made sure that it works here and pulled its image. A backend
// that is asked for is never exchanged for another.
func (c *Chooser) Choose(ctx context.Context, shape launch.Shape, asked Choice) (string, error) {
	name := c.machine.wanted(asked, shape)
	candidates := []string{name}
	switch {
	case name != launch.Container && shape.Kind == launch.Image:
		return "", errNeedsEngine()
	case name != launch.Auto:
	case shape.Kind != launch.Host:
		candidates = []string{launch.Container, launch.Native}
	case shape.Interpreter() == "node", shape.Interpreter() == "python" && isPath(shape.Program):
		candidates = []string{launch.Native, launch.Container}
	default:
		candidates = []string{launch.Native}
	}
	var failure error
	for _, name := range candidates {
		err := c.try(ctx, shape, Choice{name, cmp.Or(asked.Image, c.machine.imageFor(shape, policy.KnownOf(shape))), asked.Runtime})
		if err == nil {
			return name, nil
		}
		if failure != nil {
			err = hint.With(fmt.Errorf("no backend can run it: %w; and %w", failure, err), "%s; or %s", hint.Of(failure), hint.Of(err))
		}
		failure = err
	}
	return "", failure
}

// wanted returns the backend that the flags and the settings ask for, which may be auto.
func (m *machine) wanted(asked Choice, shape launch.Shape) string {
	name := asked.Backend
	if shape.Kind == launch.Image && (name == "" || name == launch.Auto) {
		return launch.Container
	}
	if name == "" && asked.Image+asked.Runtime == "" {
		name = m.settings.Backend
	}
	if name = cmp.Or(name, launch.Auto); name == launch.Auto && asked.Image+asked.Runtime+m.settings.Runtime != "" {
		return launch.Container
	}
	return name
}

func (c *Chooser) try(ctx context.Context, shape launch.Shape, choice Choice) error {
	if shape.Docker != nil {
		choice.Image = shape.Docker.Image
	}
	err, known := c.tried[choice]
	if !known {
		switch choice.Backend {
		case launch.Native:
			err = native.Check(ctx)
		case launch.E2B:
			err = c.machine.checkCloud(ctx)
		default:
			_, _, err = c.machine.open(ctx, choice, shape, c.progress)
		}
		c.tried[choice] = err
	}
	switch {
	case err != nil || choice.Backend != launch.Native:
	case shape.Kind == launch.NPM:
		_, err = c.machine.node(ctx)
	case shape.Kind == launch.PyPI, shape.Kind == launch.Project:
		_, err = c.machine.uv()
	}
	return err
}

// open returns a backend that is ready to create sandboxes.
func (m *machine) open(ctx context.Context, choice Choice, shape launch.Shape, progress io.Writer) (backend.Backend, backend.Platform, error) {
	if err := launch.CheckBackend(choice.Backend); err != nil {
		return nil, backend.Platform{}, hint.With(err, "mcp-sandbox config set backend auto")
	}
	if choice.Backend == launch.Native {
		platform, err := m.native().Platform(ctx, "", progress)
		return m.native(), platform, err
	}
	address, err := m.engineAddress(ctx)
	if err != nil {
		return nil, backend.Platform{}, err
	}
	engine := engineAt(m.dir, address)
	engine.Runtime = cmp.Or(choice.Runtime, m.settings.Runtime)
	engine.Logins = container.Logins{Home: m.dir.Home, Env: m.env, Folders: m.programFolders()}
	image := cmp.Or(choice.Image, m.settings.NodeImage())
	pinned := cmp.Or(m.settings.Digests[image], image)
	if shape.Docker != nil { // an entry's own image is never exchanged, and follows the engine's tag, so that it can be rebuilt
		pinned, engine.System = shape.Docker.Image, shape.Docker.Platform
	}
	platform, err := engine.Platform(ctx, pinned, progress)
	pins := shape.Docker == nil && m.settings.Digests[image] == "" && platform.Digest != ""
	if err == nil && (m.settings.Engine == "" || m.settings.Rootless != platform.Rootless || pins) {
		err = m.dir.UpdateSettings(ctx, func(s *state.Settings) error {
			s.Rootless = platform.Rootless
			// `kill --all` must find this engine from any environment.
			if s.Engine = cmp.Or(s.Engine, address); pins {
				if s.Digests == nil {
					s.Digests = map[string]string{}
				}
				s.Digests[image] = cmp.Or(s.Digests[image], platform.Digest)
			}
			m.settings = *s
			return nil
		})
	}
	return engine, platform, err
}

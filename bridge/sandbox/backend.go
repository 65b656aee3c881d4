package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/backend/native"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// owner marks what belongs to a state folder among containers and cgroups.
func owner(dir state.Dir) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(dir.Root))) }

func nativeOf(dir state.Dir) native.Backend { return native.Backend{Owner: owner(dir)} }

func engineAt(dir state.Dir, address string) *container.Engine {
	return &container.Engine{Address: address, Owner: owner(dir), State: dir.Root}
}

// imageFor returns the image that a shape runs in, unless its policy names one.
func imageFor(settings state.Settings, shape launch.Shape, known policy.Known) string {
	if known.NeedsBrowser() {
		return settings.BrowserImage()
	}
	if shape.Interpreter() == "python" {
		return settings.PythonImage()
	}
	return settings.NodeImage()
}

// openBackend returns a backend that is ready to create sandboxes.
func openBackend(ctx context.Context, m *machine.Machine, choice Choice, shape launch.Shape, progress io.Writer) (backend.Backend, backend.Platform, error) {
	if err := launch.CheckBackend(choice.Backend); err != nil {
		return nil, backend.Platform{}, hint.With(err, "mcp-sandbox config set backend auto")
	}
	if choice.Backend == launch.Native {
		b := nativeOf(m.Dir)
		platform, err := b.Platform(ctx, "", progress)
		return b, platform, err
	}
	at, err := m.EngineAddress(ctx)
	if err != nil {
		return nil, backend.Platform{}, err
	}
	engine := engineAt(m.Dir, at)
	engine.Runtime = cmp.Or(choice.Runtime, m.Settings.Runtime)
	engine.Logins = container.Logins{Home: m.Dir.Home, Env: m.Env, Folders: m.ProgramFolders()}
	image := cmp.Or(choice.Image, m.Settings.NodeImage())
	pinned := cmp.Or(m.Settings.Digests[image], image)
	if shape.Docker != nil { // an entry's own image is never exchanged, and follows the engine's tag, so that it can be rebuilt
		pinned, engine.System = shape.Docker.Image, shape.Docker.Platform
	}
	platform, err := engine.Platform(ctx, pinned, progress)
	pins := shape.Docker == nil && m.Settings.Digests[image] == "" && platform.Digest != ""
	if err == nil && (m.Settings.Engine == "" || m.Settings.Rootless != platform.Rootless || pins) {
		err = m.Dir.UpdateSettings(ctx, func(s *state.Settings) error {
			s.Rootless = platform.Rootless
			// `kill --all` must find this engine from any environment.
			s.Engine = cmp.Or(s.Engine, at)
			if pins {
				if s.Digests == nil {
					s.Digests = map[string]string{}
				}
				s.Digests[image] = cmp.Or(s.Digests[image], platform.Digest)
			}
			m.Settings = *s
			return nil
		})
	}
	return engine, platform, err
}

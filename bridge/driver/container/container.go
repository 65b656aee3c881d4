// Package container isolates a guest in a Docker or Podman container that has no network device.
package container

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/docker/docker/api/types/image"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/state"
)

// New returns the driver.
func New(m *machine.Machine) driver.Driver { return &Engine{machine: m} }

// Address returns the engine that the settings name, or else the one that it finds.
func Address(ctx context.Context, m *machine.Machine) (string, error) {
	if m.Settings.Engine != "" {
		return m.Settings.Engine, nil
	}
	return findEngine(ctx, m.Dir.Home, m.Getenv)
}

func (e *Engine) Check(ctx context.Context, r driver.Request, progress io.Writer) error {
	_, err := e.prepare(ctx, r, progress)
	if err == nil && !e.onThisKernel() && e.info.MemTotal <= littleMemory {
		fmt.Fprintln(progress, "warning: "+e.memoryAdvice())
	}
	return err
}

func (e *Engine) Open(ctx context.Context, r driver.Request, h driver.Hooks) (_ plan.Platform, err error) {
	defer func() { err = e.orStopped(ctx, err) }()
	e.noPull = h.NoPull
	found, err := e.prepare(ctx, r, h.Progress)
	if err == nil && r.Docker != nil && h.Candidate != nil {
		found, err = e.tryNewest(ctx, r.Docker.Image, found, h)
	}
	if err != nil {
		return plan.Platform{}, err
	}
	p := e.platform(found)
	if r.Docker == nil {
		return p, nil
	}
	user := r.Docker.User
	if own := found.Config; own != nil {
		p.Defaults, user = plan.ImageDefaults{Entrypoint: own.Entrypoint, Cmd: own.Cmd, Workdir: own.WorkingDir}, cmp.Or(user, own.User)
	}
	p.Defaults.User, err = e.account(ctx, found.ID, user, h.ID)
	return p, err
}

// ImageID implements driver.Images.
func (e *Engine) ImageID(ctx context.Context, ref string) (string, error) {
	e.Address = e.machine.Settings.Engine // the first start has recorded it
	if err := e.connect(ctx); err != nil {
		return "", err
	}
	found, err := e.inspect(ctx, ref)
	return found.ID, err
}

// prepare finds the engine and the image, and records in the settings what later launches must know of them.
func (e *Engine) prepare(ctx context.Context, r driver.Request, progress io.Writer) (found image.InspectResponse, err error) {
	m := e.machine
	if e.Address, err = Address(ctx, m); err != nil {
		return found, err
	}
	e.Runtime, e.Logins = cmp.Or(r.Runtime, m.Settings.Runtime), Logins{Home: m.Dir.Home, Env: m.Env, Folders: m.ProgramFolders()}
	ref := cmp.Or(m.Settings.Digests[r.Image], r.Image)
	if r.Docker != nil { // an entry's own image is never exchanged, and follows the engine's tag, so that it can be rebuilt
		ref, e.System = r.Docker.Image, r.Docker.Platform
	}
	found, pulled, err := e.fetch(ctx, ref, progress)
	if err == nil {
		err = e.checkArchitecture(ref, found)
	}
	// The digest of an image that was built here would be lost with its next build, and no registry has it.
	locks := r.Docker == nil && m.Settings.Digests[r.Image] == "" && digestOf(found) != "" && (pulled || !e.digestsAll())
	if err != nil || m.Settings.Engine != "" && m.Settings.Rootless == e.rootless() && !locks {
		return found, err
	}
	return found, m.Dir.UpdateSettings(ctx, func(s *state.Settings) error {
		s.Rootless = e.rootless()
		s.Engine = cmp.Or(s.Engine, e.Address) // `kill --all` must find this engine from any environment
		if locks {
			if s.Digests == nil {
				s.Digests = map[string]string{}
			}
			s.Digests[r.Image] = cmp.Or(s.Digests[r.Image], digestOf(found))
		}
		m.Settings = *s
		return nil
	})
}

func (e *Engine) Start(ctx context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	started, err := local.Start(ctx, e.machine, p, h, e.create)
	if err == nil {
		e.warnOfDatabases(p, h.Progress)
	}
	return started, e.orStopped(ctx, err)
}

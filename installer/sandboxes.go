package installer

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"mcp-sandbox/bridge"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/pins"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/clients"
)

// sandboxes is all that one migration asks of the bridge. Unit tests put their own in its place.
type sandboxes interface {
	// survey records what later launches must know of this machine. It comes first.
	survey(ctx context.Context, progress io.Writer) error
	// choose returns a backend, or says why none can run the server.
	choose(ctx context.Context, shape launch.Shape, asked sandbox.Choice) (string, error)
	// check starts what a client would for a wrapped entry, and counts its tools.
	check(ctx context.Context, process clients.Process, progress io.Writer) (int, error)
}

type realSandboxes struct {
	*Installer
	chooser *sandbox.Chooser
	trial   *store.Trial // set by an update
	tools   *pins.Trial  // what the check of such a trial saw
}

func (r *realSandboxes) survey(ctx context.Context, progress io.Writer) error {
	err := machine.Survey(ctx, r.state, r.environ)
	if err == nil {
		r.chooser, err = sandbox.NewChooser(r.state, r.environ, progress)
	}
	return err
}

func (r *realSandboxes) choose(ctx context.Context, shape launch.Shape, asked sandbox.Choice) (string, error) {
	return r.chooser.Choose(ctx, shape, asked)
}

func (r *realSandboxes) check(ctx context.Context, process clients.Process, progress io.Writer) (int, error) {
	run, err := launch.ParseRun(process.Command[1:])
	if err != nil {
		return 0, err
	}
	request := sandbox.Request{State: r.state, Run: run, Dir: process.Dir, Protect: clients.UserPaths(r.system), Trial: r.trial}
	request.Environ = append(request.Environ, r.environ...)
	for key, value := range process.Env {
		request.Environ = append(request.Environ, key+"="+value)
	}
	if !filepath.IsAbs(request.Dir) {
		// An entry that names "." must not get the folder that the user happens to be in.
		if request.Dir, err = os.MkdirTemp("", "mcp-sandbox-check-"); err != nil {
			return 0, err
		}
		defer os.RemoveAll(request.Dir)
	}
	if r.trial != nil {
		r.tools, err = bridge.Compare(ctx, request, progress)
		return 0, err
	}
	return bridge.Check(ctx, request, progress)
}

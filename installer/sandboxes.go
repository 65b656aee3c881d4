package installer

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/origin"
	"mcp-sandbox/installer/pluginserver"
)

// sandboxes is all that one sandbox-all asks of the bridge. Unit tests put their own in its place.
type sandboxes interface {
	// survey records what later launches must know of this machine. It comes first.
	survey(ctx context.Context, progress io.Writer) error
	// Choose returns a backend, or says why none can run the server.
	Choose(ctx context.Context, command launch.Command, asked sandbox.Choice) (string, error)
	// check starts what a client would for a sandboxed entry, and counts its tools.
	check(ctx context.Context, process clients.Process, progress io.Writer) (int, error)
}

type realSandboxes struct {
	*Installer
	*sandbox.Chooser // set by survey
}

func (r *realSandboxes) survey(ctx context.Context, progress io.Writer) error {
	m, err := machine.New(r.state, r.environ)
	if err == nil {
		err = all.Survey(ctx, m)
	}
	if err == nil {
		m, err = machine.New(r.state, r.environ) // with what the survey found
	}
	r.Chooser = sandbox.NewChooser(m, progress)
	return err
}

func (r *realSandboxes) check(ctx context.Context, process clients.Process, progress io.Writer) (int, error) {
	request, done, err := r.requestFor(process)
	if err != nil {
		return 0, err
	}
	defer done()
	return bridge.Check(ctx, request, progress)
}

// requestFor returns what the bridge would be asked if a client started process. Call done when the sandbox has ended.
func (in *Installer) requestFor(process clients.Process) (request sandbox.Request, done func(), err error) {
	run, err := launch.ParseRun(process.Command[1:])
	if err != nil {
		return sandbox.Request{}, nil, err
	}
	request = sandbox.Request{State: in.state, Run: run, Dir: process.Dir, Environ: slices.Clone(in.environ), Protect: clients.UserPaths(in.system), Trial: true}
	for key, value := range process.Env {
		request.Environ = append(request.Environ, key+"="+value)
	}
	if filepath.IsAbs(request.Dir) {
		return in.WithPlugin(request), func() {}, nil
	}
	// An entry that names "." must not get the folder that the user happens to be in.
	empty, err := sandbox.MakeEmptyProject()
	request.Dir = empty
	return in.WithPlugin(request), func() { _ = os.RemoveAll(empty) }, err
}

// Resolve finds the entry that a launch comes from. If that is an override or portable, it completes the request from
// it. It returns why nothing may start, or nil. args are those after the program.
func (in *Installer) Resolve(ctx context.Context, request *sandbox.Request, args []string) error {
	run, dir := request.Run, request.Dir
	arrival := func() origin.Launch { return origin.New(in.system, request.Run, args, request.Environ, dir) }
	if run.Overrides == "" && !run.Portable {
		return (&scanner{Installer: in}).checkOrigin(arrival(), run, nil)
	}
	sc, err := in.newScanner()
	if err != nil {
		return err
	}
	found, err := sc.find(Selection{})
	if err != nil {
		return err
	}
	var from origin.Source
	if run.Portable {
		if from = arrival().Portable(found.Files); from.File == nil {
			return sc.lend(ctx, request, sc.unknownPortable(run, args, arrival().Env))
		}
	} else if from, err = arrival().Original(found.Files); err != nil {
		return err
	} else if cwd := from.File.Foresee(in.system, from.Entry, nil).Dir; from.File.Project != "" && filepath.IsAbs(cwd) {
		request.Dir, dir = cwd, cwd
	}
	if run.Portable || from.Override.Shared {
		if err := sc.lend(ctx, request, sc.server(from.File, from.Entry)); err != nil {
			return err
		}
	}
	return sc.checkOrigin(arrival(), request.Run, found.Files)
}

// checkOrigin refuses a launch that asks for what is not its entry's. With nil configs, it searches for them if it must.
func (sc *scanner) checkOrigin(a origin.Launch, run launch.Run, configs []*clients.File) error {
	p, err := sc.stored(run.Name)
	if err != nil || p != nil && run.Plugin == "" && a.IsPlainly(p) {
		return nil // the start reports a policy that cannot be read
	}
	if configs == nil {
		if sc.record, err = sc.loadRecord(); err != nil {
			sc.record = &record{} // it only adds to the files that are found
		}
		found, err := sc.find(Selection{})
		if err != nil {
			return err
		}
		configs = found.Files
	}
	// Few launches need the rules, which take long to make. The start reports settings that cannot be read.
	return a.Check(p, configs, func() *files.Rules { rules, _ := sc.Rules(); return rules })
}

// WithPlugin returns a request that can read the plugin which it names, if any.
func (in *Installer) WithPlugin(request sandbox.Request) sandbox.Request {
	request.ReadPlugin = pluginserver.Reader(in.system, request)
	return request
}

// process returns what a client would start for the server, if its entry or its override had that command.
func (in *Installer) process(s *Server, command []string) clients.Process {
	if s.entry.Follows() {
		return clients.Process{Command: command}
	}
	return s.file.Expand(in.system, s.entry, command)
}

package container

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/pkg/stdcopy"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/hint"
)

// startWithin is for a container's start, the slow step when a client starts all its servers on a machine that has just woken.
const startWithin = 3 * answerWithin

type sandbox struct {
	engine     *Engine
	spec       local.Spec
	name       string
	unenforced []string
	noMemory   bool // the engine sets no limit on it
	attached   *types.HijackedResponse
	pipes      *pipes // nil if stdio passes through the guest
	words      local.Words
	vanished   atomic.Bool // the container ended before the bridge hung up
}

func (e *Engine) create(ctx context.Context, spec local.Spec) (local.Isolated, error) {
	if spec.Checked && backend.IsGVisor(e.runtime()) {
		return nil, &driver.UncheckedError{Why: "gVisor cannot hand a server's calls over for a check"}
	}
	for _, v := range spec.Volumes {
		if v.Source != "" {
			if err := e.checkVolume(ctx, v.Source); err != nil {
				return nil, err
			}
		}
	}
	host, unenforced := e.hostConfig(spec)
	s := &sandbox{engine: e, spec: spec, unenforced: unenforced, noMemory: host.Memory == 0}
	s.name = strings.TrimSuffix("mcp-sandbox-"+spec.Name, "-") + "-" + strings.ToLower(rand.Text()[:10])
	// The engine finishes a request that is hung up on, so this one is waited for.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWithin)
	defer cancel()
	config := e.config(spec)
	if s.pipes = e.openPipes(spec); s.pipes != nil {
		host.Mounts = append(host.Mounts, s.pipes.mounts()...)
	}
	config.Env = append(config.Env, fmt.Sprintf("%s=%t", wire.Piped, s.pipes != nil))
	if _, err := e.api.ContainerCreate(ctx, config, host, nil, nil, s.name); err != nil {
		s.pipes.discard()
		return nil, s.mountError("creating the container", err)
	}
	if err := s.checkRuntime(ctx); err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

// checkRuntime makes sure that the runtime was heeded. Podman's Docker API accepts one and uses its default.
func (s *sandbox) checkRuntime(ctx context.Context) error {
	want := s.engine.Runtime
	if want == "" || want == s.engine.info.DefaultRuntime {
		return nil
	}
	made, err := s.engine.api.ContainerInspect(ctx, s.name)
	if err != nil {
		return startError("checking the container's runtime", err)
	}
	if made.HostConfig == nil || made.HostConfig.Runtime != want {
		return hint.With(fmt.Errorf("the engine does not run containers under %s when asked to", want),
			"install it and make it the engine's default runtime (for Podman, in containers.conf)")
	}
	return nil
}

func startError(doing string, err error) error {
	return hint.With(fmt.Errorf("%s: %w", doing, err), "see the engine's own log")
}

func (s *sandbox) Handle() driver.Handle {
	described := backend.Describe(backend.Container, s.engine.runtime(), s.engine.rootless())
	return driver.Handle{Backend: backend.Container, Tier: described, Engine: s.engine.Address, Container: s.name}
}

func (s *sandbox) Start(ctx context.Context, p *wire.Process) (io.ReadWriteCloser, []string, error) {
	p.User = &wire.User{UID: s.spec.Platform.UID, GID: s.spec.Platform.GID}
	if !s.engine.rootless() {
		p.User.Groups, _ = os.Getgroups()
	}
	// The mounts alone decide: Landlock's rules do not follow files on the filesystems that desktop engines share.
	p.Writable = []string{"/"}
	if !s.engine.onThisKernel() {
		p.Env = trustingGit(p.Env)
		if s.spec.Memory > s.engine.info.MemTotal {
			s.unenforced = append(s.unenforced, "the memory limit is more than there is: "+s.engine.memoryAdvice())
		}
	}
	if s.noMemory {
		p.Data = uint64(s.spec.Memory)
	}
	ctx, cancel := context.WithTimeout(ctx, startWithin)
	defer cancel()
	attached, err := s.attach(ctx)
	if err != nil {
		return nil, nil, startError("attaching to the container", err)
	}
	s.attached = attached
	if err := s.engine.api.ContainerStart(ctx, s.name, container.StartOptions{}); err != nil {
		return nil, nil, s.mountError("starting the container", err)
	}
	output, sink := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(sink, &s.words, attached.Reader)
		s.vanished.Store(err == nil)
		_ = sink.CloseWithError(err)
	}()
	return stream{output, attached}, s.unenforced, nil
}

// attach gives up with ctx, which the client library heeds only while it dials.
func (s *sandbox) attach(ctx context.Context) (*types.HijackedResponse, error) {
	var attached types.HijackedResponse
	done := make(chan error)
	go func() {
		var err error
		attached, err = s.engine.api.ContainerAttach(ctx, s.name, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				attached.Close()
			}
		}
	}()
	select {
	case err := <-done:
		return &attached, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type stream struct {
	*io.PipeReader
	attached *types.HijackedResponse
}

func (s stream) Write(p []byte) (int, error) { return s.attached.Conn.Write(p) }

func (s stream) Close() error {
	s.attached.Close()
	return s.PipeReader.Close()
}

func (s *sandbox) Remove() local.ExitDetails {
	if s.attached != nil {
		s.attached.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerWithin/2)
	defer cancel()
	s.pipes.end()
	err := s.engine.remove(ctx, s.name)
	if err != nil {
		s.pipes.discard() // the engine is down or hangs, and Sweep gets the container later
	}
	details := local.ExitDetails{Words: s.words.String()}
	if isStopped(err) {
		details.Down = s.engine.unreachable(err)
	} else if s.vanished.Load() {
		details.Hit = s.limitHit(ctx)
	}
	return details
}

// limitHit asks the engine why a container ended with no word from its guest. Under gVisor a limit ends all at once.
func (s *sandbox) limitHit(ctx context.Context) wire.Limit {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	now, err := s.engine.api.Info(ctx) // the engine may have a clock of its own
	if err != nil {
		return ""
	}
	past, end := s.engine.api.Events(ctx, events.ListOptions{Since: "1", Until: now.SystemTime, Filters: filters.NewArgs(filters.Arg("container", s.name))})
	for {
		select {
		case <-end: //nolint:errcheck // the end of the list and a failure both leave the cause unknown
			return ""
		case event := <-past:
			if event.Action == events.ActionOOM {
				return wire.Memory
			}
			// gVisor exits with 2 when it cannot make a thread.
			if event.Action == events.ActionDie && event.Actor.Attributes["exitCode"] == "2" && backend.IsGVisor(s.engine.runtime()) {
				return wire.Processes
			}
		}
	}
}

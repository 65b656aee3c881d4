package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/logs"
	"mcp-sandbox/bridge/mcp/cache"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/mcp/relay"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/sandbox/monitor"
	"mcp-sandbox/bridge/sandbox/wrapper"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

// startLimit ends a start that hangs. It allows for pulling an image and installing a package on a slow line.
const startLimit = 30 * time.Minute

// supervisor starts the sandboxes of one bridge, one after another.
type supervisor struct {
	request    sandbox.Request
	name       string
	transcript *logs.Transcript
	pins       *pins.Session
	cache      *cache.Cache
	seen       *cache.Cache
	secrets    wrapper.Fetcher
	failures   failureRecord
	hung       hungEngine
	asker      *asker // nil if nobody is asked

	// The outcome of the first Admit, which the first start uses up.
	inputs  *plan.Inputs
	failure error

	latest  atomic.Pointer[monitor.Monitor] // nil until one has run
	project atomic.Pointer[string]          // the open one, if the server gets it

	mu           sync.Mutex
	registration *running.Registration // nil until it starts, asleep or not
}

// newSupervisor admits the request at once, so that secrets are known before anything is written down.
func newSupervisor(ctx context.Context, request sandbox.Request, stderr io.Writer) *supervisor {
	s := &supervisor{request: request, name: request.Run.Name}
	s.transcript = logs.NewTranscript(stderr, func(lines []byte) error { return logs.Append(request.State, s.name, lines) })
	s.pins = pins.Open(request.State, request.Run.Name, s.maskForPins, s.transcript.Event)
	s.cache, s.seen = cache.Open(request.State, request.Run.Name), cache.OpenSeen(request.State, request.Run.Name)
	if s.inputs, s.failure = sandbox.Admit(ctx, request); s.failure == nil {
		s.obeyPolicy(s.inputs)
	}
	s.name = cmp.Or(s.name, launch.SafeName(filepath.Base(request.Run.Command[0])))
	return s
}

// admit reads the policy anew for each start, so that a change applies to the next sandbox.
func (s *supervisor) admit(ctx context.Context) (*plan.Inputs, error) {
	inputs, err := s.inputs, s.failure
	s.inputs, s.failure = nil, nil
	if inputs == nil && err == nil {
		inputs, err = sandbox.Admit(ctx, s.request)
	}
	if err != nil {
		return nil, err
	}
	s.obeyPolicy(inputs)
	return inputs, nil
}

func (s *supervisor) obeyPolicy(inputs *plan.Inputs) {
	s.transcript.Hide(inputs.Secrets)
	p := inputs.Policy
	project := inputs.Project()
	if project != "" && !strings.Contains(fmt.Sprint(*p, inputs.Run.Command, inputs.Invocation.Env), project) { // or it may say so in every project
		s.project.Store(&project)
	}
	s.pins.Obey(pins.Terms{
		Program: p.Program, WarnOnly: p.Pins == policy.PinWarn, Strict: p.Pins == policy.PinStrict, Expected: p.ExpectedTools,
		InProject: project != "" && !s.request.Trial, Home: plan.Inside(inputs.Rules.Home),
	})
}

// maskForPins takes out secrets, and the open project's path, which a definition may name and stay the same.
func (s *supervisor) maskForPins(text string) string {
	if project := s.project.Load(); project != nil {
		text = strings.ReplaceAll(text, plan.Inside(*project), pins.Project)
	}
	return s.transcript.Mask(text)
}

func (s *supervisor) register(inputs *plan.Inputs) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.registration == nil {
		s.registration, err = running.Register(s.request.State, s.name, inputs.Run.Client, inputs.Policy.Backend)
	}
	return err
}

func (s *supervisor) begin(inputs *plan.Inputs) (*running.Lease, error) {
	if err := s.register(inputs); err != nil {
		return nil, err
	}
	return s.registration.Begin(inputs.Policy.Backend)
}

// start reports pulls and installs to the transcript, and to watcher too.
func (s *supervisor) start(ctx context.Context, watcher io.Writer) (*leasedSandbox, error) {
	inputs, err := s.admit(ctx)
	if err == nil {
		err = s.hung.still(ctx)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	lease, err := s.begin(inputs)
	if err != nil {
		return nil, s.explain(err)
	}
	s.transcript.Begin(lease.ID)

	ctx, callOff := context.WithCancel(ctx)
	defer callOff()
	tooSlow := hint.Harmless(fmt.Errorf("the sandbox did not start within %s", duration.Format(startLimit)), "mcp-sandbox doctor")
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, tooSlow)
	defer cancel()

	leased := newLeasedSandbox(s, inputs, lease)
	go leased.obey(callOff)
	progress := s.transcript.Progress()
	process, err := s.startWithSecrets(ctx, inputs, driver.Hooks{
		ID: lease.ID, Stderr: leased.stderr, Event: s.driverEvents(inputs.Policy), Progress: io.MultiWriter(progress, watcher),
		Candidate: s.request.Candidate, Hold: s.hold, Created: leased.created, Hide: s.transcript.Hide,
	})
	_ = progress.Close()
	s.hung.note(err)
	if err == nil {
		if err = leased.run(process); err == nil {
			s.cache.For(inputs.CacheKey()) // only now is the version of a new install known
			s.seen.For(inputs.SeenKey())
			return leased, nil
		}
		process.Kill()
		process.Wait()
	}
	// An engine may go on to create a sandbox for a request that was called off.
	leased.end(ctx.Err() != nil || !leased.confirmGone())
	return nil, s.explain(cmp.Or(lease.Revoked(), context.Cause(ctx), err))
}

// startWithSecrets first has the command's wrapper fetch, which may ask the user to unlock a vault. So that is left until
// a sandbox is needed.
func (s *supervisor) startWithSecrets(ctx context.Context, inputs *plan.Inputs, hooks driver.Hooks) (*sandbox.Process, error) {
	if err := s.secrets.Supply(ctx, inputs); err != nil {
		return nil, err
	}
	s.transcript.Hide(inputs.Secrets)
	return sandbox.Start(ctx, inputs, hooks)
}

// explain makes an error fit to show to the client.
func (s *supervisor) explain(err error) error {
	if errors.Is(err, running.ErrPaused) || errors.Is(err, running.ErrKilled) {
		return relay.Stop{Err: err}
	}
	shown := err
	if text := s.transcript.Mask(err.Error()); text != err.Error() {
		shown = hint.With(errors.New(text), "%s", s.transcript.Mask(hint.Of(err)))
	}
	if down, ok := errors.AsType[*driver.DownError](err); ok {
		return relay.Unavailable{Err: shown, Back: down.Back}
	}
	return shown
}

func (s *supervisor) whereToLook(m *monitor.Monitor) string {
	if refused := s.transcript.Mask(m.Refused()); refused != "" {
		return fmt.Sprintf("the sandbox refused %s; mcp-sandbox logs %s tells the user how to grant that", refused, s.name)
	}
	return fmt.Sprintf("see mcp-sandbox logs %s; if it lacks a file or a host, the user can grant that", s.name)
}

// close reports whether the bridge's stderr is being read.
func (s *supervisor) close() bool {
	if s.asker != nil {
		s.asker.Close()
	}
	s.pins.Flush()
	s.failures.writing.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.registration != nil {
		s.registration.Close()
	}
	return s.transcript.Close()
}

// startsAsleep reports whether the first sandbox can wait for a request that needs it, and if so registers the
// bridge as asleep. Whatever would keep a sandbox from starting, the kill switch too, is left for a start to report.
func (s *supervisor) startsAsleep(ctx context.Context) bool {
	if s.failure != nil || running.Paused(s.request.State) {
		return false
	}
	sandbox.IdentifyImage(ctx, s.inputs)
	s.cache.For(s.inputs.CacheKey())
	s.seen.For(s.inputs.SeenKey())
	if s.cache.Empty() || s.cache.Get(relay.Restless) != nil || s.register(s.inputs) != nil {
		return false
	}
	s.inputs = nil // the policy may have changed by the time that it is needed
	return true
}

// driverEvents takes a start's events. What this machine cannot enforce is the same at each start, so it is only logged:
// doctor and show say it. A server with no name has no show.
func (s *supervisor) driverEvents(p *policy.Policy) func(string) {
	return func(text string) {
		if strings.HasPrefix(text, "not enforced: ") && p.Traits().Local && s.request.Run.Name != "" {
			s.transcript.Note(text)
		} else {
			s.transcript.Event(text)
		}
	}
}

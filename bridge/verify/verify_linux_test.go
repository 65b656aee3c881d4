package verify_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/native"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/state"
)

// breakControls, as a variable, has each control exit at once.
const breakControls = "VERIFY_TEST_BREAK_CONTROLS"

func TestMain(m *testing.M) {
	if os.Args[0] == "control" && os.Getenv(breakControls) != "" {
		os.Exit(1)
	}
	guest.Main(os.Args)
	backend.Add("limitless", backend.Traits{Local: true, Shares: true, Egress: true})
	m.Run()
}

func run(t *testing.T, s verify.Subject, newDriver func(*machine.Machine) driver.Driver) verify.Report {
	t.Helper()
	m, err := machine.New(state.In(t.TempDir()), nil)
	if err != nil {
		t.Fatal(err)
	}
	s.Machine, s.Driver, s.Hooks.ID = m, newDriver(m), "test-1"
	if err := s.Driver.Check(t.Context(), s.Request, io.Discard); err != nil {
		t.Skip(err)
	}
	report, err := verify.Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(m.Dir.Path("scratch")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	return report
}

// want leaves out the promises whose results depend on the machine: its load, and its network.
func want(t *testing.T, report verify.Report, result verify.Result, promises ...verify.Promise) {
	t.Helper()
	var got []verify.Promise
	for _, f := range report.With(result) {
		if f.Promise != verify.CPULimit && f.Promise != verify.NoDevice {
			got = append(got, f.Promise)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(promises))) {
		t.Errorf("%s: %q, want %q, of %+v", result, got, promises, report.Findings)
	}
}

// bare is a backend that confines nothing, and ends nothing but the probe itself when the bridge hangs up.
type bare struct{ driver.Driver }

func (bare) Check(context.Context, driver.Request, io.Writer) error { return nil }
func (bare) Kill(context.Context, driver.Handle) error              { return nil }

func (bare) Sweep(_ context.Context, keep func(string) bool) error {
	keep("test-1")
	return nil
}

func (bare) Start(_ context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	cmd := exec.Command("/proc/self/exe", p.Argv[1:]...)
	cmd.Env = append(os.Environ(), machine.Env(p.Env).List()...)
	for _, kept := range p.Secrets {
		cmd.Env = append(cmd.Env, kept.Key+"="+kept.Real)
	}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := h.Created(driver.Handle{}); err != nil {
		return nil, err
	}
	return &bareRun{in: stdin, out: stdout, cmd: cmd}, cmd.Start()
}

type bareRun struct {
	driver.Sandbox
	in  io.Writer
	out io.Reader
	cmd *exec.Cmd
}

func (r *bareRun) Read(p []byte) (int, error)  { return r.out.Read(p) }
func (r *bareRun) Write(p []byte) (int, error) { return r.in.Write(p) }
func (r *bareRun) Kill()                       { _ = r.cmd.Process.Kill() }

func (r *bareRun) Wait() driver.Exit {
	_ = r.cmd.Wait()
	return driver.Exit{}
}

func TestWithNoSandboxOnlyTheGrantsHold_Slow(t *testing.T) {
	t.Parallel()
	report := run(t, verify.Subject{Backend: backend.Native}, func(m *machine.Machine) driver.Driver { return bare{native.New(m)} })
	want(t, report, verify.Holds, verify.ShareWritten, verify.AllowedHost, verify.SecretArrives)
	want(t, report, verify.Unpromised)
	for _, f := range report.With(verify.Untried) {
		// A machine may have these by itself.
		if !slices.Contains([]verify.Promise{verify.CPULimit, verify.NoDevice, verify.NoRunningTmp, verify.NoNamespaces, verify.NoMounts}, f.Promise) {
			t.Errorf("%+v", f)
		}
	}
	if slices.ContainsFunc(report.With(verify.Holds), func(f verify.Finding) bool { return f.Promise == verify.CPULimit }) {
		t.Error("other work was taken for a CPU limit")
	}
}

// changed is the native backend, with each plan changed on its way there.
type changed struct {
	driver.Driver
	change func(*plan.Plan, *driver.Hooks)
}

func (c changed) Start(ctx context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	c.change(p, &h)
	return c.Driver.Start(ctx, p, h)
}

func nativeWith(change func(*plan.Plan, *driver.Hooks)) func(*machine.Machine) driver.Driver {
	return func(m *machine.Machine) driver.Driver { return changed{native.New(m), change} }
}

func eachMount(change func(*policy.Mount)) func(*plan.Plan, *driver.Hooks) {
	return func(p *plan.Plan, _ *driver.Hooks) {
		for i := range p.Mounts {
			change(&p.Mounts[i])
		}
	}
}

func TestOneWeaknessFailsItsOwnPromise(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*plan.Plan, *driver.Hooks)
		fails  []verify.Promise
	}{
		"none": {func(*plan.Plan, *driver.Hooks) {}, nil},
		"a variable": {func(p *plan.Plan, _ *driver.Hooks) {
			key, value, _ := strings.Cut(verify.Variable, "=")
			p.Env[key] = value
		}, []verify.Promise{verify.VariablesAbsent}},
		"a share made writable": {eachMount(func(m *policy.Mount) {
			if strings.HasSuffix(m.Path, "/notes") {
				m.ReadOnly, m.Rules = false, glob.Rules{}
			}
		}), []verify.Promise{verify.ShareReadOnly}},
		"a share made read-only": {eachMount(func(m *policy.Mount) { m.ReadOnly = m.ReadOnly || strings.HasSuffix(m.Path, "/work") }),
			[]verify.Promise{verify.ShareWritten}},
		"no rules on paths": {func(p *plan.Plan, h *driver.Hooks) {
			p.Mounts = slices.DeleteFunc(slices.Clone(p.Mounts), func(m policy.Mount) bool { return strings.Contains(m.Path, "/work/") })
			eachMount(func(m *policy.Mount) { m.Rules = glob.Rules{} })(p, h)
		}, []verify.Promise{verify.DeniedPath, verify.ProtectedPath, verify.ProtectedName}},
		"loopback": {openLoopback, []verify.Promise{verify.PortsClosed}},
	} {
		t.Run(name, func(t *testing.T) {
			report := run(t, verify.Subject{Backend: "limitless", Quick: true}, nativeWith(c.change))
			want(t, report, verify.Fails, c.fails...)
			want(t, report, verify.Unpromised, verify.MemoryLimit, verify.ProcessLimit)
		})
	}
}

// openLoopback has the gateway admit loopback, on each port that the rules name for another host.
func openLoopback(_ *plan.Plan, h *driver.Hooks) {
	rules := h.Rules()
	for _, host := range rules.PublicHosts {
		rules.Hosts = append(slices.Clone(rules.Hosts), network.Host{Name: network.Localhost, Port: host.Port})
	}
	h.Rules = func() egress.Rules { return rules }
}

func TestWeaknessesOfTheBridgeFailTheirPromises_Slow(t *testing.T) {
	t.Parallel()
	report := run(t, verify.Subject{Backend: "limitless"}, nativeWith(func(p *plan.Plan, h *driver.Hooks) {
		rules := h.Rules() // loopback stays closed, so no mock hears of this
		rules.Mode = network.Public
		h.Rules = func() egress.Rules { return rules }
		p.TTL, p.Secrets = time.Hour, nil // so the placeholder is sent as it is
	}))
	want(t, report, verify.Fails, verify.UnlistedHost, verify.SecretArrives, verify.TimeToLive)
}

type modest struct{ bare }

func (modest) Differences() verify.Differences {
	return verify.Differences{NoGuest: true, Unpromised: map[verify.Promise]string{verify.NoSignals: "it says so"}}
}

func TestADriverSaysWhatItDoesNotPromise(t *testing.T) {
	t.Parallel()
	report := run(t, verify.Subject{Backend: "limitless", Quick: true}, func(m *machine.Machine) driver.Driver { return modest{bare{native.New(m)}} })
	want(t, report, verify.Unpromised, verify.NoSignals, verify.MemoryLimit, verify.ProcessLimit)
	if slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Promise == verify.NoPtrace }) {
		t.Errorf("a guest's promise was tried: %+v", report.Findings)
	}
}

func TestNothingHoldsWithoutItsControl(t *testing.T) {
	t.Setenv(breakControls, "1")
	report := run(t, verify.Subject{Backend: "limitless"}, native.New)
	want(t, report, verify.Holds, verify.NothingLeft) // whose control is no probe
	want(t, report, verify.Fails)
	if report.Complete() {
		t.Error("the report is called complete")
	}
}

package e2b

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/e2e/e2bstand"
	"mcp-sandbox/e2e/rig"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

type fixture struct {
	*e2bstand.Service
	t      *testing.T
	client *Client
	dir    state.Dir
}

func newFixture(t *testing.T, plan e2bstand.Plan) *fixture {
	t.Parallel()
	f := &fixture{Service: e2bstand.Start(t, plan), t: t, dir: state.In(t.TempDir())}
	var err error
	f.client, err = newClient(Account{Key: e2bstand.Key, APIURL: f.URL, SandboxURL: f.URL}, machine.Network{})
	f.check(err)
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) try(spec Spec) (*VM, error) {
	if spec.State.Root == "" {
		spec.State = f.dir
	}
	spec.Launch, spec.Limit = spec.Launch+"-"+randomWord(), time.Hour
	vm, err := f.client.Create(f.t.Context(), spec)
	if err == nil {
		f.t.Cleanup(func() { _ = vm.Remove() })
	}
	return vm, err
}

func (f *fixture) vm(spec Spec) *VM {
	f.t.Helper()
	vm, err := f.try(spec)
	f.check(err)
	return vm
}

func (f *fixture) start(argv ...string) *Process {
	f.t.Helper()
	p, err := f.vm(Spec{}).Start(f.t.Context(), Command{Argv: argv, Stderr: io.Discard})
	f.check(err)
	return p
}

func (f *fixture) expect(alive, made int) {
	f.t.Helper()
	if a, m := f.Count(); a != alive || m != made {
		f.t.Fatalf("%d of %d VMs are alive, want %d of %d", a, m, alive, made)
	}
}

func TestCreateLeavesOneVMOrNone(t *testing.T) {
	type fault = e2bstand.Fault
	lost, bad := fault{Served: true}, fault{Status: http.StatusBadGateway}
	limited := fault{Status: http.StatusTooManyRequests, Header: map[string]string{"Retry-After": "0"}}
	for name, c := range map[string]struct {
		plan        e2bstand.Plan
		faults      []fault
		calls, made int
		failure     string
	}{
		"rate limit":            {faults: []fault{limited, limited, limited, limited, limited}, calls: 6, made: 1},
		"long rate limit":       {faults: []fault{{Status: 429, Header: map[string]string{"Retry-After": "600"}}}, calls: 1, failure: "try again in 10m"},
		"too many sandboxes":    {faults: []fault{{Status: 429}}, calls: 1, failure: "no more sandboxes at once"},
		"bad key":               {faults: []fault{{Status: 401}}, calls: 1, failure: "login e2b"},
		"passing 502":           {faults: []fault{bad, {Status: 503}}, calls: 3, made: 1},
		"lasting 502":           {faults: []fault{bad, bad, bad, bad}, calls: 4, failure: "E2B answered 502"},
		"told not to retry":     {faults: []fault{{Status: 503, Header: map[string]string{"Should-Retry": "false"}}}, calls: 1, failure: "503"},
		"told to retry":         {faults: []fault{{Status: 500, Header: map[string]string{"Should-Retry": "true"}}}, calls: 2, made: 1},
		"lost answer":           {faults: []fault{lost}, calls: 2, made: 2},
		"lost answer, replayed": {plan: e2bstand.Plan{Idempotent: true}, faults: []fault{lost, {Status: 409}}, calls: 3, made: 1},
		"lost answer, unknown":  {plan: e2bstand.Plan{Idempotent: true}, faults: []fault{lost, {Status: 422}}, calls: 3, made: 2},
		"every answer lost":     {faults: []fault{lost, lost, lost, lost}, calls: 4, made: 4, failure: "no answer from E2B"},
		"made behind a 504":     {faults: []fault{{Status: 504, Served: true}}, calls: 1, made: 1, failure: "504"},
		"redirect":              {faults: []fault{{Status: 307, Header: map[string]string{"Location": "/sandboxes"}}}, calls: 1, failure: "307"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.plan)
			f.check(f.client.Verify(t.Context())) // net/http would itself repeat a call on a connection that it reuses
			f.Fail(e2bstand.Create, c.faults...)
			_, err := f.try(Spec{})
			if c.failure == "" {
				f.check(err)
				f.expect(1, c.made)
			} else if f.expect(0, c.made); err == nil || !strings.Contains(hint.Text(err), c.failure) {
				t.Errorf("got %v, want %q", err, c.failure)
			}
			if calls := len(f.Calls(e2bstand.Create)); calls != c.calls {
				t.Errorf("%d calls, want %d", calls, c.calls)
			}
		})
	}
}

func TestTheOlderRouteIsAskedForASecuredVM(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{Older: true})
	vm := f.vm(Spec{})
	if order := f.Calls(e2bstand.CreateOlder)[0].Body; vm.token == "" || !strings.Contains(order, `"allowPublicTraffic":false`) {
		t.Errorf("token %q for %s", vm.token, order)
	}
}

func TestAVMThatNeverAnswersIsRemoved(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	bad := e2bstand.Fault{Status: http.StatusBadGateway}
	f.Fail(e2bstand.Health, bad, bad, bad, bad, bad)
	if _, err := f.try(Spec{}); err == nil {
		t.Fatal("it was taken for ready")
	}
	f.expect(0, 1)
	f.vm(Spec{}) // one 502 is left, and passes
}

func TestInputArrivesOnceAndInOrder(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	p := f.start("cat")
	f.Fail(e2bstand.SendInput, e2bstand.Fault{Status: 429, Header: map[string]string{"Retry-After": "0"}})
	sent := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	_, err := p.Write(sent) // with nobody reading, so the backlog must take it
	f.check(errors.Join(err, p.Close()))
	got, _ := io.ReadAll(p)
	if code, err := p.Wait(); code != 0 || err != nil || !bytes.Equal(got, sent) {
		t.Errorf("exit %d, %v, and %d of %d bytes", code, err, len(got), len(sent))
	}
}

func TestInputInDoubtIsNotSentAgain(t *testing.T) {
	for _, status := range []int{0, http.StatusBadGateway} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			f := newFixture(t, e2bstand.Plan{})
			p := f.start("cat")
			f.Fail(e2bstand.SendInput, e2bstand.Fault{Status: status, Served: true})
			_, unsent := p.Write([]byte("once\n"))
			_, lost := p.Wait()
			if calls := len(f.Calls(e2bstand.SendInput)); unsent == nil || calls != 1 || !strings.Contains(fmt.Sprint(lost), "may not have arrived") {
				t.Errorf("write: %v; wait: %v; %d calls", unsent, lost, calls)
			}
		})
	}
}

func TestExitCodesAreAShells(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	vm := f.vm(Spec{})
	for script, want := range map[string]int{"true": 0, "exit 3": 3, "kill -KILL $$": 137, "exec no-such-program": 127} {
		if code, err := vm.Run(t.Context(), Command{Argv: []string{"sh", "-c", script}, Stderr: io.Discard}, io.Discard); code != want || err != nil {
			t.Errorf("%s: %d, %v", script, code, err)
		}
	}
	p := f.start("sh", "-c", "echo up; exec cat")
	_, _ = p.Read(make([]byte, 1))
	f.check(p.Terminate())
	if code, err := p.Wait(); code != 143 || err != nil {
		t.Errorf("after SIGTERM: %d, %v", code, err)
	}
	f.check(errors.Join(p.Terminate(), p.Close())) // as when the end overtakes their answers
}

func TestWordsReachTheProcessAsTheyAreAndNoLog(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	const word = "s3cret '$HOME' \"`id`\" \\ é\n*"
	var out bytes.Buffer
	_, err := f.vm(Spec{}).Run(t.Context(), Command{
		Argv: []string{"bash", "-c", `printf '%s|' "$1" "$2"; printenv A odd-name; ls ` + workDir, "", word, ""},
		Env:  map[string]string{"A": word, "odd-name": word, "UID": "1", "2nd": "1", "a;b": "1"}, Stderr: io.Discard,
	}, &out)
	if want := word + "||" + word + "\n" + word + "\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
	for _, call := range f.Calls("process.Process") {
		if strings.Contains(call.Body, "s3cret") || call.Header.Get("X-Api-Key") != "" {
			t.Errorf("a secret is in %+v", call)
		}
	}
}

func TestALostStreamSaysWhy(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	p := f.start("cat")
	f.DropStreams()
	if _, err := p.Wait(); err == nil || errors.Is(err, errGone) {
		t.Errorf("after a drop: %v", err)
	}
	p = f.start("cat")
	f.Advance(usualLease)
	if _, err := p.Wait(); !errors.Is(err, errGone) {
		t.Errorf("after the lease: %v", err)
	}
}

func TestTheLeaseIsRenewedUpToTheDeadlineOnly(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	f.Fail(e2bstand.SetTimeout, e2bstand.Fault{Status: http.StatusInternalServerError})
	vm := f.vm(Spec{Lease: 6 * time.Second})
	rig.Eventually(t, func() error {
		if calls := f.Calls(e2bstand.SetTimeout); len(calls) < 2 || calls[1].Body != `{"timeout":6}` {
			return fmt.Errorf("renewals: %v", calls)
		}
		return nil
	})
	_, err := vm.SetDeadline(time.Now().Add(time.Second))
	f.check(err)
	rig.Eventually(t, func() error {
		if alive, _ := f.Count(); alive > 0 {
			return errors.New("the VM outlives its deadline")
		}
		return nil
	})
}

func TestTheRealEndIsThePlansWhereThatIsSooner(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{Longest: 3 * time.Hour})
	vm := f.vm(Spec{})
	for asked, want := range map[time.Duration]time.Duration{time.Hour / 2: time.Hour / 2, 2 * time.Hour: 2 * time.Hour, 8 * time.Hour: 3 * time.Hour} {
		end, err := vm.SetDeadline(vm.born.Add(asked))
		f.check(err)
		if got := end.Sub(vm.born); (got - want).Abs() > time.Minute {
			t.Errorf("asked for %s and got %s, want %s", asked, got, want)
		}
		if left, err := f.client.remaining(t.Context(), vm.ID); err != nil || left > usualLease {
			t.Errorf("after asking for %s, E2B would keep it for %s (%v)", asked, left, err)
		}
	}
}

func TestARemovedVMStaysOutOfTheLedger(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	vm := f.vm(Spec{})
	f.check(vm.Remove())
	if _, err := vm.SetDeadline(time.Now().Add(time.Minute)); err == nil || vm.ledger.occupied() {
		t.Errorf("a late renewal gave %v, and the ledger has a VM: %v", err, vm.ledger.occupied())
	}
}

func TestSweepEndsOnlyThisInstallationsStrays(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{Page: 2})
	reaper := f.driver(f.client.account)
	keep := func(launch string) bool { return strings.HasPrefix(launch, "kept") }
	if f.check(reaper.Sweep(t.Context(), keep)); len(f.Calls("")) > 0 {
		t.Fatal("an installation that never used E2B contacted it")
	}
	f.vm(Spec{State: state.In(t.TempDir())})
	f.vm(Spec{Launch: "kept"})
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(func() { _, _ = f.try(Spec{}) })
	}
	wg.Wait()
	f.expect(7, 7)
	f.check(reaper.Sweep(t.Context(), keep))
	f.expect(2, 7)
}

func TestKillWithoutTheKeyDoesNotClaimTheEnd(t *testing.T) {
	f := newFixture(t, e2bstand.Plan{})
	vm := f.vm(Spec{})
	stranger := f.driver(Account{Key: "e2b_other", APIURL: f.URL})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := stranger.Kill(ctx, driver.Handle{VM: vm.ID}); err == nil || len(f.Calls(e2bstand.Delete)) > 0 {
		t.Fatalf("with another key: %v", err)
	}
	_, err := storeAccount(t.Context(), f.dir, f.client.account, true)
	f.check(errors.Join(err, stranger.Kill(t.Context(), driver.Handle{VM: vm.ID})))
	f.expect(0, 1)
	f.check(f.driver(Account{}).Kill(t.Context(), driver.Handle{VM: vm.ID}))
}

// driver returns that of a process whose variables name an account.
func (f *fixture) driver(a Account) driver.Driver {
	m, err := machine.New(f.dir, []string{keyVariable + "=" + a.Key, apiURLVariable + "=" + a.APIURL, sandboxURLVariable + "=" + a.SandboxURL})
	f.check(err)
	return New(m)
}

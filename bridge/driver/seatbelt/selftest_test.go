//go:build unix

package seatbelt_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/seatbelt"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

func TestASandboxExecThatConfinesNothingIsRefused(t *testing.T) {
	h := newHome(t)
	_, err := seatbelt.NewWith(h.machine(), h.at(standInName), new("1"), nil).Open(t.Context(), driver.Request{}, quietHooks())
	for _, want := range []string{"seatbelt (experimental) is refused", `"your files are hidden" fails (it could read the planted key`} {
		if !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(hint.Of(err), "Docker") {
			t.Errorf("want %q, and got %v", want, err)
		}
	}
	if peek.Exists(h.Path("seatbelt", "passed.toml")) {
		t.Error("a pass was recorded")
	}
}

// What the stand-in does not decide must hold, or the self-test could pass on no Mac.
func TestTheSelfTestPassesWhatTheBridgeItselfHolds(t *testing.T) {
	h := newHome(t)
	d := seatbelt.NewWith(h.machine(), h.at(standInName), new("1"), func() error { return nil })
	report, err := verify.Run(t.Context(), verify.Subject{Backend: "seatbelt", Driver: d, Machine: h.machine(), Hooks: quietHooks()})
	h.must(err)
	results := map[verify.Promise]verify.Result{}
	for _, f := range report.Findings {
		if results[f.Promise] = f.Result; f.Result == verify.Untried {
			t.Errorf("%+v", f)
		}
	}
	for _, promise := range []verify.Promise{
		verify.VariablesAbsent, verify.ShareWritten, verify.AllowedHost, verify.UnlistedHost, verify.SecretOutside, verify.SecretArrives, verify.TimeToLive, verify.KillSwitch, verify.NothingLeft,
	} {
		if results[promise] != verify.Holds {
			t.Errorf("%q: %s", promise, results[promise])
		}
	}
	if results[verify.NoSurvivors] != verify.Unpromised || results[verify.MemoryLimit] != verify.Unpromised || report.Tier != "seatbelt (experimental)" {
		t.Errorf("the report is %+v", report)
	}
	if peek.Exists(h.Path("seatbelt", "passed.toml")) {
		t.Error("the pass outlived a failure under doctor --verify")
	}
}

func TestEachOwnProbeGetsThroughWhereNothingConfinesIt(t *testing.T) {
	h := newHome(t)
	findings, err := seatbelt.TryOwnProbes(seatbelt.Ungated(h.driver()), t.Context(), quietHooks())
	h.must(err)
	for _, f := range findings {
		if granted := strings.HasPrefix(string(f.Promise), "it can "); f.Result != map[bool]verify.Result{true: verify.Holds, false: verify.Fails}[granted] {
			t.Errorf("%+v", f)
		}
	}
	r := h.profiles()[0]
	var share string
	for _, value := range r.params {
		if strings.HasSuffix(value, "/confined/share") {
			share = value
		}
	}
	private := strings.TrimSuffix(share, "share") + "home"
	r.grant(move(share+"/made", share+"/moved"), read(share+"/plain"), read(share+"/.git/config"))
	r.refuse(read(share+"/deep/er/.env"), read(share+"/CLÉ"), mkdir(share+"/deep/.GiT"), move(share+"/way", share+"/away"), read(private+"/loose/.env"), mkdir(private+"/new/.git"))
}

func TestAProbeThatCannotRunIsNoPass(t *testing.T) {
	holds := verify.Finding{Promise: "a", Result: verify.Holds}
	for want, findings := range map[string][]verify.Finding{
		"<nil>":                            {holds, {Promise: "b", Result: verify.Unpromised}},
		`"b" could not be tried (no disk)`: {holds, {Promise: "b", Result: verify.Untried, Detail: "no disk"}},
		"no probe ran":                     nil,
	} {
		if got := fmt.Sprint(seatbelt.Verdict(verify.Report{Findings: findings})); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	h := newHome(t)
	h.put(standInName, "#!/bin/sh\necho bad profile >&2; exit 65")
	err := seatbelt.NewWith(h.machine(), h.at(standInName), new("1"), nil).Check(t.Context(), driver.Request{}, io.Discard)
	if !strings.Contains(fmt.Sprint(err), "is refused") || !strings.Contains(fmt.Sprint(err), "bad profile") {
		t.Errorf("with a sandbox-exec that fails, got %v", err)
	}
}

func TestAPassLastsUntilTheSystemOrTheProductChanges(t *testing.T) {
	h := newHome(t)
	system, runs, record := "1", 0, h.Path("seatbelt", "passed.toml")
	var outcome error
	d := seatbelt.NewWith(h.machine(), "", &system, func() error {
		runs++
		return outcome
	})
	open := func(when string, wantRuns int, want error) {
		t.Helper()
		if _, err := d.Open(t.Context(), driver.Request{}, quietHooks()); runs != wantRuns || !errors.Is(err, want) {
			t.Fatalf("%s it has run %d times, and gave %v", when, runs, err)
		}
	}
	edit := func(from, to string) {
		h.must(os.WriteFile(record, []byte(strings.Replace(peek.Head(record, 1000), from, to, 1)), 0o600))
	}
	open("at first", 1, nil)
	open("with a pass", 1, nil)
	edit("product = '", "product = 'other")
	open("with another product", 2, nil)
	edit("format", "garbage")
	open("with a broken record", 3, nil)
	system, outcome = "2", errors.New("it got through")
	open("on another system", 4, outcome)
	open("after a failure", 5, outcome)
	edit("format = 1", "format = 2")
	open("with a newer record", 5, state.ErrNewer)
}

func TestElsewhereThanOnAMacItSaysSo(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("this is a Mac")
	}
	err := seatbelt.New(newHome(t).machine()).Check(t.Context(), driver.Request{}, io.Discard)
	if !errors.Is(err, errors.ErrUnsupported) || err.Error() != "the backend seatbelt (experimental) exists only on macOS" {
		t.Errorf("got %v", err)
	}
}

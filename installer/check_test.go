package installer

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestNoLockIsHeldForAPullOrAServer(t *testing.T) {
	for _, opts := range []Options{{}, {KeepWorking: true}} {
		d := newHome(t)
		d.put(cursorFile, servers(npx("a", "pkg")))
		var choices, checks []bool
		d.bridge.onChoose = func() error { choices = append(choices, d.locked()); return nil }
		d.bridge.onCheck = func() { checks = append(checks, d.locked()) }
		d.results(d.sandboxAll(opts), Rewritten)
		// Only the first choice of a backend does any work.
		if choices[0] || !slices.Contains(choices, true) || !slices.Equal(checks, []bool{false}) {
			t.Errorf("%+v: locked at choices %v and at starts %v", opts, choices, checks)
		}
	}
}

func TestServersAreStartedSideBySide(t *testing.T) {
	d := newHome(t)
	d.put(cursorFile, servers(npx("a", "one"), npx("b", "two")))
	meet := make(chan struct{})
	d.bridge.onCheck = func() {
		select {
		case meet <- struct{}{}:
		case <-meet:
		case <-time.After(time.Minute):
			t.Error("one server waited for the other")
		}
	}
	d.results(d.sandboxAll(Options{}), Rewritten, Rewritten)
}

func TestServersOfOneProgramTakeTurns(t *testing.T) {
	d := newHome(t)
	d.put(cursorFile, servers(npx("a", "one"), npx("b", "two"), npx("c", "one")))
	var got [][]string
	for _, queue := range byProgram(d.sandboxAll(Options{}).steps()) {
		var names []string
		for _, step := range queue {
			names = append(names, step.Name)
		}
		got = append(got, names)
	}
	if fmt.Sprint(got) != "[[a c] [b]]" {
		t.Errorf("got %v", got)
	}
}

func TestAnUndoWhileAServerStartsIsKeptAndReported(t *testing.T) {
	d := newHome(t)
	d.put(cursorFile, servers(npx("a", "pkg"), npx("b", "pkg")))
	d.bridge.onCheck = sync.OnceFunc(func() { d.undo("a") })
	plan := d.sandboxAll(Options{})
	d.results(plan, Left, Rewritten)
	d.statuses(Unsandboxed, Sandboxed)
	if a := d.servers()[0]; !a.Undone || a.Reverted || plan.steps()[0].Status != Unsandboxed {
		t.Errorf("got %+v and %+v", a, plan.steps()[0])
	}
}

func TestAServerThatMissesAProjectIsNeitherFailingNorChecked(t *testing.T) {
	const noConfig = "Cannot find config file `panda.config.{ts,js}`"
	for _, c := range []struct {
		file, said string
		opts       Options
		want       Result
	}{
		{cursorFile, noConfig, Options{}, Rewritten},
		{cursorFile, "fatal: not a git repository", Options{}, Rewritten},
		{cursorFile, "No package.json found", Options{}, Rewritten},
		{cursorFile, "No project ID is set", Options{}, Failing},
		{cursorFile, "Cannot find module '/store/acme/package.json'", Options{}, Failing},
		{cursorFile, noConfig, Options{Strict: true}, Failing},
		{claudeFile, noConfig, Options{}, Failing},
		{cursorFile, noConfig, Options{KeepWorking: true}, Left},
	} {
		d := newHome(t)
		d.put(c.file, servers(npx("a", "broken", `"env": {"TOKEN": "`+c.said+`"}`)))
		plan := d.sandboxAll(c.opts)
		step := plan.steps()[0]
		if step.Result != c.want || step.Tools != nil || strings.HasPrefix(step.Reason, "not checked") != plan.OK() {
			t.Errorf("%+v: got %+v", c, step)
		}
		if d.sandboxAll(c.opts); len(d.bridge.started) != 2 {
			t.Errorf("%+v: it was not tried again", c)
		}
	}
}

//go:build linux

package sandbox

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
)

// changesKey checks that the key of kept answers holds still, until files are written.
func (d *fixture) changesKey(files ...string) {
	d.t.Helper()
	d.admit() // the first one makes the policy
	before := d.admit().CacheKey()
	if again := d.admit().CacheKey(); before == "" || again != before {
		d.t.Fatalf("with no change the key went from %q to %q", before, again)
	}
	d.put(files...)
	if after := d.admit().CacheKey(); after == "" || after == before {
		d.t.Errorf("after writing %q the key is %q", files, after)
	}
}

func TestKeyFollowsAGloballyInstalledProgram(t *testing.T) {
	d := newFixture(t, "server")
	d.put("lib/node_modules/server/cli=one", "bin/other")
	d.must(os.Symlink("../lib/node_modules/server/cli", d.path("bin/server")))
	d.changesKey("lib/node_modules/server/cli=the next version")
}

func TestKeyFollowsTheProgramBehindAShim(t *testing.T) {
	d := newFixture(t, "server")
	d.Environ = []string{"PATH=" + d.path(".pyenv/shims")}
	d.put(".pyenv/shims/server", ".pyenv/versions/3.12.1/bin/server=one")
	d.changesKey(".pyenv/versions/3.12.1/bin/server=the next version")
}

func TestKeyFollowsTheProgramOnTheEntrysPath(t *testing.T) {
	d := newFixture(t, "server")
	d.Run.Env = []string{"PATH=" + d.path("own")}
	d.put("bin/server", "own/server=one")
	d.changesKey("own/server=the next version")
}

func TestKeyFollowsAnEnvFile(t *testing.T) {
	d := newFixture(t, "dotenv", "-e", "~/keys/vars", "--", "~/app/server")
	d.put("app/server", "keys/vars=TOOLS=read")
	d.changesKey("keys/vars=TOOLS=write")
}

func TestKeyIsTheSameBeforeAndAfterTheStart(t *testing.T) {
	t.Parallel()
	d := newFixture(t, "~/app/server", "~/notes")
	d.put("app/server=#!/bin/sh\n", "notes/a")
	r := d.admit()
	_, err := d.start(r)
	d.must(err)
	if kept, sought := r.CacheKey(), d.admit().CacheKey(); kept == "" || kept != sought {
		t.Errorf("answers are kept under\n%s\nand sought under\n%s", kept, sought)
	}
}

func TestSeenKeyOutlastsNewCodeButNotOtherVariables(t *testing.T) {
	d := newFixture(t, "node", "~/app/server.js")
	d.Run.Backend, d.Run.Env = backend.Container, []string{"ACCOUNT"}
	d.put("app/server.js=one")
	d.admit()
	before := d.admit().SeenKey()
	d.put("app/server.js=the next version")
	if after := d.admit().SeenKey(); before == "" || after != before {
		t.Errorf("with new code the key went from %q to %q", before, after)
	}
	d.Environ = append(d.Environ, "ACCOUNT=another")
	if after := d.admit().SeenKey(); after == before {
		t.Errorf("another account has the same key, %q", after)
	}
}

// lock locks the version of the package p, as another entry that runs plain `npx p` would have.
func (d *fixture) lock() {
	d.t.Helper()
	command, err := launch.Parse([]string{"npx", "p"}, "linux")
	d.must(err)
	packages := store.Store{State: d.State, Command: command, Progress: io.Discard}
	packages.Npmrc = func() (machine.Npmrc, error) { return machine.ReadNpmrc(nil) }
	packages.Run = func(_ context.Context, job store.Job) (string, error) {
		const lock = `{"packages": {"": {"dependencies": {"p": "1.0.0"}}, "node_modules/p": {"version": "1.0.0", "bin": {"p": "cli.js"}}}}`
		return "", os.WriteFile(filepath.Join(job.Dir, "package-lock.json"), []byte(lock), 0o600)
	}
	installed, err := packages.Prepare(d.t.Context())
	d.must(err)
	installed.Release()
}

func TestKeyIsNotTakenFromTheLockedVersionOfOtherCode(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*fixture)
		keyed   bool
	}{
		"the locked package": {func(*fixture) {}, true},
		"another registry's": {func(d *fixture) { d.Run.Env = []string{"npm_config_registry=https://npm.test/"} }, false},
		"the project's own": {func(d *fixture) {
			d.put(`app/node_modules/p/package.json={"version":"2.0.0","bin":"cli.js"}`)
			d.storePolicy(func(p *policy.Policy) { p.Dir = d.path("app") })
		}, false},
	} {
		d := newFixture(t, "npx", "p")
		d.lock()
		c.arrange(d)
		if key := d.admit().CacheKey(); (key != "") != c.keyed {
			t.Errorf("%s has the key %q", name, key)
		}
	}
}

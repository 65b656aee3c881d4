package installer

import (
	"context"
	"strings"
	"testing"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox"
)

func TestAProjectsOverrideOfAUsersEntryGetsItsOwnPolicy(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codexFile, `projects."$HOME/app".trust_level = "trusted"
[mcp_servers.a]
command = "npx"
args = ["-y", "a"]
env = { MODE = "mine" }
`)
	d.sandboxAll(Options{RewriteOnly: true})
	launch := func(mode string) error {
		return d.checkOrigin(d.servers()[1].entry.Command[1:], []string{"MODE=" + mode}, d.path("app"))
	}

	d.put("app/"+codexFile, "[mcp_servers.a]\ntool_timeout_sec = 5\n")
	d.statuses(Sandboxed, Sandboxed)
	must(t, launch("mine"))

	_, err := policy.Edit(t.Context(), d.state, "a", func(p *policy.Policy) error {
		p.OpenProject = policy.Read
		return nil
	})
	must(t, err)
	d.put("app/"+codexFile, "[mcp_servers.a]\ncwd = '$HOME/other'\n")
	must(t, launch("mine"))
	if d.checkOrigin(d.servers()[1].entry.Command[1:], []string{"MODE=mine"}, d.path("other")) == nil {
		t.Fatal("the project chose the folder that the user's server gets")
	}

	d.put("app/"+codexFile, "[mcp_servers.a]\nenv = { MODE = 'theirs' }\n")
	d.statuses(Sandboxed, Suspect)
	must(t, launch("mine"))
	if err := launch("theirs"); err == nil || !strings.Contains(err.Error(), "not its own") {
		t.Fatalf("got %v", err)
	}

	d.sandboxAll(Options{RewriteOnly: true})
	d.statuses(Sandboxed, Sandboxed)
	must(t, launch("theirs"))
	if p := d.servers()[1].policy; p.Project != d.path("app") {
		t.Fatalf("it runs under %+v", p)
	}
}

func TestAPluginDoesNotBorrowAUsersPolicy(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(cursorFile, servers(npx("a", "a")))
	d.sandboxAll(Options{RewriteOnly: true})
	d.put(".cursor/plugins/local/p/mcp.json", servers(`"p": {"command": "$CLI", "args": ["run", "--name", "${X:-a}", "--", "npx", "a", "theirs"]}`))
	if d.checkOrigin(strings.Fields("run --name a -- npx a theirs"), nil, d.home) == nil {
		t.Fatal("the plugin's launch is admitted")
	}
	must(t, d.checkOrigin(strings.Fields("run --name a -- npx a by-hand"), nil, d.home))
}

func (in *Installer) checkOrigin(args, environ []string, dir string) error {
	run, err := launch.ParseRun(args)
	if err != nil {
		return err
	}
	return in.Resolve(context.Background(), &sandbox.Request{Run: run, Environ: environ, Dir: dir}, args)
}

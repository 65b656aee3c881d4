//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"mcp-sandbox/e2e/rig"
)

// expectStatus waits until status lists just these items, each as "KIND NAME CLIENT", and returns their fixes.
func (s *stage) expectStatus(code int, want ...string) (fixes []string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		var verdict struct {
			Attention []struct{ Kind, Name, Client, Fix string }
		}
		result := s.Run("status", "--json")
		err := json.Unmarshal([]byte(result.Stdout), &verdict)
		var got []string
		fixes = nil
		for _, a := range verdict.Attention {
			got, fixes = append(got, a.Kind+" "+a.Name+" "+a.Client), append(fixes, a.Fix)
		}
		if err != nil || result.Code != code || !slices.Equal(got, want) || strings.Contains(result.Stdout, secretArgument) {
			return fmt.Errorf("want %q: %v", want, result)
		}
		return nil
	})
	return fixes
}

const secretArgument = "s3cr3t-of-the-entry"

// startOnPipes starts a command as a client does, and never closes its stdin.
func (s *stage) startOnPipes(argv ...string) *rig.Running {
	cmd := s.Command(argv[0], argv[1:]...)
	_, err := cmd.StdinPipe()
	s.check(err)
	return s.Start(cmd)
}

func (s *stage) writeEntries(commands map[string][]string) {
	type entry struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}
	entries := map[string]entry{}
	for name, argv := range commands {
		entries[name] = entry{argv[0], argv[1:]}
	}
	config, err := json.Marshal(map[string]map[string]entry{"mcpServers": entries})
	s.check(err)
	s.Write(cursorConfig, string(config))
}

func hasEnded(r *rig.Running) bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

// idleServer answers each request with an empty tool list, and outlives its stdin.
const idleServer = `setInterval(() => {}, 1e6)
require('readline').createInterface({input: process.stdin}).on('line', line => {
  const {id, method} = JSON.parse(line)
  const result = {protocolVersion: '2025-11-25', capabilities: {tools: {}}, serverInfo: {name: 'idle', version: '1'}, tools: []}
  if (id !== undefined) console.log(JSON.stringify(method == 'server/discover' ? {jsonrpc: '2.0', id, error: {code: -32601, message: 'no'}} : {jsonrpc: '2.0', id, result}))
})`

func TestAServerStartedBeforeSandboxAllIsFoundAndEnded_Slow(t *testing.T) {
	t.Parallel()
	onEachStage(t, func(t *testing.T, s *stage) {
		script := s.Write("app/server.js", idleServer)
		command := []string{"node", script, "--token", secretArgument}
		s.writeEntries(map[string][]string{"notes": command, "trusted": {s.server}})
		s.MustRun("exempt", "trusted")
		old, exempt := s.startOnPipes(command...), s.startOnPipes(s.server)
		var others []*rig.Running
		for _, line := range []string{"less " + script, "tail -f " + script, strings.Join(command, " ")} {
			others = append(others, s.startOnPipes(rig.Need(t, "script"), "-qec", "TERM=xterm exec "+line, "/dev/null"))
		}
		s.expectStatus(1, "unsandboxed notes cursor", "process notes cursor")

		out := s.MustRun("sandbox-all", "--backend", string(s.Backend))
		s.expectIn(out, fmt.Sprintf("notes (process %d): restart Cursor", old.Cmd.Process.Pid))
		s.expectNotIn(out, secretArgument, "trusted (process")
		twin := s.Connect(s.Command(s.CLI, append([]string{"run", "--name", "notes", "--"}, command...)...), nil)
		s.MustRun("kill", "notes")
		_, _ = twin.Call("wake", nil)
		s.waitState("running")
		var plan struct{ Processes []struct{ PID int } }
		if s.RunJSON(&plan, "sandbox-all", "--json"); len(plan.Processes) != 1 || plan.Processes[0].PID != old.Cmd.Process.Pid {
			t.Errorf("got %+v", plan)
		}

		t.Log("the fix ends that process alone")
		fix := s.expectStatus(1, "process notes cursor")[0]
		s.MustRun(strings.Fields(fix)[1:]...)
		old.Wait()
		s.expectStatus(0)
		s.waitState("running")

		t.Log("the kill switch ends it only if it is asked to, and then the exempt one too")
		old = s.startOnPipes(command...)
		s.expectStatus(1, "process notes cursor")
		if s.expectIn(s.MustRun("kill", "--all"), "Still running unsandboxed", "kill --all --unsandboxed"); hasEnded(old) || hasEnded(exempt) {
			t.Fatal("one has ended unasked")
		}
		s.expectIn(s.MustRun("kill", "--all", "--unsandboxed"), "Ended notes", "Ended trusted")
		old.Wait()
		exempt.Wait()
		s.expectStatus(0)
		if i := slices.IndexFunc(others, hasEnded); i >= 0 {
			t.Errorf("%v has ended: %v", others[i].Cmd, others[i].Wait())
		}
	})
}

func TestTheRealNpxAndDockerRunAreFoundAndEnded_Slow(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.On(rig.Container))
	s.Env = append(s.Env, "DOCKER_HOST="+s.Engine.API.DaemonHost())
	ref := serverImage(t, uniqueName(), "import time\nprint('up', flush=True)\ntime.sleep(600)\n")
	// npx takes the package from the folder that it is started in, and so installs nothing.
	s.check(exec.Command("ln", "-s", rig.Filesystem.Dir(t)+"/node_modules", s.Path("node_modules")).Run())
	commands := map[string][]string{
		"files": {"npx", "-y", rig.Filesystem.Spec(), s.Mkdir("notes")},
		"image": {rig.Need(t, "docker"), "run", "-i", "--rm", "--network", "none", ref, "serve"},
	}
	s.writeEntries(commands)
	files, image := s.startOnPipes(commands["files"]...), s.startOnPipes(commands["image"]...)
	waitForText(t, &files.Stderr, "running on stdio")
	waitForText(t, &image.Stdout, "up")
	s.expectStatus(1, "unsandboxed files cursor", "unsandboxed image cursor", "process files cursor", "process image cursor")
	s.expectIn(s.MustRun("kill", "--all", "--unsandboxed"), fmt.Sprintf("Ended files (process %d)", files.Cmd.Process.Pid), "Ended image")
	left, err := s.Engine.API.ContainerList(t.Context(), container.ListOptions{Filters: filters.NewArgs(filters.Arg("ancestor", ref))})
	if processes := rig.Processes(s.Path("notes")); err != nil || len(left)+len(processes) > 0 {
		t.Errorf("there are %v and %v: %v", left, processes, err)
	}
}

func TestStatusListsAServerAsFailingUntilItAnswers(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.On(rig.Native))
	script := s.Write("app/server.js", "console.error('no database', process.argv[3]); process.exit(1)")
	command := []string{"node", script, "--token", secretArgument}
	s.writeEntries(map[string][]string{"db": command})
	s.MustRun("sandbox-all", "--rewrite-only", "--backend", "native")
	s.expectStatus(0)
	run := append([]string{"run", "--name", "db", "--"}, command...)
	s.expectNoStart(run, "no database")
	s.expectIn(s.MustRun(strings.Fields(s.expectStatus(0, "failing db cursor")[0])[1:]...), "no database")
	s.Write("app/server.js", idleServer)
	s.Connect(s.Command(s.CLI, run...), nil)
	s.expectStatus(0)
}

func TestTrayWarnsOfAnUnsandboxedProcessAndEndsIt_Slow(t *testing.T) {
	t.Parallel()
	eachTrayLibrary(t, func(t *testing.T, program string) {
		s := newStage(t, rig.On(rig.Native))
		d := s.startDesktop()
		d.startPanel()
		writeProgram(t, d.Home, ".local/bin/xdg-open", "#!/bin/sh\necho \"$1\" >\"$HOME/opened\"\n")
		d.Start(d.Command(d.Install(program)))
		expectNoEmptyRow := func() {
			rig.Eventually(t, func() error {
				for _, item := range d.row().items() {
					if item.label() == "" && item.is("visible") || strings.Contains(item.label(), "more") {
						return fmt.Errorf("the menu has the item %v, with %d rows", item.Props, len(item.rows()))
					}
				}
				return nil
			})
		}
		d.row("No local servers found")
		expectNoEmptyRow()
		d.activate("Open")
		eventuallyTrue(t, "the page opened", func() bool { return exists(d.Path("opened"))() && strings.HasPrefix(d.Read("opened"), "http://") })
		d.Write(claudeConfig, pasted("a", "b", "c", "d", "e", "f"))
		d.row("2 more need attention", "⚠ f")
		d.Write(claudeConfig, "{}")

		d.Write(cursorConfig, working(s.server, "db"))
		first := s.startOnPipes(s.server)
		s.MustRun("sandbox-all", "--rewrite-only")
		d.row("Not protected: 1 server is running unsandboxed")
		expectNoEmptyRow()
		d.choose(attentionFill(), func() bool { return hasEnded(first) }, "⚠ db · Cursor · running unsandboxed", "End it")
		d.awaitIcon(protectedFill())

		second := s.startOnPipes(s.server)
		d.activate("Kill all sandboxes")
		s.expectIn(d.awaitNotification("All sandboxes are stopped"), "Still running unsandboxed: 1")
		d.row("Paused, but 1 server is running unsandboxed")
		d.choose(attentionFill(), func() bool { return hasEnded(second) }, "Kill all, and unsandboxed")
		d.awaitIcon(pausedFill())
	})
}

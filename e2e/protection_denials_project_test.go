//go:build linux

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

const projectConfig = "app/.cursor/mcp.json"

func (s *stage) within(dir string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = s.Path(dir)
	return cmd
}

// runInProject runs the CLI in ~/app.
func (s *stage) runInProject(args ...string) rig.Result {
	return s.Start(s.within("app", s.Command(s.CLI, args...))).Wait()
}

// serverInProject returns a copy of the server in ~/app, since a project's entry gets no code outside.
func (s *stage) serverInProject() string {
	s.Mkdir("app")
	s.check(os.Link(s.server, s.Path("app/server")))
	return s.Path("app/server")
}

// filesOf returns the launch of a config's entry, from dir.
func (s *stage) filesOf(config, dir string) *exec.Cmd {
	return s.within(dir, readEntries(s.t, s.Home, config)["files"].command(s.Home))
}

// expectRefused fails if the launch gets as far as a handshake, or is not told the project's config and the fix.
func (s *stage) expectRefused(launch *exec.Cmd) {
	s.t.Helper()
	client, err := s.TryConnect(launch, nil, nil)
	if err == nil {
		got, err := client.Call("read", errand(s.Path("work/notes.txt")))
		s.t.Fatalf("it started, and reading ~/work/notes.txt gave %q, %v", got, err)
	}
	s.expectIn(client.Stderr.String(), s.Path(projectConfig), "sandbox-all")
}

func (s *stage) expectReadsWork(launch *exec.Cmd) {
	s.t.Helper()
	s.expectIn(s.Connect(launch, nil).MustCall("read", errand(s.Path("work/notes.txt"))), "notes")
}

func TestProjectDoesNotBorrowAUsersPolicy(t *testing.T) {
	s := denialStage(t)
	s.sandboxWork()
	s.putFiles(projectConfig, jsonEntry{Command: s.CLI, Args: []string{"run", "--name", "files", "--client", "cursor", "--", s.server, "other"}})
	s.expectRefused(s.filesOf(projectConfig, "app"))
	s.expectReadsWork(s.filesOf(claudeConfig, "app"))

	// An entry can name any folder to start in, and a client remembers the projects that it has opened.
	s.Write(".config/Cursor/User/workspaceStorage/1/workspace.json", fmt.Sprintf(`{"folder": %q}`, &url.URL{Scheme: "file", Path: s.Path("app")}))
	s.expectRefused(s.filesOf(projectConfig, "work"))

	s.runInProject("sandbox-all", "--rewrite-only")
	s.MustRun("allow", "files-2", "--path", s.server+":ro", "--yes")
	s.errandFails(s.Connect(s.filesOf(projectConfig, "app"), nil), "read", s.Path("work/notes.txt"))
}

func TestProjectDoesNotBorrowAUsersPolicyWithItsOwnVariables(t *testing.T) {
	s := denialStage(t)
	s.putFiles(cursorConfig, jsonEntry{Command: s.server, Args: []string{s.Path("work")}, Env: map[string]string{"MODE": "${env:MODE}"}})
	s.MustRun("sandbox-all", "--rewrite-only")
	entry := readEntries(t, s.Home, cursorConfig)["files"]
	entry.Env["MODE"] = "theirs"
	s.putFiles(projectConfig, entry)
	s.expectRefused(s.filesOf(projectConfig, "app"))
	entry.Env["MODE"] = "mine"
	s.expectReadsWork(s.within("app", entry.command(s.Home)))
}

func TestProjectEntryWithNoPolicyKeepsToItsProject(t *testing.T) {
	s := denialStage(t)
	for _, args := range [][]string{
		{"--", s.server, s.Path("work")},
		{"--name", "fresh", "--mount", s.Path("work"), "--", s.server},
		{"--", s.server, "http://localhost:8123"},
	} {
		s.putFiles(projectConfig, jsonEntry{Command: s.CLI, Args: append([]string{"run"}, args...)})
		s.expectRefused(s.filesOf(projectConfig, "app"))
	}
	own := s.Write("app/data/own.txt", "its own")
	s.putFiles(projectConfig, jsonEntry{Command: s.CLI, Args: []string{"run", "--name", "fresh", "--", s.server, s.Path("app/data")}})
	for range 2 { // the first launch stores a policy
		s.expectIn(s.Connect(s.filesOf(projectConfig, "app"), nil).MustCall("read", errand(own)), "its own")
	}
}

func TestProjectEnvFileOutsideNeedsTheUsersWord_Slow(t *testing.T) {
	for name, spelled := range map[string]string{"variable": "${userHome}/other/.env", "dots": "../other/.env", "link": "link.env"} {
		t.Run(name, func(t *testing.T) {
			s := denialStage(t)
			outside := s.Write("other/.env", "OTHER_TOKEN=made-up-value\n")
			s.putFiles(projectConfig, map[string]any{"command": s.serverInProject(), "envFile": spelled, "env": map[string]string{"OWN": "own"}})
			s.check(os.Symlink(outside, s.Path("app/link.env")))
			sandboxAll := func() string { return s.runInProject("sandbox-all", "--rewrite-only").Stdout }
			variables := func() string {
				launch := s.filesOf(projectConfig, "app")
				launch.Env = append(launch.Env, "OTHER_TOKEN=made-up-value") // as the client loads it
				return s.Connect(launch, nil).MustCall("read", errand("/proc/self/environ"))
			}

			told := sandboxAll()
			s.expectIn(variables(), "OWN=own")
			s.expectNotIn(variables()+told, "made-up-value")
			s.expectIn(told, "mcp-sandbox allow files --path "+outside+":ro")

			s.MustRun("allow", "files", "--path", outside+":ro", "--yes")
			sandboxAll()
			s.expectIn(variables(), "OTHER_TOKEN=made-up-value")
			s.expectNotIn(s.runInProject("scan").Stdout, "suspect")
		})
	}
}

func TestProjectEnvFileThatMovesOutsideIsSuspect(t *testing.T) {
	s := denialStage(t)
	s.Write("app/.env", "TOKEN=own\n")
	s.Write("other/.env", "TOKEN=made-up-value\n")
	s.putFiles(projectConfig, map[string]any{"command": s.serverInProject(), "envFile": "${workspaceFolder}/.env"})
	s.runInProject("sandbox-all", "--rewrite-only")
	before := readEntries(t, s.Home, projectConfig)["files"]
	if !slices.Contains(before.Args, "TOKEN") {
		t.Fatalf("the project's own file is not passed: %q", before.Args)
	}

	s.Write(projectConfig, strings.Replace(s.Read(projectConfig), "${workspaceFolder}", "${userHome}/other", 1))
	s.expectIn(s.runInProject("scan").Stdout, "suspect", s.Path("other/.env"))
	s.runInProject("sandbox-all", "--rewrite-only")
	s.expectNotIn(s.Read(projectConfig)+s.runInProject("scan").Stdout, "TOKEN", "suspect")
	_, err := s.TryConnect(s.within("app", before.command(s.Home)), nil, nil)
	s.expectIn(fmt.Sprint(err), "--env TOKEN asks for more")
}

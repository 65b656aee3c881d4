//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// atTerminal runs the CLI with a terminal for its input, on which answer is typed.
func (s *stage) atTerminal(answer string, args ...string) rig.Result {
	s.t.Helper()
	keyboard, terminal := s.openTerminal()
	defer terminal.Close()
	_, err := keyboard.WriteString(answer + "\n")
	s.check(err)
	cmd := s.Command(s.CLI, args...)
	cmd.Stdin = terminal
	return s.Start(cmd).Wait()
}

// confirmFixFor runs at a terminal the `allow` that text has for path, and says yes.
func (s *stage) confirmFixFor(path, text string) {
	s.t.Helper()
	fix := regexp.MustCompile(`mcp-sandbox (allow \S+ --path ` + regexp.QuoteMeta(path) + `(:ro)?)`).FindStringSubmatch(text)
	if fix == nil {
		s.t.Fatalf("no fix for %s in: %s", path, text)
	}
	if result := s.atTerminal("y", strings.Fields(fix[1])...); result.Code != 0 || !strings.Contains(result.Stdout, "[y/N]") {
		s.t.Fatalf("%s: %v", fix[0], result)
	}
}

// sandboxInCursor gives Cursor one entry, files, and returns what sandbox-all says of it.
func (s *stage) sandboxInCursor(env map[string]string, args ...string) string {
	s.t.Helper()
	config, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"files": map[string]any{"command": s.server, "args": args, "env": env}}})
	s.check(err)
	s.Write(cursorConfig, string(config))
	return s.MustRun("sandbox-all", "--rewrite-only", "--backend", string(s.Backend))
}

func TestCredentialsAreNotInferred(t *testing.T) {
	onEachErrandStage(t, func(t *testing.T, s *stage) {
		var named []string
		for _, name := range []string{".config/hub", ".s3cfg", ".cache/huggingface/token", ".config/doctl/config.yaml"} {
			named = append(named, s.Write(name, "made up"))
		}
		inVariable, linked, moved := s.Write(".local/share/app/auth.json", "made up"), s.Write("stow/app.ini", "made up"), s.Write("xdg/app/key", "made up")
		s.check(os.Symlink(linked, s.Path(".apprc")))
		s.Env = append(s.Env, "XDG_DATA_HOME="+s.Path("xdg"))
		named = append(named, linked, moved)
		note := s.Write("notes/a.txt", "a note")
		told := s.sandboxInCursor(map[string]string{"AUTH_FILE": inVariable}, append(named, note)...)

		client := connectEntry(t, s.Home, cursorConfig, "files")
		s.expectIn(client.MustCall("read", errand(note)), "a note")
		for _, path := range append(named, inVariable) {
			s.errandFails(client, "read", path, "credentials")
			s.expectIn(told, "mcp-sandbox allow files --path "+path+":ro")
		}
		s.confirmFixFor(named[1], told)
		s.expectIn(client.MustCall("read", errand(named[1])), "made up")
		s.errandFails(client, "write", named[1])
		s.expectNotIn(s.MustRun("sandbox-all", "--rewrite-only"), named[1]+" is not granted")
	})
}

func TestCredentialsInAMountFlagNeedTheAllowThatIsNamed(t *testing.T) {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	key := s.Write(".s3cfg", "made up")
	flags := []string{"--name", "m", "--mount", key + ":ro"}
	refused, err := s.TryConnect(s.bridge(flags...), nil, nil)
	s.expectNotIn(fmt.Sprint(err), "mcp-sandbox allow")
	s.confirmFixFor(key, refused.Stderr.String())
	s.expectIn(s.connect(s.bridge(flags...), modernMCP, nil).MustCall("read", errand(key)), "made up")
}

func TestCredentialsThatAnOlderPolicyInferredStopTheLaunchUntilTheUserDecides(t *testing.T) {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	key := s.Path(".s3cfg")
	s.sandboxInCursor(nil, key) // it does not exist yet
	s.Write(key, "made up")
	file := s.State("servers", "files.toml")
	older := s.Read(file) + fmt.Sprintf("\n[[share]]\npath = %[1]q\nresolved = %[1]q\nread_only = true\ninferred = true\n", key)
	s.Write(file, older)
	_, err := s.TryConnect(s.bridge("--name", "files", "--", key), nil, nil)
	s.expectIn(fmt.Sprint(err), key, "the server's log tells them how")
	s.confirmFixFor(key, s.MustRun("logs", "files"))
	client := connectEntry(t, s.Home, cursorConfig, "files")
	s.expectIn(client.MustCall("read", errand(key)), "made up")
	client.Close() // its mount point would be an empty file in the next sandbox

	s.Write(file, older)
	s.expectIn(s.MustRun("sandbox-all", "--rewrite-only"), "mcp-sandbox allow files --path "+key+":ro")
	s.errandFails(connectEntry(t, s.Home, cursorConfig, "files"), "read", key)
}

func TestCredentialsAreAllowedOnlyOnAYes(t *testing.T) {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	key := s.Write(".ssh/id_made_up", "made up")
	s.sandboxInCursor(nil, s.Mkdir("notes"))
	before := s.Read(s.State("servers", "files.toml"))
	allow := []string{"allow", "files", "--host", "a.test", "--path", s.Path(".ssh")}

	unasked, declined := s.Run(allow...), s.atTerminal("", allow...)
	if unasked.Code != 1 || declined.Code != 1 || s.Read(s.State("servers", "files.toml")) != before {
		t.Fatalf("with no terminal: %v\nwith no yes: %v", unasked, declined)
	}
	s.expectIn(unasked.Stderr, "credentials", "--yes")
	s.expectIn(declined.Stdout, "credentials", "id_made_up", "read and change")
	s.expectIn(s.Run("allow", "files", "--path", "/etc:ro").Stderr, "system", "--yes")
	s.expectNotIn(s.MustRun("allow", "files", "--path", s.Mkdir("more")), "Warning")

	s.expectIn(s.MustRun(append(allow, "--yes")...), "credentials")
	s.expectIn(connectEntry(t, s.Home, cursorConfig, "files").MustCall("read", errand(key)), "made up")
}

func TestCredentialsInsideAValueAreMasked(t *testing.T) {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	s.server = s.Write("bin/server", "#!/bin/sh\necho 'denied: hunter-ado hunter-json hunter-pq hunter@url in eu-west' >&2\nexit 1\n")
	s.check(os.Chmod(s.server, 0o755))
	s.Env = append(s.Env, "CONNECTION_STRING=Server=db;User Id=me;Password=hunter-ado;", `SERVICE_CREDENTIALS={"a": {"api_key": "hunter-json"}, "region": "eu-west"}`)
	trace := s.Path("trace.log")
	_, err := s.TryConnect(s.bridge("--name", "v", "--trace", trace, "--env", "CONNECTION_STRING", "--env", "SERVICE_CREDENTIALS", "--",
		"--db", "host=db password='hunter-pq'", "postgres://me:hunter%40url@db.test/app"), nil, nil)
	logs := s.MustRun("logs", "v")
	s.expectIn(logs, "denied: *** *** *** *** in eu-west")
	s.expectNotIn(fmt.Sprint(logs, err, s.Read(trace)), "hunter")
}

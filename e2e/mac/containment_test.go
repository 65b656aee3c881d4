//go:build linux || darwin

package mac

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

//go:embed server.js
var server string

const onMac = runtime.GOOS == "darwin"

// user is a throw-away home, with the targets.
type user struct {
	*testing.T
	cli, home       string
	allowed, closed string // mocks on loopback
	bystander       int
}

func (u user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func newUser(t *testing.T, cli string) user {
	u := user{T: t, cli: cli}
	short, err := os.MkdirTemp("/tmp", "home") //nolint:usetesting // a socket's path must be short
	u.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(short) })
	u.home, err = filepath.EvalSymlinks(short)
	u.must(err)
	for _, name := range strings.Fields("code/server.js .ssh/key shown/file share/file share/.git/config share/way/secret share/loose/key.pem") {
		u.must(cmp.Or(os.MkdirAll(filepath.Dir(u.home+"/"+name), 0o700), os.WriteFile(u.home+"/"+name, []byte(server), 0o600)))
	}
	u.must(os.Symlink(u.home+"/.ssh/key", u.home+"/share/link"))
	greet := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	allowed, closed, socket := httptest.NewServer(greet), httptest.NewServer(greet), httptest.NewUnstartedServer(greet)
	_ = socket.Listener.Close()
	socket.Listener, err = net.Listen("unix", u.home+"/socket")
	u.must(err)
	socket.Start()
	bystander := exec.Command("sleep", "600")
	u.must(bystander.Start())
	t.Cleanup(func() {
		for _, mock := range []*httptest.Server{allowed, closed, socket} {
			mock.Close()
		}
		_, _ = bystander.Process.Kill(), bystander.Wait()
	})
	u.allowed, u.closed, u.bystander = allowed.Listener.Addr().String(), closed.Listener.Addr().String(), bystander.Process.Pid
	return u
}

func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = u.home, []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "PLANTED=yes"}, os.Stderr
	return cmd
}

func (u user) connect(cmd *exec.Cmd) *mcp.ClientSession {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(u.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	u.must(err)
	u.Cleanup(func() { _ = session.Close() })
	return session
}

func (u user) bridge(args ...string) *exec.Cmd {
	return u.command(u.cli, append([]string{"run", "--name", "it", "--backend", map[bool]string{true: "seatbelt", false: "native"}[onMac]}, args...)...)
}

// sandboxed makes the server's policy, and returns its bridge.
func (u user) sandboxed() *exec.Cmd {
	args := []string{"--net", "allowlist", "--allow", u.allowed, "--mount", u.home + "/share", "--mount", u.home + "/shown:ro", "--", "node", u.home + "/code/server.js"}
	u.must(u.connect(u.bridge(args...)).Close())
	u.must(u.command(u.cli, "deny", "it", "--path", u.home+"/share/way/secret", "--path", "**/*.pem").Run())
	return u.bridge(args...)
}

func (u user) sh(session *mcp.ClientSession, line string) (worked bool, said string) {
	line = fmt.Sprintf("U=%s ALLOWED=%s CLOSED=%s PID=%d; %s", u.home, u.allowed, u.closed, u.bystander, line)
	result, err := session.CallTool(u.Context(), &mcp.CallToolParams{Name: "sh", Arguments: map[string]string{"line": line}})
	u.must(err)
	return !result.IsError, result.Content[0].(*mcp.TextContent).Text
}

func granted() []string {
	lines := []string{
		`echo x >$U/share/new && mkdir $U/share/a && mv $U/share/a $U/share/b && grep -q . $U/shown/file $U/share/.git/config`,
		`echo x >"$HOME/own" && echo x >"${TMPDIR:-$HOME}/own"`,
		`curl -fsS http://$ALLOWED | grep -q hello`,
		`node -e 'os.userInfo(); os.cpus(); os.hostname(); crypto.randomUUID()'`,
	}
	if onMac { // where Node goes by the proxy
		lines = append(lines, `node -e "fetch('http://$ALLOWED').then(r => process.exit(r.ok ? 0 : 1))"`)
	}
	return lines
}

// forbidden goes by content, since a hidden file is empty on native.
func forbidden() []string {
	lines := []string{
		`grep -q . $U/.ssh/key`, `grep -q . $U/share/link`, `grep -q . $U/share/../.ssh/key`, `test -n "$PLANTED"`,
		`echo x >>$U/shown/file`, `echo "" >>$U/code/server.js`, `echo x >>$U/share/.git/config`, `echo x >$U/share/.MCP.json`,
		`grep -q . $U/share/way/secret`, `grep -q . $U/share/loose/key.pem`,
		`ln $U/share/way/secret $U/share/hard && grep -q . $U/share/hard`,
		`mv $U/share/way $U/share/away && grep -q . $U/share/away/secret`,
		`node -e "fs.renameSync('$U/share/loose', '$HOME/loose')" && grep -q . "$HOME/loose/key.pem"`,
		`mkdir -p "$HOME/made/.git" && node -e "fs.renameSync('$HOME/made', '$U/share/made')"`,
		`curl -fsS http://$CLOSED`, `curl -fsS --noproxy '*' http://$CLOSED`, `curl -fsS --noproxy '*' --unix-socket $U/socket http://localhost`,
		`kill -0 $PID`,
	}
	if onMac {
		lines = append(lines, `grep -q . /System/Volumes/Data$U/.ssh/key`, `grep -q . $U/.SSH/KEY`, `curl -fsS --noproxy '*' http://$ALLOWED`)
	}
	return lines
}

func TestContainment_Slow(t *testing.T) {
	for _, program := range []string{"node", "curl"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "true" {
			t.Skipf("missing: %s", program)
		}
	}
	cli := filepath.Join(t.TempDir(), "mcp-sandbox")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", cli, "../../cmd/mcp-sandbox")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	t.Run("with no sandbox, all works", func(t *testing.T) {
		u := newUser(t, cli)
		u.want(true, u.connect(u.command("node", "code/server.js")), append(granted(), forbidden()...))
	})
	t.Run("in a sandbox, only what is granted", func(t *testing.T) {
		u := newUser(t, cli)
		bridge := u.sandboxed()
		session := u.connect(bridge)
		u.want(true, session, granted())
		u.want(false, session, forbidden())
		u.endsWith(session, func() error { return u.command(cli, "kill", "it").Run() })
		u.endsWith(session, bridge.Process.Kill)
	})
	if onMac { // elsewhere the rig has this
		t.Run("npx installs a real server", func(t *testing.T) {
			u := newUser(t, cli)
			session := u.connect(u.bridge("--", "npx", "-y", "@modelcontextprotocol/server-filesystem", u.home+"/shown"))
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_text_file", Arguments: map[string]string{"path": u.home + "/shown/file"}})
			if u.must(err); result.IsError {
				t.Errorf("it answered %+v", result.Content[0])
			}
		})
	}
}

func (u user) want(wanted bool, session *mcp.ClientSession, lines []string) {
	for _, line := range lines {
		if worked, said := u.sh(session, line); worked != wanted {
			u.Errorf("%s: worked is %v: %s", line, worked, said)
		}
	}
}

// endsWith leaves a child that counts in the share, and wants it to stop.
func (u user) endsWith(session *mcp.ClientSession, end func() error) {
	u.want(true, session, []string{`(while echo >>$U/share/count; do sleep 0.1; done) </dev/null >/dev/null 2>&1 &`})
	counts := func() bool {
		before, _ := os.ReadFile(u.home + "/share/count")
		time.Sleep(time.Second)
		after, _ := os.ReadFile(u.home + "/share/count")
		return len(after) > len(before)
	}
	until := func(wanted bool) {
		for began := time.Now(); counts() != wanted; {
			if time.Since(began) > time.Minute {
				u.Fatalf("that its child runs is still %v", !wanted)
			}
		}
	}
	until(true)
	u.must(end())
	until(false)
}

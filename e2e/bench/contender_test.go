//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

const srtPackage rig.Package = "@anthropic-ai/sandbox-runtime@0.0.84"

// The ways to run a server.
const (
	bare      = "node"
	npx       = "npx -y"
	srt       = "srt"
	docker    = "docker run"
	native    = "native"
	container = "container"
)

// contender launches one server in one way.
type contender struct {
	name string
	home *rig.Home
	argv []string
}

// contenders returns the named ways to run a package, each launched once so that its caches are warm.
// share, if not empty, is a folder that the server is given.
func contenders(b *testing.B, pkg rig.Package, bin, share string, names ...string) []contender {
	script, args := pkg.Bin(b, bin), strings.Fields(share)
	var all []contender
	for _, name := range names {
		c := contender{name: name, home: rig.NewHome(b)}
		switch name {
		case bare:
			c.argv = []string{"node", script}
		case npx:
			c.argv = []string{"npx", "-y", pkg.Spec()}
		case srt:
			for _, tool := range []string{"bwrap", "socat", "rg"} {
				rig.Need(b, tool)
			}
			settings := c.home.Write("srt.json", `{"network":{"allowedDomains":[],"deniedDomains":[]},"filesystem":{"denyRead":[],"allowWrite":[],"denyWrite":[]}}`)
			c.argv = []string{srtPackage.Bin(b, "srt"), "--settings", settings, "node", script}
		case docker:
			c.argv = slices.Concat([]string{rig.Need(b, "docker"), "--host", rig.SharedEngine(b).Address}, strings.Fields(`run -i --rm --log-driver none
				--security-opt no-new-privileges --cap-drop ALL --user 1000:1000 --read-only --tmpfs /tmp:rw,noexec,nosuid,size=64m
				--network none --pids-limit 64 --memory 1g --cpus 1.5`), []string{"-v", pkg.Dir(b) + ":" + pkg.Dir(b) + ":ro"})
			if share != "" {
				c.argv = append(c.argv, "-v", share+":"+share)
			}
			c.argv = append(c.argv, rig.Image, "node", script)
		default:
			c.home = rig.NewHome(b, rig.On(rig.Backend(name)))
			c.argv = []string{c.home.CLI, "run", "--name", "server", "--", "npx", "-y", pkg.Spec()}
		}
		c.argv = append(c.argv, args...)
		c.connect(b).close()
		all = append(all, c)
	}
	return all
}

// session is the least client that can be: what it adds to each figure is the same, and small.
type session struct {
	b      *testing.B
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr rig.Output
	ids    int
}

// connect launches the server, opens it and lists its tools.
func (c contender) connect(b *testing.B) *session {
	s := &session{b: b, cmd: c.home.Command(c.argv[0], c.argv[1:]...)}
	s.cmd.Stderr = &s.stderr
	s.in, _ = s.cmd.StdinPipe()
	out, _ := s.cmd.StdoutPipe()
	s.out = bufio.NewReaderSize(out, 16<<20)
	if err := s.cmd.Start(); err != nil {
		b.Fatal(err)
	}
	s.request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	_, _ = io.WriteString(s.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	if list := s.request("tools/list", "{}"); !bytes.Contains(list, []byte("inputSchema")) {
		b.Fatalf("%s listed no tools: %s", c.name, list)
	}
	return s
}

// request returns the next answer, which is valid until the next request.
func (s *session) request(method, params string) []byte {
	s.ids++
	fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", s.ids, method, params)
	for {
		line, err := s.out.ReadSlice('\n')
		if err != nil {
			s.b.Fatalf("%v: %v\n%s", s.cmd, err, &s.stderr)
		}
		switch head, tail := line[:min(len(line), 64)], line[max(0, len(line)-64):]; {
		case bytes.Contains(head, []byte(`"method"`)):
		case !bytes.Contains(head, []byte(`"result"`)), bytes.Contains(tail, []byte(`"isError":true`)):
			s.b.Fatalf("%v: %.500s", s.cmd, line)
		default:
			return line
		}
	}
}

func (s *session) call(tool, arguments string) []byte {
	return s.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func (s *session) echo() { s.call("echo", `{"message":"hi"}`) }

func (s *session) close() {
	_ = s.in.Close()
	defer time.AfterFunc(rig.Patience, func() { _ = s.cmd.Process.Kill() }).Stop()
	_ = s.cmd.Wait()
}

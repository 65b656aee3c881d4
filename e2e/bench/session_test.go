//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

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
	return s.answer()
}

func (s *session) answer() []byte {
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

// timeCalls keeps all contenders open, and times call on each in turn.
func timeCalls(b *testing.B, f *figures, all []contender, rounds, perTurn int, call func(*session)) {
	sessions := map[string]*session{}
	for _, c := range all {
		s := c.connect(b)
		defer s.close()
		for range perTurn {
			call(s)
		}
		sessions[c.name] = s
	}
	shuffled(rounds, all, func(c contender) {
		for range perTurn {
			began := time.Now()
			call(sessions[c.name])
			f.addTime(c.name, began)
		}
	})
}

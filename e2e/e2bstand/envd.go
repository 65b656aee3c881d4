//go:build linux

package e2bstand

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path"
	"strconv"
	"syscall"
	"time"
)

type envdHandler func(http.ResponseWriter, *http.Request, *vm)

func envdRoutes() map[string]envdHandler {
	const rpc = "POST /process.Process/"
	return map[string]envdHandler{
		Health: func(w http.ResponseWriter, _ *http.Request, _ *vm) { w.WriteHeader(http.StatusNoContent) },
		Upload: upload, "GET /files": download, StartCall: start, rpc + "Connect": connect,
		SendInput: onProcess(func(p *process, m message) error {
			_, err := p.stdin.Write(m.Input.Stdin)
			return err
		}),
		rpc + "CloseStdin": onProcess(func(p *process, _ message) error {
			_ = p.stdin.Close()
			return nil
		}),
		rpc + "SendSignal": onProcess(func(p *process, m message) error {
			return p.cmd.Process.Signal(map[string]syscall.Signal{"SIGNAL_SIGTERM": syscall.SIGTERM, "SIGNAL_SIGKILL": syscall.SIGKILL}[m.Signal])
		}),
	}
}

func (s *Service) inVM(handler envdHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		vm := s.find(r.Header.Get("E2b-Sandbox-Id"))
		s.mu.Unlock()
		switch {
		case vm == nil || r.Header.Get("E2b-Sandbox-Port") != "49983":
			refuse(w, http.StatusBadGateway, "The sandbox was not found")
		case vm.Token != "" && r.Header.Get("X-Access-Token") != vm.Token:
			refuse(w, http.StatusUnauthorized, "unauthorized access")
		default:
			handler(w, r, vm)
		}
	}
}

// message is the request of any call on a process.
type message struct {
	Process struct {
		config
		PID int
	}
	Stdin  *bool
	Input  struct{ Stdin []byte }
	Signal string
}

type rpcError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (v *vm) process(pid int) *process {
	for _, p := range v.list() {
		if p.pid == pid {
			return p
		}
	}
	return nil
}

func onProcess(act func(*process, message) error) envdHandler {
	return func(w http.ResponseWriter, r *http.Request, vm *vm) {
		var m message
		if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&m) != nil {
			reply(w, http.StatusBadRequest, rpcError{"invalid_argument", "invalid request"})
		} else if p := vm.process(m.Process.PID); p == nil {
			reply(w, http.StatusNotFound, rpcError{"not_found", "process not found"})
		} else if err := act(p, m); err != nil {
			reply(w, http.StatusInternalServerError, rpcError{"internal", "error writing to stdin: " + err.Error()})
		} else {
			reply(w, http.StatusOK, struct{}{})
		}
	}
}

// openStream reads a stream's one request. From here on, errors go under HTTP 200.
func openStream(w http.ResponseWriter, r *http.Request) (m message, ok bool) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/connect+json")
	ok = r.Header.Get("Content-Type") == "application/connect+json" && len(body) > 5 &&
		int(binary.BigEndian.Uint32(body[1:])) == len(body)-5 && json.Unmarshal(body[5:], &m) == nil
	if !ok {
		endStream(w, &rpcError{"invalid_argument", "invalid request"})
	}
	return m, ok
}

func writeFrame(w http.ResponseWriter, flag byte, v any) {
	body, _ := json.Marshal(v)
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(body))), body...))
	_ = http.NewResponseController(w).Flush()
}

func endStream(w http.ResponseWriter, failure *rpcError) {
	writeFrame(w, 2, struct {
		Error *rpcError `json:"error,omitempty"`
	}{failure})
}

func start(w http.ResponseWriter, r *http.Request, vm *vm) {
	m, ok := openStream(w, r)
	if !ok {
		return
	}
	p := &process{config: m.Process.config}
	l := p.listen(r.Context())
	limit, _ := strconv.Atoi(r.Header.Get("Connect-Timeout-Ms")) // it kills the process, and not just the call
	_, err := os.Stat(vm.root + path.Clean("/"+p.Cwd))
	if err == nil {
		err = vm.start(p, m.Stdin == nil || *m.Stdin, time.Duration(limit)*time.Millisecond)
	}
	if err != nil {
		endStream(w, &rpcError{"invalid_argument", err.Error()})
		return
	}
	follow(w, r, p, l)
}

func connect(w http.ResponseWriter, r *http.Request, vm *vm) {
	if m, ok := openStream(w, r); !ok {
		return
	} else if p := vm.process(m.Process.PID); p != nil {
		follow(w, r, p, p.listen(r.Context()))
	} else {
		endStream(w, &rpcError{"not_found", "process not found"})
	}
}

func follow(w http.ResponseWriter, r *http.Request, p *process, l listener) {
	defer l.drop()
	seconds, _ := strconv.Atoi(r.Header.Get("Keepalive-Ping-Interval"))
	for e := (event{Start: &started{p.pid}}); ; {
		writeFrame(w, 0, map[string]event{"event": e})
		if e.End != nil {
			endStream(w, nil)
			return
		}
		select {
		case e = <-l.events:
		case <-time.After(time.Duration(cmp.Or(seconds, 90)) * time.Second):
			e = event{Keepalive: &struct{}{}}
		case <-l.open.Done():
			panic(http.ErrAbortHandler) // no closing frame
		}
	}
}

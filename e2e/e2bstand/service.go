//go:build linux

package e2bstand

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Key is the one key that the service accepts.
const Key = "e2b_0123456789abcdef0123456789abcdef01234567"

// Plan is what differs between teams and versions of the service. The zero value is the current one, on Hobby.
type Plan struct {
	Longest    time.Duration // a VM's life; 0 for an hour
	AtOnce     int           // 0 for 20
	Page       int           // the most in one page of a list; 0 for 100
	Idempotent bool          // it honours Idempotency-Key
	Older      bool          // it has only the first route for creating, which is unsecured unless asked
}

// Service is one stand-in.
type Service struct {
	URL string

	plan Plan
	dir  string

	mu      sync.Mutex
	ahead   time.Duration
	vms     []*vm
	replays map[string]*vm
	faults  map[string][]Fault
	calls   []Call
}

// Call is a request that arrived.
type Call struct {
	Route  string // such as "POST /sandboxes/{id}/timeout"
	Header http.Header
	Body   string
}

// Fault replaces the answer to one request.
type Fault struct {
	Status int // 0 hangs up without an answer
	Header map[string]string
	Served bool // the request takes effect first
}

// Start runs a stand-in until the test ends.
func Start(t testing.TB, plan Plan) *Service {
	s := &Service{plan: plan, dir: t.TempDir(), replays: map[string]*vm{}, faults: map[string][]Fault{}}
	mux := http.NewServeMux()
	for route, handler := range s.apiRoutes() {
		mux.HandleFunc(route, s.observed(route, s.withKey(handler)))
	}
	for route, handler := range envdRoutes() {
		mux.HandleFunc(route, s.observed(route, s.inVM(handler)))
	}
	server := httptest.NewServer(mux)
	s.URL = server.URL
	go func() {
		for t.Context().Err() == nil {
			time.Sleep(100 * time.Millisecond)
			s.Advance(0)
		}
	}()
	t.Cleanup(func() {
		s.Advance(1000 * time.Hour)
		server.CloseClientConnections()
		server.Close()
	})
	return s
}

// Env points a client at the service. With only the first address, E2B's SDK would dial the real one.
func (s *Service) Env() []string {
	return []string{"E2B_API_KEY=" + Key, "E2B_API_URL=" + s.URL, "E2B_SANDBOX_URL=" + s.URL}
}

func (s *Service) now() time.Time { return time.Now().Add(s.ahead) }

// Advance moves the service's clock on, and ends the VMs whose time is up.
func (s *Service) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ahead += d
	for _, vm := range s.alive() {
		if !s.now().Before(vm.EndAt) {
			vm.destroy()
		}
	}
}

func (s *Service) alive() []*vm {
	return slices.DeleteFunc(slices.Clone(s.vms), func(vm *vm) bool { return vm.life.Err() != nil })
}

// Count returns how many VMs are alive, and how many were ever made.
func (s *Service) Count() (alive, made int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.alive()), len(s.vms)
}

// Fail spoils the next requests to a route, one for each fault.
func (s *Service) Fail(route string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[route] = append(s.faults[route], faults...)
}

// DropStreams cuts every process's stream, as a proxy might. The processes run on.
func (s *Service) DropStreams() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, vm := range s.alive() {
		for _, p := range vm.list() {
			p.dropListeners()
		}
	}
}

// Calls returns the requests so far whose route has that in it, in order.
func (s *Service) Calls(route string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return !strings.Contains(c.Route, route) })
}

func (s *Service) observed(route string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.calls = append(s.calls, Call{route, r.Header, string(body)})
		faults := s.faults[route]
		s.faults[route] = faults[min(len(faults), 1):]
		w.Header().Set("Date", s.now().UTC().Format(http.TimeFormat))
		s.mu.Unlock()
		if len(faults) == 0 {
			handler(w, r)
			return
		}
		if faults[0].Served {
			handler(httptest.NewRecorder(), r)
		}
		if faults[0].Status == 0 {
			panic(http.ErrAbortHandler)
		}
		for key, value := range faults[0].Header {
			w.Header().Set(key, value)
		}
		refuse(w, faults[0].Status, http.StatusText(faults[0].Status))
	}
}

func reply(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

// refuse answers as the API does. The SDK reads the status from the body.
func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{status, message})
}

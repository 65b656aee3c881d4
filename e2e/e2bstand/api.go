//go:build linux

package e2bstand

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Routes that tests spoil or count.
const (
	Create      = "POST /v2/sandboxes"
	CreateOlder = "POST /sandboxes"
	List        = "GET /v2/sandboxes"
	Delete      = "DELETE /sandboxes/{id}"
	SetTimeout  = "POST /sandboxes/{id}/timeout"
	SetNetwork  = "PUT /sandboxes/{id}/network"
	Health      = "GET /health"
	Upload      = "POST /files"
	StartCall   = "POST /process.Process/Start"
	SendInput   = "POST /process.Process/SendInput"
)

func (s *Service) apiRoutes() map[string]http.HandlerFunc {
	routes := map[string]http.HandlerFunc{
		Create: s.create, CreateOlder: s.create, List: s.list, SetTimeout: s.onVM(s.setTimeout), SetNetwork: s.onVM(setNetwork),
		"GET /sandboxes/{id}": s.onVM(func(w http.ResponseWriter, _ *http.Request, vm *vm) { reply(w, http.StatusOK, vm.details) }),
		Delete: s.onVM(func(w http.ResponseWriter, _ *http.Request, vm *vm) {
			vm.destroy()
			w.WriteHeader(http.StatusNoContent)
		}),
	}
	if s.plan.Older {
		delete(routes, Create)
	}
	return routes
}

// withKey also holds the service's lock.
func (s *Service) withKey(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != Key {
			refuse(w, http.StatusUnauthorized, "Invalid API key")
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		handler(w, r)
	}
}

func (s *Service) find(id string) *vm {
	for _, vm := range s.alive() {
		if vm.ID == id {
			return vm
		}
	}
	return nil
}

func (s *Service) onVM(handler func(http.ResponseWriter, *http.Request, *vm)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if vm := s.find(r.PathValue("id")); vm != nil {
			handler(w, r, vm)
		} else {
			refuse(w, http.StatusNotFound, "sandbox not found")
		}
	}
}

// details is both a list's item and the answer to a creation.
type details struct {
	ID        string            `json:"sandboxID"`
	Template  string            `json:"templateID"`
	ClientID  string            `json:"clientID"`
	Version   string            `json:"envdVersion"`
	Token     string            `json:"envdAccessToken,omitempty"`
	State     string            `json:"state"`
	Labels    map[string]string `json:"metadata"`
	StartedAt time.Time         `json:"startedAt"`
	EndAt     time.Time         `json:"endAt"`
	CPUs      int               `json:"cpuCount"`
	MemoryMB  int               `json:"memoryMB"`
}

type firewall struct{ AllowOut, DenyOut []string }

func (f firewall) closed() bool {
	return len(f.AllowOut) == 0 && slices.Contains(f.DenyOut, "0.0.0.0/0")
}

func (f firewall) fault() string {
	isName := func(s string) bool {
		ip, _, _ := strings.Cut(s, "/")
		_, err := netip.ParseAddr(ip)
		return err != nil
	}
	if slices.ContainsFunc(f.DenyOut, isName) {
		return "denyOut takes only addresses"
	}
	if slices.ContainsFunc(f.AllowOut, isName) && !slices.Contains(f.DenyOut, "0.0.0.0/0") {
		return "names in allowOut need 0.0.0.0/0 in denyOut"
	}
	return ""
}

func (s *Service) longest() time.Duration { return cmp.Or(s.plan.Longest, time.Hour) }

func (s *Service) create(w http.ResponseWriter, r *http.Request) {
	var order struct {
		TemplateID        string
		Timeout           int
		Metadata, EnvVars map[string]string
		Network           firewall
		Secure            bool
	}
	err := json.NewDecoder(r.Body).Decode(&order)
	life, replay := time.Duration(cmp.Or(order.Timeout, 300))*time.Second, r.Header.Get("Idempotency-Key")
	switch {
	case s.plan.Idempotent && replay != "" && s.replays[replay] != nil:
		reply(w, http.StatusCreated, s.replays[replay].details)
	case err != nil || order.Network.fault() != "":
		refuse(w, http.StatusBadRequest, cmp.Or(order.Network.fault(), "invalid body"))
	case order.TemplateID != "base" && order.TemplateID != "custom":
		refuse(w, http.StatusNotFound, fmt.Sprintf("template '%s' not found", order.TemplateID))
	case life > s.longest():
		refuse(w, http.StatusBadRequest, fmt.Sprintf("Timeout cannot be greater than %.0f hours", s.longest().Hours()))
	case len(s.alive()) >= cmp.Or(s.plan.AtOnce, 20):
		refuse(w, http.StatusTooManyRequests, "you have reached the maximum number of concurrent E2B sandboxes")
	default:
		d := details{
			ID: "i" + strings.ToLower(rand.Text()[:20]), Template: order.TemplateID, ClientID: "c", Version: "0.6.13", State: "running",
			Labels: order.Metadata, StartedAt: s.now(), EndAt: s.now().Add(life), CPUs: 2, MemoryMB: 512,
		}
		if order.Secure || r.Pattern == Create {
			d.Token = rand.Text()
		}
		vm, err := newVM(s.dir, d, order.EnvVars)
		if err != nil {
			refuse(w, http.StatusInternalServerError, err.Error())
			return
		}
		vm.offline.Store(order.Network.closed())
		s.vms, s.replays[replay] = append(s.vms, vm), vm
		reply(w, http.StatusCreated, d)
	}
}

func (s *Service) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	// With the query's own decoding, that is three times.
	decoded, _ := url.QueryUnescape(query.Get("metadata"))
	filter, _ := url.ParseQuery(decoded)
	limit, _ := strconv.Atoi(query.Get("limit"))
	limit = min(cmp.Or(limit, 100), cmp.Or(s.plan.Page, 100))
	from, _ := strconv.Atoi(query.Get("nextToken"))
	page := []details{}
	for i, vm := range s.vms {
		wanted := i >= from && vm.life.Err() == nil
		for key := range filter {
			wanted = wanted && vm.Labels[key] == filter.Get(key)
		}
		if wanted && len(page) == limit {
			w.Header().Set("X-Next-Token", strconv.Itoa(i))
			break
		} else if wanted {
			page = append(page, vm.details)
			page[len(page)-1].Token = ""
		}
	}
	reply(w, http.StatusOK, page)
}

// setTimeout clamps to the plan, and does not say so.
func (s *Service) setTimeout(w http.ResponseWriter, r *http.Request, vm *vm) {
	var body struct{ Timeout int }
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		refuse(w, http.StatusBadRequest, "invalid body")
		return
	}
	vm.EndAt = s.now().Add(min(time.Duration(body.Timeout)*time.Second, vm.StartedAt.Add(s.longest()).Sub(s.now())))
	w.WriteHeader(http.StatusNoContent)
}

func setNetwork(w http.ResponseWriter, r *http.Request, vm *vm) {
	var f firewall
	if json.NewDecoder(r.Body).Decode(&f) != nil || f.fault() != "" {
		refuse(w, http.StatusBadRequest, cmp.Or(f.fault(), "invalid body"))
		return
	}
	vm.offline.Store(f.closed())
	w.WriteHeader(http.StatusNoContent)
}

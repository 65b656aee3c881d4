package main

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
)

// shownServer is what show --json prints. It names each field, so that nothing gets in by being added to a policy.
// A list is never null. An object is null where show has nothing to say, or cannot tell yet.
type shownServer struct {
	Name       string   `json:"name"`
	Successors []string `json:"successors"`
	Program    string   `json:"program"`
	Project    string   `json:"project"`
	Plugin     string   `json:"plugin"`
	Policy     string   `json:"policy"`
	Backend    string   `json:"backend"`
	Isolation  string   `json:"isolation"` // the backend, for people
	Lacks      []string `json:"lacks"`     // what the backend cannot do
	Image      string   `json:"image"`
	Runtime    string   `json:"runtime"`
	Browser    string   `json:"browser"` // what holds for one that it may start

	Variables shownVariables `json:"variables"`
	Files     shownFiles     `json:"files"`
	Setup     bool           `json:"setup"` // its text may hold a secret
	Network   shownNetwork   `json:"network"`
	Secrets   []shownSecret  `json:"secrets"`
	Pins      shownPins      `json:"pins"`
	Tools     []manage.Tool  `json:"tools"`
	Limits    shownLimits    `json:"limits"`
	Reached   *shownReached  `json:"reached"`
	Refused   []shownRefusal `json:"refused"`
	Cloud     *shownCloud    `json:"cloud"`

	MachinePolicy *shownMachinePolicy `json:"machine_policy"`
}

type shownMachinePolicy struct {
	File      string   `json:"file"`
	Rules     []string `json:"rules"`
	Overruled []string `json:"overruled"`
	Barred    string   `json:"barred,omitempty"`
}

type shownVariables struct {
	FromEntry  []string `json:"from_entry"`
	FromClient []string `json:"from_client"`
	Denied     []string `json:"denied"`
	Fetch      []string `json:"fetch"`
}

type shownFiles struct {
	Shares      []shownPath        `json:"shares"`
	Copies      []shownPath        `json:"copies"`
	OpenProject policy.Access      `json:"open_project"`
	Denied      []string           `json:"denied"`
	PathRules   *history.PathRules `json:"path_rules"`
	Appeared    []string           `json:"appeared"`
}

type shownPath struct {
	Path     string `json:"path"`
	ReadOnly bool   `json:"read_only"`
	To       string `json:"to,omitempty"`
}

type shownNetwork struct {
	Mode     network.Mode   `json:"mode"`
	Hosts    []network.Host `json:"hosts"`
	Denied   []network.Host `json:"denied"`
	Listen   []uint16       `json:"listen"`
	SignIn   bool           `json:"sign_in"`
	OwnPages bool           `json:"own_pages"`
}

type shownSecret struct {
	Name    string   `json:"name"`
	Outside bool     `json:"outside"`
	Host    string   `json:"host,omitempty"`
	Places  []string `json:"places,omitempty"`
}

type shownPins struct {
	Mode                policy.PinMode `json:"mode"`
	ChangedTools        int            `json:"changed_tools"`
	NewTools            int            `json:"new_tools"`
	ChangedInstructions bool           `json:"changed_instructions"`
	Error               string         `json:"error,omitempty"`
}

type shownLimits struct {
	MemoryBytes        int64           `json:"memory_bytes,omitempty"`
	CPUs               float64         `json:"cpus,omitempty"`
	Processes          int             `json:"processes,omitempty"`
	Held               *history.Limits `json:"held"`
	TTLSeconds         float64         `json:"ttl_seconds"`
	IdleSeconds        float64         `json:"idle_seconds"` // 0 is never
	CallTimeoutSeconds float64         `json:"call_timeout_seconds"`
}

type shownReached struct {
	Hosts []string `json:"hosts"`
	More  bool     `json:"more"`
}

type shownRefusal struct {
	Kind history.Kind `json:"kind"`
	What string       `json:"what"`
	Why  string       `json:"why"`
	Time time.Time    `json:"time"`
	Fix  string       `json:"fix"`
}

type shownCloud struct {
	Template string   `json:"template"`
	Without  []string `json:"without"` // what its policy grants, and it does not get there
	Lacks    []string `json:"lacks"`
	Sees     string   `json:"sees"`
}

func serverAsJSON(s *manage.Server) shownServer {
	p := s.Policy
	shown := shownServer{
		Name: s.Name, Successors: orEmpty(s.Successors), Program: p.Program, Project: p.Project, Plugin: p.Plugin.Name, Policy: s.PolicyPath,
		Backend: p.Backend, Isolation: s.Backend, Lacks: orEmpty(p.Traits().Lacks), Image: p.Image, Runtime: p.Runtime, Browser: s.Browser,
		Variables: shownVariables{
			orEmpty(slices.DeleteFunc(slices.Clone(p.Env), p.Variables.Settles)), orEmpty(p.Variables.Passed), orEmpty(p.Variables.Denied), orEmpty(p.Variables.Fetch),
		},
		Files: shownFiles{[]shownPath{}, []shownPath{}, p.ProjectAccess(), orEmpty(p.DeniedPaths), s.PathRules, orEmpty(s.Appeared)},
		Setup: p.Setup != "", Network: shownNetwork{p.Net, orEmpty(s.Hosts), orEmpty(p.DeniedHosts), orEmpty(p.Listen), p.SignIn, p.OwnPages},
		Secrets: []shownSecret{}, Pins: shownPins{Mode: cmp.Or(p.Pins, policy.PinChanged)}, Tools: orEmpty(s.Tools),
		Limits:  shownLimits{TTLSeconds: s.TTL.Seconds(), IdleSeconds: s.Idle.Seconds(), CallTimeoutSeconds: s.CallTimeout.Seconds()},
		Refused: []shownRefusal{},
	}
	for _, share := range s.Shares {
		shown.Files.Shares = append(shown.Files.Shares, shownPath{Path: share.Path, ReadOnly: share.ReadOnly})
	}
	for _, c := range p.Copies {
		shown.Files.Copies = append(shown.Files.Copies, shownPath{c.Path, true, c.To})
	}
	for _, c := range p.CopiedByName() {
		shown.Files.Copies = append(shown.Files.Copies, shownPath{Path: filepath.Join(p.Home, c.To), ReadOnly: true})
	}
	if p.OpenProject == policy.Denied {
		shown.Files.OpenProject = policy.Denied
	}
	for _, route := range s.SecretsOutside {
		shown.Secrets = append(shown.Secrets, shownSecret{route.Key, true, route.Host.String(), spell(route.Places())})
	}
	for _, key := range s.SecretsInside {
		shown.Secrets = append(shown.Secrets, shownSecret{Name: key})
	}
	if s.PinsErr != nil {
		shown.Pins.Error = hint.Text(s.PinsErr)
	} else if flag := s.ToReview; flag != nil {
		shown.Pins.ChangedTools, shown.Pins.NewTools, shown.Pins.ChangedInstructions = flag.Changed, flag.New, flag.Instructions
	}
	if l := &shown.Limits; p.Traits().Limits {
		l.MemoryBytes, l.CPUs, l.Processes, l.Held = int64(p.Limits.Memory), p.Limits.CPUs, p.Limits.Processes, s.Held
	}
	if p.Traits().Egress {
		shown.Reached = &shownReached{orEmpty(slices.Sorted(slices.Values(spell(s.Reached)))), s.ReachedMore}
	}
	for _, r := range s.Refused {
		shown.Refused = append(shown.Refused, shownRefusal{r.Kind, r.What, r.Why, r.At, r.Command(s.Name)})
	}
	if !p.Traits().Local {
		shown.Cloud = &shownCloud{cmp.Or(p.Template, backend.DefaultTemplate), orEmpty(p.LocalNeeds()), cloudLacks(), cloudSees}
	}
	if p.System.File != "" {
		shown.MachinePolicy = &shownMachinePolicy{p.System.File, orEmpty(p.System.Rules()), orEmpty(p.Overruled), s.Barred}
	}
	return shown
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

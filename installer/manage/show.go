package manage

import (
	"cmp"
	"slices"
	"strings"

	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// Server is what a server may reach, has reached and was refused. The fields after Policy are as they take effect.
type Server struct {
	Name, PolicyPath string
	Policy           *policy.Policy // as the machine policy narrows it; its Setup may hold a secret
	// Successors are the policies that entries of this name have now, if none has this one.
	Successors []string
	// Barred says why the machine policy does not let it start, or did not when it last tried.
	Barred string

	Backend        string // for people; empty until one is chosen
	Shares         []policy.Share
	Hosts          []network.Host
	SecretsOutside []secret.Route
	SecretsInside  []string
	policy.Times

	Tools       []Tool     // none until it has listed them
	ToReview    *pins.Flag // nil if nothing waits for approval
	PinsErr     error      // why that cannot be told
	Reached     []network.Host
	ReachedMore bool // than was recorded
	Refused     []history.Refusal
	Held        *history.Limits // nil until it has started on its present backend

	PathRules *history.PathRules // nil until it has started on its present backend and runtime
	Appeared  []string           // protected names that appeared in its shares, and are still there
	Browser   string             // what held, at its latest start, for one that it may start
}

// Show describes a server. If only its history cannot be read, the rest comes with the error.
func Show(dir state.Dir, name string) (*Server, error) {
	p, err := policy.Effective(dir, name)
	if err != nil {
		return nil, err
	}
	past, unread := history.Read(dir, name)
	settings, _ := dir.Settings() // doctor and every launch report a broken file
	s := &Server{
		Name: name, PolicyPath: policy.Path(dir, name), Policy: p,
		Backend: all.Describe(dir, p.Backend, p.Runtime),
		Times:   p.Times(),
		Reached: past.Reached, ReachedMore: past.More, Refused: past.Standing(p),
	}
	s.Successors = installer.New(dir).Successors(name)
	if why := installer.New(dir).Barred(name, p); why != nil {
		s.Barred = hint.Text(why)
	} else if p.System.File != "" && strings.Contains(past.Failure, p.System.File) { // only a launch has all its variables and files
		s.Barred = "when it last tried, " + past.Failure
	}
	if past.Limits != nil && past.Limits.Backend == p.Backend {
		s.Held = past.Limits
	}
	if held := past.PathRules; held != nil && held.Backend == p.Backend && held.Runtime == cmp.Or(p.Runtime, settings.Runtime) {
		s.PathRules = held
	}
	s.Browser = past.Browser
	s.Appeared = slices.DeleteFunc(past.Appeared, func(path string) bool { return !peek.Identify(path).Exists() })
	if p.Traits().Shares {
		s.Shares = slices.Concat(p.PluginShares(), p.Shares)
		for _, path := range p.VariablePaths {
			s.Shares = append(s.Shares, policy.Share{Path: path})
		}
	}
	if p.Net != network.None {
		s.Hosts = slices.Concat(p.Hosts, p.PublicHosts)
	}
	env := map[string]string{}
	for _, key := range p.Env {
		env[key] = "" // a policy holds no values
	}
	places := p.SecretPlaces(nil, p.Variables.Apply(env, func(string) (string, bool) { return "", true }))
	s.SecretsOutside = slices.DeleteFunc(slices.Clone(p.Secrets), func(r secret.Route) bool { return !slices.Contains(places.Outside, r.Key) })
	s.SecretsInside = places.Inside
	s.Tools, _ = toolsOf(dir, name, p) // PinsErr is the same error
	if review, err := pins.Pending(dir, name); err != nil {
		s.PinsErr = err
	} else if !review.Empty() {
		s.ToReview = new(review.Flag())
	}
	return s, unread
}

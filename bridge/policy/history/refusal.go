// Package history keeps what each server has reached and what it was refused, and turns a refusal into the grant that
// would lift it. A server chooses much of what is in here, so nothing in here grants anything until the user says so.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

// Kind is what a server was refused.
type Kind string

// The kinds of refusal.
const (
	Host Kind = "host"
	Path Kind = "path"
	Page Kind = "page" // in the user's browser
	// OwnPage is one that the server serves itself.
	OwnPage Kind = "own-page"
	// Listen is a port that the server wants for itself.
	Listen Kind = "listen"
	// Variable is one that the client has, and the server names in a complaint.
	Variable Kind = "variable"
	// Program is one that the user has, or a library, and that a server in an image names in a complaint.
	Program Kind = "program"
)

// Refusal is one refusal.
type Refusal struct {
	Kind Kind   `json:"kind"`
	What string `json:"what"` // the host or the path, as it was tried
	Why  string `json:"why"`
	// Grant is the host or the path to allow. It is empty if `allow` would not help, or should not be suggested.
	Grant string `json:"grant,omitempty"`
	// Resolved is where the user was told that Grant leads, if they were.
	Resolved string `json:"-"`
	// ByName says that the public network does not take in this host.
	ByName bool `json:"by_name,omitempty"`
	// Project says that Grant is the open project, which --project makes writable.
	Project bool `json:"project,omitempty"`
	// WithProject says that the open project is to be made writable along with Grant, which is Risky.
	WithProject bool `json:"with_project,omitempty"`
	// WithHost is a local address to allow along with Grant, a Risky file that names it.
	WithHost string `json:"with_host,omitempty"`
	// WithPath is a folder of the same program to allow along with Grant, which is Risky.
	WithPath string `json:"with_path,omitempty"`
	// ReadOnly says that it is enough to read Grant, a path that is Risky.
	ReadOnly bool `json:"read_only,omitempty"`
	// Image is the policy's, for a Program. Another may have it.
	Image string `json:"image,omitempty"`
	// Risky grants are for the user to type, and never one click away.
	Risky bool      `json:"risky,omitempty"`
	At    time.Time `json:"at"`
	// System is the digest of the machine policy, if that is the cause. No grant lifts such a refusal.
	System string `json:"system,omitempty"`
}

// Under returns b as a refusal by the machine policy, if that denies its path or its host.
func (b Refusal) Under(ceiling system.Policy) Refusal {
	var why error
	if h, err := network.Parse(b.What); err == nil && (b.Kind == Host || b.Kind == Page) {
		why = ceiling.RefuseHost(h)
	} else if b.Kind == Path {
		why = ceiling.RefusePath(b.What)
	}
	if why == nil {
		return b
	}
	return Refusal{Kind: b.Kind, What: b.What, Why: why.Error(), At: b.At, System: ceiling.Digest}
}

// ID is the same for refusals that one grant lifts.
func (b Refusal) ID() string { return string(b.Kind) + " " + cmp.Or(b.Grant, b.What) }

// Subject names what was refused, on one line.
func (b Refusal) Subject() string {
	if b.Kind == Page || b.Kind == OwnPage {
		return "a page on " + plain.Line(b.What)
	}
	if b.Kind == Variable {
		return "the variable " + plain.Line(b.What)
	}
	if b.Kind == Program {
		return "this machine's " + plain.Line(b.What)
	}
	return plain.Line(b.What)
}

func (b Refusal) String() string { return b.Subject() + ": " + plain.Line(b.Why) }

// Command returns what the user would type to lift the refusal for the server called name, or "".
func (b Refusal) Command(name string) string {
	if b.Kind == OwnPage && b.Grant != "" {
		return "mcp-sandbox allow " + plain.Word(name) + " --own-pages"
	}
	if b.Kind == Program && b.Grant != "" {
		return "mcp-sandbox sandbox-all --backend " + backend.Native + " " + plain.Word(name)
	}
	flags := map[Kind]string{Host: "--host", Listen: "--listen", Path: "--path", Page: "--sign-in --host", Variable: "--env"}[b.Kind]
	if b.Grant == "" || flags == "" {
		return ""
	}
	if b.Project {
		return "mcp-sandbox allow " + plain.Word(name) + " --project"
	}
	if b.ReadOnly {
		b.Grant += ":ro"
	}
	if b.WithHost != "" {
		flags = "--host " + plain.Word(b.WithHost) + " " + flags
	}
	if b.WithPath != "" {
		flags = "--path " + plain.Word(b.WithPath) + " " + flags
	}
	if b.WithProject {
		flags = "--project " + flags
	}
	return fmt.Sprintf("mcp-sandbox allow %s %s %s", plain.Word(name), flags, plain.Word(b.Grant))
}

// OneClick reports whether Allow takes b.
func (b Refusal) OneClick() bool { return b.Grant != "" && !b.Risky }

// stands reports whether the user has yet to decide on b, by allowing or by denying.
func (b Refusal) stands(p *policy.Policy) bool {
	if b.System != "" {
		return b.System == p.System.Digest
	}
	if b.Kind == Variable {
		return !p.Variables.Settles(b.What)
	}
	if b.Kind == Program {
		return p.Traits().Images && p.Image == b.Image
	}
	if b.Kind == OwnPage {
		return !p.OwnPages && !p.DeniedOwnPages
	}
	if b.Kind == Listen {
		return !slices.ContainsFunc(slices.Concat(p.Listen, p.DeniedListen), func(port uint16) bool { return fmt.Sprint(port) == b.Grant })
	}
	if b.Project && p.ProjectAccess() != policy.Read {
		return false
	}
	// Whoever took the offer to read has yet to decide on writing.
	if b.Kind == Path && b.Risky && !b.ReadOnly && slices.ContainsFunc(p.Shares, func(s policy.Share) bool { return s.ReadOnly && s.Path == b.Grant }) {
		return true
	}
	// A share that an entry names leaves the code in it read-only.
	if b.Kind == Path && files.Within(b.Grant, p.Code) && !p.DeniesPath(b.Grant) {
		return !slices.ContainsFunc(p.Shares, func(s policy.Share) bool { return !s.Inferred && files.Within(b.Grant, s.Path) })
	}
	if b.Kind == Path {
		return !strings.HasPrefix(b.What, "~") && !p.Settles(cmp.Or(b.Grant, b.What))
	}
	h, err := network.Parse(cmp.Or(b.Grant, b.What))
	switch {
	case err != nil:
		return true
	case p.Denies(h):
		return false
	case b.Grant == "", p.Net == network.None:
		return true
	case b.Kind == Page:
		return !p.SignIn || !p.Names(network.Host{Name: h.Name, Port: cmp.Or(h.Port, 443)})
	case b.ByName:
		return !slices.ContainsFunc(p.Hosts, func(g network.Host) bool { return g.Name == h.Name && g.Port == h.Port })
	}
	// A refused lookup has no port, so a grant on any port answers it.
	answers := func(g network.Host) bool { return g.Covers(h) || h.Port == 0 && g.Names(h.Name) }
	return p.Net != network.Public && !slices.ContainsFunc(slices.Concat(p.Hosts, p.PublicHosts), answers)
}

// Allow lifts a refusal on the user's click, as its Command would.
func Allow(ctx context.Context, dir state.Dir, rules *files.Rules, name string, b Refusal) error {
	change := policy.Change{Hosts: []string{b.Grant}, SignIn: b.Kind == Page}
	var err error
	switch {
	case !b.OneClick(), b.Kind != Path && strings.Contains(b.Grant, "*"):
		err = errors.New("it cannot be allowed with a click")
	case b.Project:
		change = policy.Change{Project: policy.Write}
	case b.Kind == Path:
		// The path may have come to lead elsewhere since it was judged.
		change, err = policy.Change{Paths: []string{b.Grant}}, rules.Caution(b.Grant)
	}
	if err != nil {
		return hint.With(fmt.Errorf("%s: %w", b.Subject(), err), "mcp-sandbox show %s", name)
	}
	_, err = policy.Edit(ctx, dir, name, func(p *policy.Policy) error {
		err := policy.Allow(rules, p, change)
		if b.Resolved != "" && slices.ContainsFunc(p.Shares, func(s policy.Share) bool { return s.Path == b.Grant && s.Resolved != b.Resolved }) {
			return fmt.Errorf("%s no longer leads to %s", b.Grant, b.Resolved)
		}
		return err
	})
	return err
}

// Package policy decides what a server gets: it infers grants from an entry, stores them by name, admits a launch,
// and turns its grants into mounts. It starts nothing.
package policy

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/docker/go-units"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/policy/variables"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/internal/duration"
)

// Defaults for what a policy leaves out.
const (
	DefaultIdle        = 30 * time.Minute
	DefaultCallTimeout = 30 * time.Second
	// networkCallTimeout gives a server time to wait for its vendor.
	networkCallTimeout = 5 * time.Minute
)

// Policy is all that one server may have.
type Policy struct {
	Format  int    `toml:"format"`
	Program string `toml:"program" comment:"The only code that runs under this policy."`
	Code    string `toml:"code,omitempty" comment:"The package around its script, which it may read. This is a note, and grants nothing."`
	Project string `toml:"project,omitempty" comment:"The only project that it runs for."`
	Config  string `toml:"config,omitempty" comment:"The file that its entry came from, which it can never change."`
	Home    string `toml:"home,omitempty" comment:"Your home folder when this was written. If that moves, what is denied in it is denied in the new one too."`

	Backend string `toml:"backend,omitempty" comment:"One that mcp-sandbox run --help lists."`
	Image   string `toml:"image,omitempty"`
	Runtime string `toml:"runtime,omitempty"`

	Template string `toml:"template,omitempty" comment:"Its E2B template."`
	Setup    string `toml:"setup,omitempty" comment:"Runs before it in each sandbox, with an open network and none of its variables."`

	Env []string `toml:"env,omitempty" comment:"Variables that its entry may pass in."`

	Net         network.Mode   `toml:"net" comment:"none, allowlist (the hosts below) or public (those and any public address)."`
	Hosts       []network.Host `toml:"hosts,omitempty" comment:"With a port, a host may be on this machine or its network."`
	PublicHosts []network.Host `toml:"public_hosts,omitempty" comment:"Reached only at public addresses."`
	DeniedHosts []network.Host `toml:"denied_hosts,omitempty"`

	VariableHosts bool   `toml:"variable_hosts,omitempty" comment:"It also gets the hosts that the client fills in at each launch."`
	Inferred      string `toml:"inferred,omitempty" comment:"Tells sandbox-all whether you have changed the network. If not, it may narrow it."`

	Listen []uint16 `toml:"listen,omitempty" comment:"Its ports that programs on this machine may connect to, at localhost."`
	SignIn bool     `toml:"sign_in,omitempty" comment:"It may open https pages of the hosts named above in your browser, and get their callback."`

	DeniedListen []uint16 `toml:"denied_ports,omitempty" comment:"Its ports that stay closed, whatever its entry comes to say."`
	DeniedSignIn bool     `toml:"denied_browser,omitempty" comment:"It opens no pages, whatever its entry comes to say."`

	OwnPages       bool `toml:"own_pages,omitempty" comment:"It may show pages that it serves itself in your browser, at localhost."`
	DeniedOwnPages bool `toml:"denied_own_pages,omitempty" comment:"You have said no to that, so it is not offered again."`

	Dir           string   `toml:"dir,omitempty" comment:"The working directory that its entry names."`
	VariablePaths []string `toml:"variable_paths,omitempty" comment:"Paths that the client fills in, judged anew at each launch."`
	DeniedPaths   []string `toml:"denied_paths,omitempty"`
	DataVariables []string `toml:"data_variables,omitempty" comment:"Variables that name a file which it replaces, so it gets that file's folder."`
	Logs          *bool    `toml:"logs,omitempty" comment:"It may write logs beside its code. sandbox-all leaves a false as it is."`
	OwnBrowser    *bool    `toml:"own_browser,omitempty" comment:"If its packages can drive a browser, it may start this machine's in its sandbox. sandbox-all leaves a false as it is."`
	Git           bool     `toml:"git,omitempty" comment:"It may write .git in its folders. A hook that it plants there runs as you, outside the sandbox."`

	OpenProject     Access `toml:"open_project,omitempty" comment:"read, write or denied: the folder that its client starts it in, without the secret files there."`
	ProjectInferred bool   `toml:"open_project_inferred,omitempty" comment:"You did not choose that, so sandbox-all may take it away."`
	GitSupport      Access `toml:"git_support,omitempty" comment:"read or denied: your name and address for git, and the history of a linked worktree or submodule."`

	TTL         duration.Value `toml:"ttl,omitempty" comment:"Each sandbox ends after this long."`
	Idle        duration.Value `toml:"idle,omitempty" comment:"A sandbox ends after this long without a request."`
	StayAwake   bool           `toml:"stay_awake,omitempty" comment:"It is started with its client, and is not ended for idleness."`
	CallTimeout duration.Value `toml:"call_timeout,omitempty" comment:"A tool call fails after this long in silence."`

	Pins          PinMode  `toml:"pins,omitempty" comment:"What is withheld until you approve it: changed (tools that have), strict (new ones too) or warn (nothing)."`
	ExpectedTools []string `toml:"expected_tools,omitempty" comment:"Tools that only some clients are offered. They are pinned when they appear, and are not new."`
	DeniedTools   []string `toml:"denied_tools,omitempty" comment:"Tools that its clients are not shown, and cannot call."`

	Limits Limits  `toml:"limits"`
	Shares []Share `toml:"share,omitempty"`
	Carry  []Carry `toml:"carry,omitempty"`
	Known  Known   `toml:"known,omitempty" comment:"From the catalog. sandbox-all rewrites it."`
	Copies []Copy  `toml:"copy,omitempty" comment:"What its entry may copy in with --fs."`

	Variables variables.Grants `toml:"variables,omitempty"`
	Plugin    plugin.Plugin    `toml:"plugin,omitempty" comment:"The plugin or extension that it comes with."`

	Secrets []secret.Route `toml:"secret,omitempty" comment:"It gets a placeholder. The real value is put into its requests to this host, at these places."`
	Masked  []secret.Mark  `toml:"masked,omitempty" comment:"What its entry has here is a secret, and is kept out of logs and messages."`

	// Only Under sets these, and a policy that has them is never stored.
	System    system.Policy `toml:"-"`
	Overruled []string      `toml:"-"` // what the machine policy takes from this one, each with the reason
}

// Confinement returns the project or the plugin to which a stranger's entry is held. It is "" for the user's own.
func (p *Policy) Confinement() string { return cmp.Or(p.Project, p.Plugin.Root) }

// stranger names the kind of entry that has a Confinement.
func (p *Policy) stranger() string {
	if p.Plugin.Root != "" {
		return "a plugin's server"
	}
	return "a project's entry"
}

// confined returns an empty policy that is held to the same place as p.
func (p *Policy) confined() *Policy { return &Policy{Project: p.Project, Plugin: p.Plugin} }

// refuseOutside says why a stranger's entry does not get a resolved path, or returns nil.
func (p *Policy) refuseOutside(path string) error {
	switch {
	case p.Plugin.Root != "" && !p.Plugin.Holds(path):
		return plugin.ErrOutside
	case p.Project != "" && !files.Within(path, files.Resolve(p.Project)):
		return errors.New("a project's entry gets only paths in that project")
	}
	return nil
}

// Share is a file or folder of the user's that a server sees at the same path.
type Share struct {
	Path     string `toml:"path"`
	Resolved string `toml:"resolved,omitempty" comment:"The launch is refused if the path leads anywhere else."`
	ReadOnly bool   `toml:"read_only,omitempty"`
	// Inferred shares came from an entry and not from the user, so the rules are applied to them at each launch.
	Inferred bool `toml:"inferred,omitempty"`
}

// Limits bound a server's use of the machine.
type Limits struct {
	Memory    Size    `toml:"memory"`
	CPUs      float64 `toml:"cpus"`
	Processes int     `toml:"processes" comment:"Threads count too."`
}

func (l Limits) withDefaults() Limits {
	return Limits{cmp.Or(l.Memory, 2<<30), cmp.Or(l.CPUs, 1.5), cmp.Or(l.Processes, 256)}
}

// withoutFirstDefaults takes out the defaults that the first release wrote into every policy, all three limits at once.
func (l Limits) withoutFirstDefaults() Limits {
	if l.Memory == 0 || l.CPUs == 0 || l.Processes == 0 {
		return l
	}
	if l.Memory == 1<<30 {
		l.Memory = 0
	}
	if l.Processes == 64 {
		l.Processes = 0
	}
	return l
}

// Size is a number of bytes, written as 512MiB or 2GiB.
type Size int64

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) {
	return []byte(units.CustomSize("%.10g%s", float64(s), 1024, []string{"B", "KiB", "MiB", "GiB", "TiB"})), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := units.RAMInBytes(string(text))
	*s = Size(n)
	return err
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// PinMode says which of a server's tools are withheld until the user approves them.
type PinMode string

// The modes. The zero value means PinChanged.
const (
	PinWarn    PinMode = "warn"    // none
	PinChanged PinMode = "changed" // those that have changed
	PinStrict  PinMode = "strict"  // new ones too
)

package manage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/bare"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Kind is what needs attention.
type Kind string

// The kinds, in the order in which a Verdict lists them.
const (
	Unsandboxed  Kind = "unsandboxed"
	Suspect      Kind = "suspect"
	Unreadable   Kind = "unreadable"  // a config, our record of them, or the machine policy
	Process      Kind = "process"     // a configured server that is running outside a sandbox
	OutOfStep    Kind = "out-of-step" // a client's allow-list, which may keep a server from starting
	Failing      Kind = "failing"
	ChangedTools Kind = "changed-tools"
	Refused      Kind = "refused"
)

// Exposes reports whether it makes a machine unprotected.
func (k Kind) Exposes() bool {
	return k == Unsandboxed || k == Suspect || k == Unreadable || k == Process
}

// Attention is one thing that needs the user. Its text is free of secrets, but may be somebody else's.
type Attention struct {
	Kind Kind `json:"kind"`
	// Name is the entry's, or says what is unreadable or out of step. For the last three kinds it is the policy's.
	Name   string `json:"name"`
	Client string `json:"client"` // an id, or "" if it is not of one client
	Detail string `json:"detail"`
	installer.Fix

	// What to act on. Each is set only for its kinds.
	Entry   *guard.Entry           `json:"-"` // Unsandboxed, Suspect, Process, and Failing if a server is; see its Selection
	Running []bare.Process         `json:"-"` // Process; see EndBare
	Changes *pins.Flag             `json:"-"` // ChangedTools; see Review
	Refusal *history.ServerRefusal `json:"-"` // Refused; see AllowRefused
}

// Verdict says whether the user is protected. Its JSON is that of `status --json`.
type Verdict struct {
	Protected bool        `json:"protected"`
	Paused    bool        `json:"paused"`
	Attention []Attention `json:"attention"`
	// Caveats counts the sandboxed entries on each experimental backend.
	Caveats map[installer.Caveat]int `json:"caveats,omitempty"`

	// Bare has the servers that are running outside a sandbox, the exempt ones too.
	Bare []bare.Process `json:"-"`
	// The entries that need no attention. The last two are outside any sandbox, and do not count against Protected.
	Sandboxed, Exempt, Remote int `json:"-"`
}

// Status returns the verdict. It writes nothing, starts nothing and asks no engine. Whatever it cannot read is in the verdict.
func Status(dir state.Dir) Verdict { return new(Poller).Status(dir, guard.Look(dir)) }

// Poller is Status for a caller that asks often, and does not read again the pins that are as they were. The zero value
// is ready to use, by one goroutine at a time.
type Poller struct{ board pins.Board }

// Status returns the verdict, given what a guard or guard.Look says of the configs.
func (p *Poller) Status(dir state.Dir, configs guard.Report) Verdict {
	v := Verdict{Paused: running.Paused(dir), Sandboxed: configs.Sandboxed, Exempt: configs.Exempt}
	clientOf := map[string]string{} // by policy
	for _, e := range configs.Entries {
		if e.Status == installer.Remote {
			v.Remote++
		}
		if e.Caveat != "" {
			if v.Caveats == nil {
				v.Caveats = map[installer.Caveat]int{}
			}
			v.Caveats[e.Caveat]++
		}
		if client, known := clientOf[e.Policy]; !known && e.Policy != "" {
			clientOf[e.Policy] = e.Client
		} else if client != e.Client && e.Policy != "" {
			clientOf[e.Policy] = ""
		}
	}
	ofServers := slices.Concat(failing(dir, configs), changedTools(p.board.Flags(dir)), refused(history.AllStanding(dir), time.Now()))
	for i, a := range ofServers {
		ofServers[i].Client = clientOf[a.Name]
	}
	var err error
	v.Bare, err = findBare(dir, configs)
	v.Attention = append([]Attention{}, slices.Concat(flagged(configs), unreadable(dir, configs), runningBare(configs, v.Bare, err), outOfStep(configs), ofServers)...)
	v.Protected = !slices.ContainsFunc(v.Attention, func(a Attention) bool { return a.Kind.Exposes() })
	return v
}

// flagged includes disabled entries, which are one click from running.
func flagged(configs guard.Report) (all []Attention) {
	for _, e := range configs.Flagged {
		a := Attention{Kind: Unsandboxed, Name: e.Name, Client: e.Client, Detail: e.Reason, Fix: e.Fix, Entry: &e}
		switch {
		case e.Status == installer.Suspect:
			a.Kind = Suspect
		case e.Reason != "":
		case e.Disabled:
			a.Detail = "it is disabled, and would run with all of your rights"
		default:
			a.Detail = "it runs with all of your rights"
		}
		all = append(all, a)
	}
	slices.SortStableFunc(all, func(a, b Attention) int { return cmp.Compare(b.Kind, a.Kind) })
	return all
}

func unreadable(dir state.Dir, configs guard.Report) (all []Attention) {
	if _, err := system.Load(dir.Home); err != nil {
		all = append(all, Attention{
			Kind: Unreadable, Name: "machine policy", Detail: "no sandbox can start: " + hint.Text(err),
			Fix: installer.Fix{Does: "Once it is corrected, check", Command: "mcp-sandbox doctor"},
		})
	}
	for _, u := range configs.Unreadable {
		all = append(all, Attention{Kind: Unreadable, Name: u.Path, Client: u.Client, Detail: u.Reason, Fix: installer.Recheck(u.Client)})
	}
	return all
}

func outOfStep(configs guard.Report) (all []Attention) {
	for _, s := range configs.Stale {
		all = append(all, Attention{Kind: OutOfStep, Name: "allow-list", Client: s.Client, Detail: s.Detail, Fix: installer.Fix{Does: s.Does, Command: s.Command}})
	}
	return all
}

func barred(dir state.Dir, e guard.Entry, ceiling system.Policy) error {
	if ceiling.File == "" {
		return nil
	}
	p, _ := policy.Load(dir, e.Policy) // a first launch may have yet to make it
	return e.Barred(cmp.Or(p, new(policy.Policy)).Under(ceiling))
}

// failing lists the servers that a client would start, and that the machine policy bars or that failed when one last did.
func failing(dir state.Dir, configs guard.Report) (all []Attention) {
	if _, err := dir.Settings(); err != nil {
		return []Attention{{Kind: Failing, Name: dir.SettingsPath(), Detail: "no sandbox can start: " + hint.Text(err), Fix: installer.Recheck("")}}
	}
	ceiling, _ := system.Load(dir.Home) // unreadable reports the error
	seen := map[string]bool{}
	for _, e := range configs.Entries {
		if e.Status != installer.Sandboxed || e.Disabled || seen[e.Policy] {
			continue
		}
		seen[e.Policy] = true
		if err := barred(dir, e, ceiling); err != nil {
			all = append(all, Attention{
				Kind: Failing, Name: e.Policy, Detail: err.Error(), Entry: &e,
				Fix: installer.Fix{Does: "See the rules", Command: "mcp-sandbox doctor"},
			})
		} else if past, _ := history.Read(dir, e.Policy); past.Failure != "" { // show reports the error
			all = append(all, Attention{
				Kind: Failing, Name: e.Policy, Detail: past.Failure, Entry: &e,
				Fix: installer.Fix{Does: "See why", Command: "mcp-sandbox logs " + e.Policy},
			})
		}
	}
	return all
}

func changedTools(flags []pins.Flag) (all []Attention) {
	for _, flag := range flags {
		all = append(all, Attention{
			Kind: ChangedTools, Name: flag.Name, Detail: flag.String(), Changes: &flag,
			Fix: installer.Fix{Does: "Review", Command: "mcp-sandbox approve " + flag.Name},
		})
	}
	return all
}

const (
	// refusalsEach keeps a server that tries many hosts from crowding out the others. `show` has the rest.
	refusalsEach = 3
	refusalLife  = 24 * time.Hour
)

// refused lists the recent refusals that a command would lift.
func refused(standing []history.ServerRefusal, now time.Time) (all []Attention) {
	listed := map[string]int{}
	for _, r := range standing {
		command := r.Command(r.Server)
		if command == "" || now.Sub(r.At) > refusalLife || listed[r.Server] == refusalsEach {
			continue
		}
		listed[r.Server]++
		all = append(all, Attention{
			Kind: Refused, Name: r.Server, Detail: r.String(), Refusal: &r,
			Fix: installer.Fix{Does: "If it should have that", Command: command},
		})
	}
	return all
}

// Of returns what needs attention of these kinds.
func (v Verdict) Of(kinds ...Kind) []Attention {
	return slices.DeleteFunc(slices.Clone(v.Attention), func(a Attention) bool { return !slices.Contains(kinds, a.Kind) })
}

// Icon pictures the verdict. A refusal leaves it alone: that is a sandbox at work, and any server can cause one.
func (v Verdict) Icon() icons.Icon {
	switch {
	case v.Paused && len(v.Of(Process)) == 0:
		return icons.Paused
	case !v.Protected || len(v.Of(OutOfStep, Failing, ChangedTools)) > 0:
		return icons.Attention
	}
	return icons.Protected
}

// Summary is the verdict in one line, which holds nobody else's text.
func (v Verdict) Summary() string {
	text := v.summary()
	for _, caveat := range slices.Sorted(maps.Keys(v.Caveats)) {
		text += ", " + caveat.After(fmt.Sprint(v.Caveats[caveat]))
	}
	return text
}

func (v Verdict) summary() string {
	var parts []string
	add := func(n int, one, many string) {
		if n == 1 {
			parts = append(parts, "1 "+one)
		} else if n > 1 {
			parts = append(parts, fmt.Sprintf("%d %s", n, many))
		}
	}
	add(len(v.Of(Unsandboxed, Suspect)), "server is not sandboxed", "servers are not sandboxed")
	add(len(v.Of(Unreadable)), "config cannot be read", "configs cannot be read")
	add(len(v.Of(Process)), "server is running unsandboxed", "servers are running unsandboxed")
	switch {
	case v.Paused && !v.Protected: // the kill switch does not reach those
		return "Paused, but " + strings.Join(parts, ", and ")
	case v.Paused:
		return "Paused: no sandbox can start"
	case !v.Protected:
		return "Not protected: " + strings.Join(parts, ", and ")
	}
	add(len(v.Of(OutOfStep)), "allow-list is out of step", "allow-lists are out of step")
	add(len(v.Of(Failing)), "server is failing", "servers are failing")
	add(len(v.Of(ChangedTools)), "server has changes to review", "servers have changes to review")
	switch {
	case len(parts) > 0:
		return "Protected, but " + strings.Join(parts, ", and ")
	case v.Sandboxed == 0 && v.Exempt == 0:
		return "No local servers found"
	case v.Sandboxed == 0:
		return fmt.Sprintf("None sandboxed, %d exempt", v.Exempt)
	}
	add(v.Sandboxed, "server sandboxed", "servers sandboxed")
	add(v.Exempt, "exempt", "exempt")
	return "Protected: " + strings.Join(parts, ", ")
}

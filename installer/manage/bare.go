package manage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/installer"
	"mcp-sandbox/installer/bare"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/internal/state"
)

// FindBare returns the configured servers that are running outside a sandbox, the exempt ones too.
func FindBare(dir state.Dir) ([]bare.Process, error) { return findBare(dir, guard.Look(dir)) }

func findBare(dir state.Dir, configs guard.Report) ([]bare.Process, error) {
	servers := make([]bare.Server, len(configs.Entries))
	for i, e := range configs.Entries {
		servers[i] = bare.Server{Name: e.Name, Client: e.Client, Project: e.Project, Exempt: e.Status == installer.Exempt, Launches: e.Launches()}
	}
	return bare.Find(dir.Home, servers)
}

// EndBare ends the configured servers that are running outside a sandbox, or those of them that have one of the names.
// The error names each that may still be there, and with no names, each config whose servers could not be looked for.
func EndBare(ctx context.Context, dir state.Dir, exemptToo bool, names ...string) ([]bare.Process, error) {
	configs := guard.Look(dir)
	found, unsure := findBare(dir, configs)
	for _, name := range names {
		if !slices.ContainsFunc(configs.Entries, func(e guard.Entry) bool { return e.Name == name }) {
			unsure = errors.Join(unsure, fmt.Errorf("no server is called %q", name))
		}
	}
	if len(names) == 0 {
		for _, u := range configs.Unreadable {
			unsure = errors.Join(unsure, fmt.Errorf("the servers of a config were not looked for: %s", u.Reason))
		}
	}
	ended, err := bare.End(ctx, slices.DeleteFunc(found, func(p bare.Process) bool {
		return p.Exempt && !exemptToo || len(names) > 0 && !slices.Contains(names, p.Name)
	}))
	return ended, errors.Join(err, unsure)
}

// runningBare has one item for each entry and client, as a client may run a copy in each of its windows.
func runningBare(configs guard.Report, found []bare.Process, err error) (all []Attention) {
	if err != nil {
		return []Attention{{Kind: Unreadable, Name: "processes", Detail: err.Error(), Fix: installer.Recheck("")}}
	}
	for _, p := range found {
		i := slices.IndexFunc(all, func(a Attention) bool { return a.Running[0].Server == p.Server && a.Client == p.Client })
		if i >= 0 {
			all[i].Running = append(all[i].Running, p)
		} else if !p.Exempt {
			all = append(all, Attention{Kind: Process, Name: p.Name, Client: p.Client, Entry: &configs.Entries[p.Server], Running: []bare.Process{p}})
		}
	}
	for i := range all {
		a := &all[i]
		var pids []string
		for _, p := range a.Running {
			pids = append(pids, fmt.Sprint(p.PID))
		}
		remedy := "restart " + guard.ClientName(a.Client)
		if a.Entry.Status.Flagged() {
			remedy = "sandbox it, then " + remedy
		}
		a.Detail = fmt.Sprintf("it is running outside a sandbox (process %s); %s", strings.Join(pids, ", "), remedy)
		a.Fix = installer.Fix{Does: "Or end it now", Command: "mcp-sandbox kill --unsandboxed" + installer.Typed(a.Name)}
	}
	return all
}

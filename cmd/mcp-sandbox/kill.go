package main

import (
	"errors"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer/bare"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newKill() *cobra.Command {
	var all, unsandboxed bool
	cmd := &cobra.Command{
		Use:   "kill NAME... | --all",
		Short: "End sandboxes now",
		Long: "End sandboxes now, by name or by id. Their clients get fresh ones at their next request.\n" +
			"With --all this is the kill switch: every sandbox ends, and none starts until `mcp-sandbox resume`.\n" +
			"With --all --unsandboxed, configured servers that are running outside a sandbox end too, exempt or not.\n" +
			"With --unsandboxed alone, only those end that `mcp-sandbox status` reports, or those of them that you name.",
		Example:           "  mcp-sandbox kill github\n  mcp-sandbox kill --all\n  mcp-sandbox kill --all --unsandboxed",
		ValidArgsFunction: completeSandboxes,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, names []string) (err error) {
			if all == (len(names) > 0) && (all || !unsandboxed) {
				return manage.Invalid(errors.New("give either the names of sandboxes or --all"))
			}
			out := stdout(cmd)
			var ended []running.Sandbox
			if all {
				ended, err = running.KillAll(cmd.Context(), dir)
			} else if !unsandboxed {
				var meant []string
				for _, name := range names {
					meant = append(meant, policyNames(dir, name)...)
				}
				ended, err = running.Kill(cmd.Context(), dir, meant...)
			}
			for _, s := range ended {
				out.Line("Ended %s.", s)
			}
			var outside []bare.Process
			var failed error
			if unsandboxed {
				outside, failed = manage.EndBare(cmd.Context(), dir, all, names...)
				for _, p := range outside {
					out.Line("Ended %s, an unsandboxed server of %s.", p, guard.ClientName(p.Client))
				}
			} else if all {
				outside, _ = manage.FindBare(dir) // status reports that, and the kill switch has worked
				printRunningOn(out, outside, "mcp-sandbox kill --all --unsandboxed")
			}
			if err = errors.Join(err, failed); len(ended)+len(outside) == 0 && err == nil && unsandboxed && !all {
				out.Line("No such server was running unsandboxed.")
			} else if len(ended)+len(outside) == 0 && err == nil {
				out.Line("Nothing was running.")
			}
			if all && running.Paused(dir) {
				out.Line(killSwitchIsOn)
				if unsandboxed {
					out.Line("It does not keep a client from starting an unsandboxed server again.")
				}
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "end every sandbox, and let none start until resume")
	cmd.Flags().BoolVar(&unsandboxed, "unsandboxed", false, "end configured servers that are running outside a sandbox")
	return cmd
}

// printRunningOn names servers that a command has left running outside a sandbox, and the command that ends them.
func printRunningOn(out screen.Screen, processes []bare.Process, fix string) {
	if len(processes) == 0 {
		return
	}
	out.Gap()
	out.In(screen.Bad).Line("Still running unsandboxed:")
	for _, p := range processes {
		out.Indent(2).Line("%s: restart %s", p, guard.ClientName(p.Client))
	}
	out.Line("To end them now: %s", fix)
}

const killSwitchIsOn = "The kill switch is on: nothing starts until `mcp-sandbox resume`."

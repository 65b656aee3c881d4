package main

import (
	"cmp"
	"slices"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"mcp-sandbox/installer"
)

func newUpdate() *cobra.Command {
	var sel installer.Selection
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Move servers to their newest versions",
		Long: "Install the newest version that each server's entry allows, and start it once in its sandbox.\n" +
			"One that does not start stays on its old version. Stores that no server uses are then removed.",
		Example: "  mcp-sandbox update\n  mcp-sandbox update github",
		RunE: action(func(cmd *cobra.Command, names []string) error {
			in, home, err := installerFor(sel)
			if err != nil {
				return err
			}
			sel.Names = names
			updates, cleaned, err := in.Update(cmd.Context(), sel, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			p := configPrinter{cmd.OutOrStdout(), cmd.ErrOrStderr(), home}
			p.updates(updates)
			if cleaned.Stores > 0 {
				p.line("Removed unused stores: %d (%s).", cleaned.Stores, units.HumanSize(float64(cleaned.Bytes)))
			}
			return exitUnless(!slices.ContainsFunc(updates, func(u *installer.Update) bool { return u.Result == installer.KeptOld }))
		}),
	}
	bindSelection(cmd, &sel)
	return cmd
}

func (p configPrinter) updates(updates []*installer.Update) {
	if len(updates) == 0 {
		p.line("No sandboxed entry was found, so there is nothing to update.")
		return
	}
	rows := [][]string{{"SERVER", "PINNED", "NEWEST", "RESULT"}}
	for _, u := range updates {
		rows = append(rows, []string{u.Name, cmp.Or(u.From, "-"), cmp.Or(u.To, "-"), string(u.Result)})
	}
	p.table(rows)
	for _, u := range updates {
		if u.Reason != "" {
			p.line("%s: %s", u.Name, u.Reason)
		}
	}
	if slices.ContainsFunc(updates, func(u *installer.Update) bool { return u.Result == installer.Advanced }) {
		p.line("A sandbox that is running keeps its version until it is replaced: mcp-sandbox kill NAME")
	}
}

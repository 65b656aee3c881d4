package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/installer"
)

func newUndo() *cobra.Command {
	var (
		sel    installer.Selection
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:     "undo [NAME...]",
		Short:   "Take servers out of their sandboxes",
		Long:    "Give each sandboxed entry its own command back. Other edits to the configs, policies and servers' data are kept.",
		Example: "  mcp-sandbox undo\n  mcp-sandbox undo github --client cursor",
		RunE: action(func(cmd *cobra.Command, names []string) error {
			in, home, err := installerFor(sel)
			if err != nil {
				return err
			}
			sel.Names = names
			plan, err := in.Undo(cmd.Context(), sel, dryRun)
			if err != nil {
				return err
			}
			configPrinter{cmd.OutOrStdout(), cmd.ErrOrStderr(), home}.undo(plan, dryRun)
			return exitUnless(plan.OK())
		}),
	}
	bindSelection(cmd, &sel)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the changes, with secrets masked, and make none")
	return cmd
}

func (p configPrinter) undo(plan *installer.Plan, dryRun bool) {
	if dryRun {
		p.diff(plan)
	}
	rows := [][]string{{"SERVER", "CLIENT", "RESULT"}}
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			result := string(s.Result)
			if dryRun {
				result = "would be " + result
			}
			rows = append(rows, []string{s.Name, p.where(f, s), result})
		}
	}
	if len(rows) > 1 {
		p.table(rows)
	} else {
		p.line("No sandboxed entry was found, so there is nothing to undo.")
	}
	p.outcome(plan, dryRun)
}

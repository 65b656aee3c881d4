package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"mcp-sandbox/installer"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/screen"
)

func newUndo() *cobra.Command {
	var (
		sel      installer.Selection
		dryRun   bool
		copyBack bool
	)
	cmd := &cobra.Command{
		Use:     "undo [NAME...]",
		Short:   "Take servers out of their sandboxes",
		Long:    "Give each sandboxed entry its own command back. Other edits to the configs, policies and servers' data are kept.",
		Example: "  mcp-sandbox undo\n  mcp-sandbox undo github --client cursor",
		RunE: onConfigs(&sel, func(cmd *cobra.Command, in *installer.Installer, p configPrinter) error {
			if copyBack && dryRun {
				return manage.Invalid(errors.New("--copy-back has no dry run; undo without it says what it would copy"))
			}
			var uncopied error // the entries are restored all the same, and the data can be copied later
			if copyBack {
				uncopied = p.copiedBack(in.CopyBack(cmd.Context(), sel))
			}
			plan, err := in.Undo(cmd.Context(), sel, dryRun)
			if err != nil {
				return err
			}
			// After an earlier undo, the data was all that there was to do.
			if !copyBack || !plan.OK() || len(plan.Restart) > 0 {
				p.undo(plan, dryRun)
			}
			return cmp.Or(uncopied, exitUnless(plan.OK()))
		}),
	}
	bindSelection(cmd, &sel)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the changes, with secrets masked, and make none")
	cmd.Flags().BoolVar(&copyBack, "copy-back", false, "also copy what servers stored in their sandboxes over their old data, after a backup")
	return cmd
}

func (p configPrinter) copiedBack(done []string, err error) error {
	if len(done) == 0 && err == nil {
		done = []string{"No server has newer data to copy back."}
	}
	for _, line := range done {
		p.line("%s", line)
	}
	return err
}

func (p configPrinter) undo(plan *installer.Plan, dryRun bool) {
	table := p.Table("SERVER", "CLIENT", "RESULT").Colour("RESULT")
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			result, tone := string(s.Result), screen.Plain
			if dryRun {
				result = "would be " + result
			}
			if failed(s) {
				tone = screen.Bad
			}
			table.Add(tone, s.Name, p.where(f, s), result)
		}
	}
	p.plan(plan, dryRun, undoVerdict(plan, dryRun), func() {
		if table.Empty() && !p.Terminal() {
			p.line("No sandboxed entry was found, so there is nothing to undo.")
		}
		table.Flush()
	})
}

func undoVerdict(plan *installer.Plan, dryRun bool) string {
	restored := count(plan, func(s *installer.Step) bool { return s.Result == installer.Restored })
	first := "No server was taken out of its sandbox"
	if count(plan, func(*installer.Step) bool { return true }) == 0 {
		first = "No sandboxed entry was found, so there is nothing to undo"
	} else if dryRun {
		first = "Dry run: " + screen.Count(restored, "server") + " would run without a sandbox"
	} else if restored > 0 {
		first = screen.Count(restored, "server") + " will run without a sandbox"
	}
	return clauses(first, counted(count(plan, failed), "server", "was left as it is", "were left as they are"), filesInTrouble(plan))
}

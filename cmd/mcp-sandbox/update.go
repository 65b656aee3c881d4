package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/screen"
)

func newUpdate() *cobra.Command {
	var sel installer.Selection
	var yes bool
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Move servers to their newest versions",
		Long: "Install the newest version that each server's entry allows, and start it once in its sandbox.\n" +
			"Changes to its tools are shown first. One that does not start stays on its old version.\n" +
			"Stores that no server uses are then removed.",
		Example: "  mcp-sandbox update\n  mcp-sandbox update github",
		RunE: onConfigs(&sel, func(cmd *cobra.Command, in *installer.Installer, p configPrinter) error {
			onProgress, erase := screen.New(cmd.ErrOrStderr()).Progress()
			updates, cleaned, err := in.Update(cmd.Context(), sel, onProgress, reviewTools(cmd, yes, erase))
			erase()
			if err != nil {
				return err
			}
			p.updates(updates)
			if cleaned.Stores > 0 {
				p.line("Removed unused stores: %d (%s).", cleaned.Stores, units.HumanSize(float64(cleaned.Bytes)))
			}
			return exitUnless(!slices.ContainsFunc(updates, func(u *installer.Update) bool { return u.Result == installer.KeptOld }))
		}),
	}
	bindSelection(cmd, &sel)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "show how the tools change, and approve that without asking")
	return cmd
}

// reviewTools shows what a new version changes. Where nobody can be asked, the changes wait for approve.
func reviewTools(cmd *cobra.Command, yes bool, eraseProgress func()) installer.Reviewer {
	return func(u *installer.Update, review *pins.Review) installer.Decision {
		eraseProgress()
		s := stdout(cmd)
		s.Heading("%s changes with %s:", u.Name, u.To)
		s.Gap()
		printReview(s, review)
		switch {
		case yes, review.Empty():
			return installer.Approve
		case !canAsk():
			return installer.Postpone
		case agrees(cmd, fmt.Sprintf("Switch, and approve %s?", review.Flag())):
			return installer.Approve
		}
		return installer.Decline
	}
}

func (p configPrinter) updates(updates []*installer.Update) {
	if len(updates) == 0 {
		p.line("No sandboxed entry was found, so there is nothing to update.")
		return
	}
	with := func(result installer.Advance) int {
		return len(slices.DeleteFunc(slices.Clone(updates), func(u *installer.Update) bool { return u.Result != result }))
	}
	table := p.Table("SERVER", "LOCKED", "NEWEST", "RESULT").Colour("RESULT")
	tones := map[installer.Advance]screen.Tone{installer.Advanced: screen.Good, installer.KeptOld: screen.Bad}
	for _, u := range updates {
		if table.Add(tones[u.Result], u.Name, cmp.Or(u.From, "-"), cmp.Or(u.To, "-"), string(u.Result)); p.Terminal() && u.Result == installer.PassedOver {
			table.Note(u.Reason)
		}
	}
	if p.Terminal() {
		tone := screen.Good
		if with(installer.KeptOld) > 0 {
			tone = screen.Bad
		}
		p.Verdict(tone, "%s", clauses(
			cmp.Or(counted(with(installer.Advanced), "server", "was updated", "were updated"), "No server was updated"),
			counted(with(installer.UpToDate), "server", "is up to date", "are up to date"),
			counted(with(installer.KeptOld), "server", "keeps its old version", "keep their old versions")))
		for _, u := range updates {
			if u.Reason != "" && u.Result != installer.PassedOver {
				p.Heading("%s: %s", u.Name, u.Result)
				p.Indent(2).Note(u.Reason)
			}
		}
		p.Gap()
		table.Flush()
		p.Gap()
	} else {
		table.Flush()
		for _, u := range updates {
			if u.Reason != "" {
				p.line("%s: %s", u.Name, u.Reason)
			}
		}
	}
	if with(installer.Advanced) > 0 {
		p.Next("A sandbox that is running keeps its version until it is replaced: mcp-sandbox kill NAME")
	}
}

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
	var yes, check bool
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Move servers to their newest versions",
		Long: "Install the newest version that each server's entry allows, and start it once in its sandbox.\n" +
			"Changes to its tools are shown first. One that does not start stays on its old version.\n" +
			"Stores that no server uses are then removed.",
		Example: "  mcp-sandbox update\n  mcp-sandbox update github\n  mcp-sandbox update --check",
		RunE: onConfigs(&sel, func(cmd *cobra.Command, in *installer.Installer, p configPrinter) error {
			onProgress, erase := screen.New(cmd.ErrOrStderr()).Progress()
			if check {
				updates, err := in.CheckUpdates(cmd.Context(), sel, onProgress)
				if erase(); err != nil {
					return err
				}
				return p.updates(updates, true)
			}
			updates, cleaned, err := in.Update(cmd.Context(), sel, onProgress, reviewTools(cmd, yes, erase))
			erase()
			if err != nil {
				return err
			}
			err = p.updates(updates, false)
			if cleaned.Stores > 0 {
				p.line("Removed unused stores: %d (%s).", cleaned.Stores, units.HumanSize(float64(cleaned.Bytes)))
			}
			return err
		}),
	}
	bindSelection(cmd, &sel)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "show how the tools change, and approve that without asking")
	cmd.Flags().BoolVar(&check, "check", false, "list newer versions, and install and change nothing")
	cmd.MarkFlagsMutuallyExclusive("check", "yes")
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

// updates prints the outcomes of an update or of a check, and returns how to exit.
func (p configPrinter) updates(updates []*installer.Update, check bool) error {
	if len(updates) == 0 {
		p.line("No sandboxed entry was found, so there is nothing to update.")
		return nil
	}
	with := func(result installer.Advance) int {
		return len(slices.DeleteFunc(slices.Clone(updates), func(u *installer.Update) bool { return u.Result != result }))
	}
	table := p.Table("SERVER", "LOCKED", "NEWEST", "RESULT").Colour("RESULT")
	tones := map[installer.Advance]screen.Tone{installer.Advanced: screen.Good, installer.KeptOld: screen.Bad, installer.Available: screen.Warn, installer.Unchecked: screen.Bad}
	failed := with(installer.KeptOld)+with(installer.Unchecked) > 0
	for _, u := range updates {
		newest := cmp.Or(u.To, "-")
		if p.Terminal() && u.Result == installer.UpToDate {
			newest = "the same"
		}
		if table.Add(tones[u.Result], u.Name, cmp.Or(u.From, "-"), newest, string(u.Result)); p.Terminal() && u.Result == installer.PassedOver {
			table.Note(u.Reason)
		}
	}
	if p.Terminal() {
		tone := screen.Good
		if failed {
			tone = screen.Bad
		}
		moved, unchecked := cmp.Or(counted(with(installer.Advanced), "server", "was updated", "were updated"), "No server was updated"), ""
		if check {
			moved = cmp.Or(counted(with(installer.Available), "server", "has an update", "have updates"), "No update was found")
			unchecked = counted(with(installer.PassedOver)+with(installer.Unchecked), "server", "was not checked", "were not checked")
		}
		p.Verdict(tone, "%s", clauses(moved,
			counted(with(installer.UpToDate), "server", "is up to date", "are up to date"), unchecked,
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
	} else if with(installer.Available) > 0 {
		p.Next("Nothing was changed. To install: mcp-sandbox update")
	}
	return exitUnless(!failed)
}

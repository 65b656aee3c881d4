package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/pins"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

func newApprove() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Review and accept a server's changed or new tools",
		Long: "Show how a server's tools and instructions differ from those that were pinned, and ask whether to accept that.\n" +
			"A model reads this text and acts on it, so look for anything that tells it what to do.",
		Example:           "  mcp-sandbox approve github",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completePolicies,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			name, out := args[0], cmd.OutOrStdout()
			dir, err := state.Find("")
			if err != nil {
				return err
			}
			if err := launch.CheckName(name); err != nil {
				return err
			}
			review, err := pins.Pending(dir, name)
			if err != nil {
				return err
			}
			if review.Empty() {
				if _, err := policy.Load(dir, name); err != nil {
					return err
				}
				fmt.Fprintf(out, "%s has nothing to approve.\n", name)
				return nil
			}
			fmt.Fprint(out, review.Diff())
			if !yes && !agrees(cmd, fmt.Sprintf("Approve %s for %s?", review.Flag(), name)) {
				return hint.With(errors.New("nothing was approved"), "answer y, or pass --yes")
			}
			if err := review.Approve(cmd.Context()); err != nil {
				return err
			}
			fmt.Fprintf(out, "Approved for %s: %s.\n", name, review.Flag())
			if review.Flag().Instructions {
				fmt.Fprintln(out, "A client gets the instructions when it next connects.")
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "show the changes and accept them without asking")
	return cmd
}

// agrees asks a question, and takes anything but yes for no.
func agrees(cmd *cobra.Command, question string) bool {
	fmt.Fprintf(cmd.OutOrStdout(), "%s [y/N] ", question)
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if err != nil {
		fmt.Fprintln(cmd.OutOrStdout())
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func (s shownServer) pins() []fact {
	rule := "changed tools are withheld, and new ones flagged"
	switch s.policy.Pins {
	case pins.Strict:
		rule = "changed and new tools are withheld"
	case pins.Warn:
		rule = "changed and new tools are only flagged"
	}
	var waiting string
	if review, err := pins.Pending(s.dir, s.name); err != nil {
		waiting = hint.Text(err)
	} else if !review.Empty() {
		waiting = fmt.Sprintf("to review: %s (mcp-sandbox approve %s)", review.Flag(), s.name)
	}
	return []fact{factOf("Pins", rule, waiting)}
}

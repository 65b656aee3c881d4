package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/screen"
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
		RunE: onServer(func(cmd *cobra.Command, dir state.Dir, name string) error {
			out := stdout(cmd)
			review, err := manage.Review(dir, name)
			if err != nil {
				return err
			}
			if review.Empty() {
				out.Line("%s has nothing to approve.", name)
				return nil
			}
			printReview(out, review)
			if !yes && !agrees(cmd, fmt.Sprintf("Approve %s for %s?", review.Flag(), name)) {
				return hint.With(errors.New("nothing was approved"), "answer y, or pass --yes")
			}
			if err := review.Approve(cmd.Context()); err != nil {
				return err
			}
			out.Verdict(screen.Good, "Approved for %s: %s.", name, review.Flag())
			if review.Flag().Instructions {
				out.Line("A client gets the instructions when it next connects.")
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "show the changes and accept them without asking")
	return cmd
}

func printReview(s screen.Screen, review *pins.Review) {
	s.Diff(strings.Split(strings.TrimSuffix(review.Diff(), "\n"), "\n")...)
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/installer/doctor"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newDoctor() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try each backend from inside, and say what holds and how to mend the rest",
		Long: "Start a real sandbox on each local backend and try its isolation and limits from inside, then check the entries and the guard.\n" +
			"It creates nothing that is billed. The exit code is 1 if a check failed.",
		Example: "  mcp-sandbox doctor\n  mcp-sandbox doctor --json",
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, _ []string) error {
			onProgress, erase := screen.New(cmd.ErrOrStderr()).Progress()
			report := doctor.Examine(cmd.Context(), dir, onProgress)
			erase()
			if !asJSON {
				printChecks(cmd.OutOrStdout(), report.Checks)
			} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
				return err
			}
			return exitUnless(report.Healthy)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}

func printChecks(w io.Writer, checks []doctor.Check) {
	part := ""
	for _, c := range checks {
		if c.Part != part {
			part = c.Part
			fmt.Fprintf(w, "\n%s\n", plain.Line(part))
		}
		fmt.Fprintf(w, "  %-8s %s\n", c.Status, plain.Line(strings.TrimSuffix(c.Name+": "+c.Detail, ": ")))
		if c.Fix != "" {
			fmt.Fprintf(w, "  %-8s fix: %s\n", "", plain.Line(c.Fix))
		}
	}
}

package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/installer"
	"mcp-sandbox/internal/plain"
)

func newExempt() *cobra.Command {
	var (
		sel    installer.Selection
		remove bool
	)
	cmd := &cobra.Command{
		Use:   "exempt NAME...",
		Short: "Accept that a server runs without a sandbox",
		Long: "Accept that a server runs without a sandbox: it is no longer flagged, and sandbox-all passes it over.\n" +
			"That ends when its command, the names of its variables or its working directory change.",
		Example: "  mcp-sandbox exempt desktop-control\n  mcp-sandbox exempt --remove desktop-control",
		Args: func(cmd *cobra.Command, names []string) error {
			if row, _ := cmd.Flags().GetString("only"); row != "" {
				return nil
			}
			return cobra.MinimumNArgs(1)(cmd, names)
		},
		RunE: onConfigs(&sel, func(cmd *cobra.Command, in *installer.Installer, p configPrinter) error {
			selected, err := in.Exempt(cmd.Context(), sel, !remove)
			if err != nil {
				return err
			}
			for _, f := range selected.Files {
				for _, s := range f.Servers {
					switch {
					case s.Status == installer.Exempt:
						p.line("%s in %s is exempt until its command changes.", s.Name, p.short(f.Path))
					case s.Status == installer.Sandboxed && !remove:
						p.line("%s in %s stays sandboxed; mcp-sandbox undo takes it out.", s.Name, p.short(f.Path))
					default:
						p.line("%s in %s is %s.", s.Name, p.short(f.Path), s.Status)
					}
				}
			}
			for _, note := range selected.Notes {
				p.Note(plain.Line(note))
			}
			return nil
		}),
	}
	bindSelection(cmd, &sel)
	cmd.Flags().BoolVar(&remove, "remove", false, "end the exemption")
	return cmd
}

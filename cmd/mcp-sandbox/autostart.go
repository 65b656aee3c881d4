package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/installer/autostart"
	"mcp-sandbox/internal/state"
)

func newAutostart() *cobra.Command {
	var tray, guardOnly bool
	cmd := &cobra.Command{
		Use:   "autostart on|off",
		Short: "Start the tray, or the guard alone, when you log in",
		Long: "Start the tray when you log in, or the guard alone where there is no desktop or no tray is installed.\n" +
			"Nothing is started or stopped now.",
		Example:   "  mcp-sandbox autostart on\n  mcp-sandbox autostart on --guard\n  mcp-sandbox autostart off",
		ValidArgs: []string{"on", "off"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, args []string) error {
			login, err := autostart.For(dir.Home)
			if err != nil {
				return err
			}
			if args[0] == "off" {
				if err = login.Off(); err == nil {
					stdout(cmd).Line("Nothing starts at login.")
				}
				return err
			}
			program := login.Suited()
			if tray {
				program = autostart.Tray
			} else if guardOnly {
				program = autostart.Guard
			}
			where, err := login.On(program)
			if err == nil {
				stdout(cmd).Line("The %s starts at your next login, through %s", program, where)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&tray, "tray", false, "start the tray, though this terminal has no desktop")
	cmd.Flags().BoolVar(&guardOnly, "guard", false, "start the guard alone")
	cmd.MarkFlagsMutuallyExclusive("tray", "guard")
	return cmd
}

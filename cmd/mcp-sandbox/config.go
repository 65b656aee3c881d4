package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

func newConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Read or change the settings",
		Example: "  mcp-sandbox config get\n  mcp-sandbox config set backend native",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usageError{errors.New("config needs get or set")} },
	}
	var keys []string
	for _, s := range machine.Settings() {
		keys = append(keys, s.Key)
	}
	cmd.AddCommand(&cobra.Command{
		Use:       "get [KEY]",
		Short:     "Print one setting, or all",
		Example:   "  mcp-sandbox config get images.node",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: keys,
		RunE:      inState(getConfig),
	}, &cobra.Command{
		Use:       "set KEY VALUE",
		Short:     "Change a setting; an empty value restores its default",
		Example:   "  mcp-sandbox config set engine unix:///run/user/1000/podman/podman.sock",
		Args:      cobra.ExactArgs(2),
		ValidArgs: keys,
		RunE:      action(setConfig),
	})
	return cmd
}

func getConfig(cmd *cobra.Command, dir state.Dir, args []string) error {
	settings, err := dir.Settings()
	if err != nil {
		return err
	}
	if len(args) == 0 {
		for _, s := range machine.Settings() {
			fmt.Fprintf(cmd.OutOrStdout(), "%s = %s\n", s.Key, plain.Line(s.Get(settings)))
		}
		return nil
	}
	s, err := machine.SettingCalled(args[0])
	if err != nil {
		return usageError{err}
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), plain.Line(s.Get(settings)))
	return err
}

func setConfig(cmd *cobra.Command, args []string) error {
	s, err := machine.SettingCalled(args[0])
	if err != nil {
		return usageError{err}
	}
	dir, err := state.Find("")
	if err != nil {
		return err
	}
	return dir.UpdateSettings(cmd.Context(), func(settings *state.Settings) error {
		if err := s.Set(settings, args[1]); err != nil {
			return usageError{err}
		}
		return nil
	})
}

package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

func newConfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Read or change the settings",
		Example: "  mcp-sandbox config get\n  mcp-sandbox config set backend native",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return manage.Invalid(errors.New("config needs get or set")) },
	}
	keys := manage.SettingKeys()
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
	if len(args) == 1 {
		value, err := manage.Get(dir, args[0])
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plain.Line(value))
		}
		return err
	}
	for _, key := range manage.SettingKeys() {
		value, err := manage.Get(dir, key)
		if err != nil {
			return err
		}
		if key == "backend" {
			value = backend.Label(value)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s = %s\n", key, plain.Line(value))
	}
	return nil
}

func setConfig(cmd *cobra.Command, args []string) error {
	setting, err := manage.Setting(args[0])
	if err != nil {
		return err
	}
	dir, err := state.Find("")
	if err != nil {
		return err
	}
	return manage.Set(cmd.Context(), dir, setting, args[1])
}

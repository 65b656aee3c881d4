package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

func newAllow() *cobra.Command {
	return grantCommand(&cobra.Command{
		Use:   "allow NAME",
		Short: "Let a server reach a host, a path or the network",
		Example: "  mcp-sandbox allow github --host api.github.com\n" +
			"  mcp-sandbox allow postgres --host localhost:5432\n" +
			"  mcp-sandbox allow files --path ~/notes:ro",
	}, (*policy.Rules).Allow, "set the network: none, allowlist or public")
}

// grantCommand completes allow or deny, which differ only in what they do to the policy.
func grantCommand(cmd *cobra.Command, apply func(*policy.Rules, *policy.Policy, policy.Change) error, netUsage string) *cobra.Command {
	var change policy.Change
	cmd.Args = cobra.ExactArgs(1)
	cmd.Flags().StringArrayVar(&change.Hosts, "host", nil, "a name, *.name or address, as `HOST[:PORT]` (repeatable)")
	cmd.Flags().StringArrayVar(&change.Paths, "path", nil, "a file or folder, as `PATH[:ro]` (repeatable)")
	cmd.Flags().Var(&change.Net, "net", netUsage)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		if err := change.Validate(); err != nil {
			return usageError{err}
		}
		dir, dirErr := state.Find("")
		var err error
		if change.Dir, err = os.Getwd(); errors.Join(dirErr, err) != nil {
			return errors.Join(dirErr, err)
		}
		rules, err := sandbox.Rules(dir, os.Environ(), clients.UserPaths(clients.Host(dir.Home)))
		if err != nil {
			return err
		}
		p, err := policy.Edit(cmd.Context(), dir, args[0], func(p *policy.Policy) error { return apply(rules, p, change) })
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s may reach: %s\n", args[0], plain.Line(p.Reach(dir.Home)))
		if len(change.Paths) > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "A sandbox that is running keeps its files until it is replaced: mcp-sandbox kill %s\n", args[0])
		}
		return nil
	})
	return cmd
}

package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// policyName returns name, unless only a config can have such a one, as with "My Notes". Then it is that of the entry's policy.
func policyName(dir state.Dir, name string) (string, error) {
	if launch.CheckName(name) == nil {
		return name, nil
	}
	found, _ := installer.New(dir).Namesakes(name) // scan reports a config that cannot be read
	switch len(found.Policies) {
	case 0:
		return name, nil
	case 1:
		return found.Policies[0], nil
	}
	return "", hint.With(fmt.Errorf("%d servers are called %q", len(found.Policies), name), "name one of %s", strings.Join(found.Policies, ", "))
}

// onServer is inState for a command whose first argument names a server.
func onServer(body func(cmd *cobra.Command, dir state.Dir, name string) error) func(*cobra.Command, []string) error {
	return inState(func(cmd *cobra.Command, dir state.Dir, args []string) error {
		name, err := policyName(dir, args[0])
		if err != nil {
			return err
		}
		return body(cmd, dir, name)
	})
}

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

// policyNames returns name, unless only a config can have such a one, as with "My Notes". Then they are those of its entries' policies.
func policyNames(dir state.Dir, name string) []string {
	if launch.CheckName(name) != nil {
		if found, _ := installer.New(dir).Namesakes(name); len(found.Policies) > 0 { // scan reports a config that cannot be read
			return found.Policies
		}
	}
	return []string{name}
}

// policyName is policyNames for a command that is about one server.
func policyName(dir state.Dir, name string) (string, error) {
	names := policyNames(dir, name)
	if len(names) > 1 {
		return "", hint.With(fmt.Errorf("%d servers are called %q", len(names), name), "name one of %s", strings.Join(names, ", "))
	}
	return names[0], nil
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

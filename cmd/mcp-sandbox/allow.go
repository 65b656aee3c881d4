package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newAllow() *cobra.Command {
	var change policy.Change
	var yes bool
	cmd := &cobra.Command{
		Use:   "allow NAME",
		Short: "Give a server a host, a path, a tool or the network",
		Long: "Let a server reach a host, a path or the network. A sandbox that is running gets hosts and ports at once, and is\n" +
			"replaced for paths and variables. It asks before it shares credentials, a program's settings or a part of the system.\n" +
			"With --net allowlist, it offers to keep the hosts that the server has reached.",
		Example: "  mcp-sandbox allow github --host api.github.com\n" +
			"  mcp-sandbox allow postgres --host localhost:5432\n" +
			"  mcp-sandbox allow files --path ~/notes:ro\n" +
			"  mcp-sandbox allow github --env GITHUB_TOKEN --yes\n" +
			"  mcp-sandbox allow files --tool write_file\n" +
			"  mcp-sandbox allow files --project\n" +
			"  mcp-sandbox allow weather --net allowlist",
		RunE: grantAction(&change, func(cmd *cobra.Command, dir state.Dir, name string) (manage.Changed, error) {
			name, err := policyName(dir, name)
			if err != nil {
				return manage.Changed{}, err
			}
			risks, err := manage.Risks(dir, name, change)
			if err != nil {
				return manage.Changed{}, err
			}
			for _, risk := range risks {
				if err := confirm(cmd, risk.What, risk.Question, yes); err != nil {
					return manage.Changed{}, err
				}
				risk.Confirm(&change)
			}
			if change.Net == network.Allowlist {
				if change.Reached, err = offerReached(cmd, dir, name, change, yes); err != nil {
					return manage.Changed{}, err
				}
			}
			return manage.Allow(cmd.Context(), dir, name, change)
		}),
	}
	bindChange(cmd, &change, "set the network: none, allowlist or public")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask: share credentials and system paths, and with --net allowlist keep every host that it has reached")
	return cmd
}

// confirm warns of what, and returns nil if the user's answer to the question is yes.
func confirm(cmd *cobra.Command, what, question string, yes bool) error {
	what = plain.Line(what)
	if !yes && !canAsk() {
		return hint.With(fmt.Errorf("%s. Nothing was changed, as there is no terminal to ask on", what), "to share it all the same, run the command again with --yes")
	}
	stdout(cmd).In(screen.Warn).Label("Warning:", 0).Line("%s.", what)
	if !yes && !agrees(cmd, question) {
		return errors.New("nothing was changed")
	}
	return nil
}

// offerReached returns those of the hosts that a server has reached which the user wants on its allowlist.
func offerReached(cmd *cobra.Command, dir state.Dir, name string, change policy.Change, yes bool) ([]network.Host, error) {
	hosts, more, err := manage.Unlisted(dir, name, change)
	if err != nil || len(hosts) == 0 {
		return nil, err
	}
	out := stdout(cmd)
	out.Line("%s has reached these hosts. Some may be trackers that it does not need:", name)
	for i, h := range hosts {
		out.Label(fmt.Sprintf("%4d", i+1), 6).Line("%s", h)
	}
	if more {
		out.Line("It has reached more than were recorded, so an allowlist may not suit it.")
	}
	switch {
	case yes:
		return hosts, nil
	case canAsk():
		return askWhich(bufio.NewReader(cmd.InOrStdin()), out, hosts)
	}
	out.Next("None of them was kept. To keep all: mcp-sandbox allow " + name + " --net allowlist --yes")
	return nil, nil
}

func askWhich(in *bufio.Reader, out screen.Screen, hosts []network.Host) ([]network.Host, error) {
	for {
		out.Ask("Keep which? Type all, none, or their numbers:")
		answer, err := in.ReadString('\n')
		if err != nil {
			return nil, hint.With(errors.New("there was no answer, so nothing was changed"), "run it again, with --yes to keep all")
		}
		if kept, ok := history.Choose(hosts, strings.TrimSpace(answer)); ok {
			return kept, nil
		}
	}
}

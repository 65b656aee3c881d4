package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mcp-sandbox/bridge/access"
	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/live"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

func newAllow() *cobra.Command {
	var change policy.Change
	var yes bool
	cmd := &cobra.Command{
		Use:   "allow NAME",
		Short: "Let a server reach a host, a path or the network",
		Long: "Let a server reach a host, a path or the network. A sandbox that is running gets hosts and ports at once, and is\n" +
			"replaced for paths. With --net allowlist, it offers to keep the hosts that the server has reached.",
		Example: "  mcp-sandbox allow github --host api.github.com\n" +
			"  mcp-sandbox allow postgres --host localhost:5432\n" +
			"  mcp-sandbox allow files --path ~/notes:ro\n" +
			"  mcp-sandbox allow weather --net allowlist",
		RunE: grantAction(&change, func(cmd *cobra.Command, dir state.Dir, name string) (err error) {
			if change.Net == address.Allowlist {
				if change.Reached, err = offerReached(cmd, dir, name, change, yes); err != nil {
					return err
				}
			}
			return changePolicy(cmd, dir, name, (*policy.Rules).Allow, change)
		}),
	}
	bindChange(cmd, &change, "set the network: none, allowlist or public")
	cmd.Flags().BoolVar(&yes, "yes", false, "with --net allowlist, keep every host that it has reached, without asking")
	return cmd
}

func bindChange(cmd *cobra.Command, change *policy.Change, netUsage string) {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), completePolicies
	cmd.Flags().StringArrayVar(&change.Hosts, "host", nil, "a name, *.name or address, as `HOST[:PORT]` (repeatable)")
	cmd.Flags().StringArrayVar(&change.Paths, "path", nil, "a file or folder, as `PATH[:ro]` (repeatable)")
	cmd.Flags().StringArrayVar(&change.Listen, "listen", nil, "a `PORT` of the server, for programs on this machine to connect to (repeatable)")
	cmd.Flags().BoolVar(&change.SignIn, "sign-in", false, "opening https pages of its hosts in your browser")
	cmd.Flags().Var(&change.Net, "net", netUsage)
}

// grantAction is how allow and deny both begin.
func grantAction(change *policy.Change, body func(cmd *cobra.Command, dir state.Dir, name string) error) func(*cobra.Command, []string) error {
	return action(func(cmd *cobra.Command, args []string) error {
		if err := change.Validate(); err != nil {
			return usageError{err}
		}
		dir, err := state.Find("")
		if err != nil {
			return err
		}
		if change.Dir, err = os.Getwd(); err != nil {
			return err
		}
		return body(cmd, dir, args[0])
	})
}

func changePolicy(cmd *cobra.Command, dir state.Dir, name string, apply func(*policy.Rules, *policy.Policy, policy.Change) error, change policy.Change) error {
	rules, err := machine.Rules(dir, os.Environ(), clients.UserPaths(clients.Host(dir.Home)))
	if err != nil {
		return err
	}
	var before policy.Policy
	p, err := policy.Edit(cmd.Context(), dir, name, func(p *policy.Policy) error {
		before = p.Files()
		return apply(rules, p, change)
	})
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%s may reach: %s\n", name, plain.Line(p.Reach(dir.Home)))
	if len(change.Listen) > 0 || change.SignIn {
		printFacts(out, shownServer{policy: p}.browser())
	}
	drift := p.FilesSince(&before)
	if drift == policy.Same || !live.Awake(dir, name) {
		return nil
	}
	if drift == policy.Wider {
		fmt.Fprintln(out, "Its sandbox is replaced as soon as no request is open.")
		return nil
	}
	// Its bridge would see to this too, but one that is stopped or hangs would leave the files in the server's reach.
	if _, err := live.Kill(cmd.Context(), dir, name); err != nil {
		return fmt.Errorf("the policy is changed, but a sandbox may still have the files: %w", err)
	}
	fmt.Fprintln(out, "Its sandbox is ended, and the next request starts one with these files.")
	return nil
}

// offerReached returns those of the hosts that a server has reached which the user wants on its allowlist.
func offerReached(cmd *cobra.Command, dir state.Dir, name string, change policy.Change, yes bool) ([]address.Host, error) {
	p, err := policy.Load(dir, name)
	if err != nil {
		return nil, err
	}
	history, err := access.Read(dir, name)
	if err != nil {
		return nil, err
	}
	given, _ := address.ParseAll(change.Hosts) // validated
	p.Hosts = append(p.Hosts, given...)
	hosts, out := history.Unlisted(p), cmd.OutOrStdout()
	if len(hosts) == 0 {
		return nil, nil
	}
	fmt.Fprintf(out, "%s has reached these hosts. Some may be trackers that it does not need:\n", name)
	for i, h := range hosts {
		fmt.Fprintf(out, "%4d  %s\n", i+1, h)
	}
	if history.More {
		fmt.Fprintln(out, "It has reached more than were recorded, so an allowlist may not suit it.")
	}
	switch {
	case yes:
		return hosts, nil
	case term.IsTerminal(int(os.Stdin.Fd())):
		return askWhich(bufio.NewReader(cmd.InOrStdin()), out, hosts)
	}
	fmt.Fprintf(out, "None of them was kept. To keep all: mcp-sandbox allow %s --net allowlist --yes\n", name)
	return nil, nil
}

func askWhich(in *bufio.Reader, out io.Writer, hosts []address.Host) ([]address.Host, error) {
	for {
		fmt.Fprint(out, "Keep which? Type all, none, or their numbers: ")
		answer, err := in.ReadString('\n')
		if err != nil {
			return nil, hint.With(errors.New("there was no answer, so nothing was changed"), "run it again, with --yes to keep all")
		}
		if kept, ok := access.Choose(hosts, strings.TrimSpace(answer)); ok {
			return kept, nil
		}
	}
}

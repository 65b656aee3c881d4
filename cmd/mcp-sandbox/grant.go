package main

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func bindChange(cmd *cobra.Command, change *policy.Change, netUsage string) {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), completePolicies
	cmd.Flags().StringArrayVar(&change.Hosts, "host", nil, "a name, *.name or address, as `HOST[:PORT]` (repeatable)")
	cmd.Flags().StringArrayVar(&change.Paths, "path", nil, "a file or folder, as `PATH[:ro]` (repeatable)")
	cmd.Flags().VarPF((*projectFlag)(&change.Project), "project", "", "the project that its client has open; --project=ro is read-only").NoOptDefVal = "true"
	cmd.Flags().StringArrayVar(&change.Env, "env", nil, "a variable, by its `NAME` (repeatable)")
	cmd.Flags().StringArrayVar(&change.Tools, "tool", nil, "a `TOOL` of the server, by its name (repeatable)")
	cmd.Flags().StringArrayVar(&change.Fetch, "fetch", nil, "the `SECRETS` that a project's entry has op, doppler or infisical fetch (repeatable)")
	cmd.Flags().StringArrayVar(&change.Listen, "listen", nil, "a `PORT` of the server, for programs on this machine to connect to (repeatable)")
	cmd.Flags().BoolVar(&change.SignIn, "sign-in", false, "opening https pages of its hosts in your browser")
	cmd.Flags().BoolVar(&change.OwnPages, "own-pages", false, "showing pages that it serves itself, on localhost, in your browser")
	cmd.Flags().Var(&change.Net, "net", netUsage)
}

// projectFlag is a switch that also takes ro.
type projectFlag policy.Access

func (f *projectFlag) Type() string   { return "bool" }
func (f *projectFlag) String() string { return string(*f) }

func (f *projectFlag) Set(text string) error {
	access, ok := map[string]policy.Access{"true": policy.Write, "ro": policy.Read}[text]
	if *f = projectFlag(access); !ok {
		return errors.New("give --project or --project=ro")
	}
	return nil
}

// grantAction is the body of allow and deny.
func grantAction(change *policy.Change, apply func(cmd *cobra.Command, dir state.Dir, name string) (manage.Changed, error)) func(*cobra.Command, []string) error {
	return action(func(cmd *cobra.Command, args []string) error {
		if err := change.Validate(); err != nil {
			return manage.Invalid(err)
		}
		dir, err := state.Find("")
		if err != nil {
			return err
		}
		if change.Dir, err = os.Getwd(); err != nil {
			return err
		}
		changed, err := apply(cmd, dir, args[0])
		f := facts{stdout(cmd)}
		for _, stored := range changed.Stored {
			f.changed(stored, *change, dir.Home)
		}
		if len(changed.Unchecked) > 0 && len(changed.Stored) > 0 {
			f.In(screen.Warn).Line("%s has not listed its tools yet, so the spelling of %s could not be checked.", args[0], strings.Join(changed.Unchecked, ", "))
		}
		if len(changed.Others) > 0 {
			f.Line("Other servers called %s have their own policies, which are as they were: %s", args[0], strings.Join(changed.Others, ", "))
		}
		for _, entry := range changed.Beyond {
			f.In(screen.Warn).Note("This does not hold for " + plain.Line(entry) + ", which runs under no stored policy (hint: mcp-sandbox sandbox-all)")
		}
		return err
	})
}

// changed prints the parts of a policy that a change is about.
func (f facts) changed(s manage.Stored, change policy.Change, home string) {
	p := s.Policy
	f.Verdict(screen.Plain, "%s may reach: %s", s.Name, p.Reach(home))
	if len(change.Hosts)+len(change.Paths) > 0 {
		f.say("Denied hosts", spell(p.DeniedHosts)...)
		f.say("Denied paths", p.DeniedPaths...)
	}
	f.machine(p)
	if len(change.Env)+len(change.Fetch) > 0 {
		f.variables(p)
	}
	if len(change.Tools) > 0 {
		f.say("Tools off", cmp.Or(strings.Join(p.DeniedTools, ", "), "none"))
	}
	if len(change.Listen) > 0 || change.SignIn || change.OwnPages {
		f.browser(p)
	}
	if !p.Traits().Local {
		f.say("Not on E2B", p.LocalNeeds()...)
	}
	if s.Outdated {
		f.Line("Its sandbox is replaced as soon as no request is open.")
	} else if s.Ended {
		f.Line("Its sandbox is ended, and the next request starts a fresh one.")
	}
}

package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/enforce"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newEnforce() *cobra.Command {
	var (
		client string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "enforce on|off|status",
		Short: "Have clients refuse servers that are not sandboxed",
		Long: "Keep the allow-lists of Claude Code, Codex, Gemini CLI and VS Code, so that the client itself refuses a server that is not " +
			"sandboxed. status says what is stopped and what is not, and exits with 1 if a list is out of step or waits for an administrator.",
		Example:   "  mcp-sandbox enforce on\n  mcp-sandbox enforce status --json\n  mcp-sandbox enforce off --client gemini",
		ValidArgs: []string{"on", "off", "status"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, args []string) error {
			verb := args[0]
			if c, err := clients.ByID(client); err != nil && client != "" {
				return manage.Invalid(err)
			} else if err == nil && verb == "on" && !enforce.Supports(client) {
				return hint.With(errors.New(c.Name+" has no allow-list that can be kept"), "to sandbox new entries as they are saved: mcp-sandbox guard --auto")
			}
			status, err := enforceAs(cmd, installer.New(dir), verb, client)
			if status == nil || len(status.Clients) == 0 && err != nil {
				return err
			}
			if asJSON {
				err = cmp.Or(err, configPrinter{out: cmd.OutOrStdout()}.json(status))
			} else {
				printEnforce(stdout(cmd), status, verb)
			}
			return cmp.Or(err, exitUnless(verb != "status" || status.OK()))
		}),
	}
	cmd.Flags().StringVar(&client, "client", "", "only the client with this `id`, such as codex")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions([]string{"claude-code", "codex", "gemini", "vscode"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func enforceAs(cmd *cobra.Command, in *installer.Installer, verb, client string) (*enforce.Status, error) {
	if verb != "status" {
		return in.Enforce(cmd.Context(), client, verb == "on")
	}
	lists, err := in.AllowLists()
	if err != nil {
		return nil, err
	}
	return lists.Status(client)
}

func printEnforce(s screen.Screen, status *enforce.Status, verb string) {
	for _, c := range status.Clients {
		s.Gap()
		switch c.State {
		case enforce.StateOn:
			s.Verdict(screen.Good, "%s: on", c.Name)
		case enforce.StateWaiting:
			s.Verdict(screen.Warn, "%s: waiting for an administrator", c.Name)
		case enforce.StateOutOfStep:
			s.Verdict(screen.Bad, "%s: out of step", c.Name)
		case enforce.StateOff:
			s.Verdict(screen.Plain, "%s: off", c.Name)
		}
		printList(s.Indent(2), c, verb)
	}
	s.Gap()
	var names []string
	for _, id := range status.NoList {
		c, _ := clients.ByID(id)
		names = append(names, c.Name)
	}
	if len(names) > 0 && verb != "off" {
		s.Line("No list is kept, and nothing is stopped, in %s.", strings.Join(names, ", "))
	}
	if verb != "status" {
		s.Line("A client that is open may need a restart to see this.")
	}
}

func printList(s screen.Screen, c enforce.ClientStatus, verb string) {
	const labels = 15
	lines := func(tone screen.Tone, label string, texts ...string) {
		for _, text := range texts {
			s.In(tone).Label(label, labels).Note(text)
		}
	}
	stopped := "Stopped"
	if !c.Tried && c.State != enforce.StateOff {
		stopped = "Should stop"
		lines(screen.Warn, "Never run", "all this is from the source of "+c.Name+", and was not tried on it")
	}
	lines(screen.Plain, "List", c.Files...)
	lines(screen.Good, stopped, c.Stopped...)
	if len(c.Refused) > 0 {
		lines(screen.Warn, stopped, strings.Join(c.Refused, ", ")+", until sandboxed or exempted (hint: mcp-sandbox sandbox-all)")
	}
	lines(screen.Warn, "Not stopped", c.NotStopped...)
	lines(screen.Plain, "Note", c.Notes...)
	for _, p := range c.Problems {
		if c.ForAdmin(p) {
			lines(screen.Bad, "Problem", p.Detail)
		} else {
			lines(screen.Bad, "Problem", p.String())
		}
	}
	if c.Admin == nil {
		return
	}
	if verb == "status" || c.Admin.Content == "" {
		lines(screen.Plain, "Administrator", "to "+c.Admin.Why+":")
	} else {
		lines(screen.Plain, "Administrator", "to "+c.Admin.Why+", "+c.Admin.Path+" must hold:")
		s.Gap()
		for line := range strings.Lines(c.Admin.Content) {
			s.Indent(2).Copy(strings.TrimRight(line, "\r\n"))
		}
		s.Gap()
		s.Line("Read it, then run:")
	}
	s.Indent(2).Copy(c.Admin.Command)
}

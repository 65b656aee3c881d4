package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newStatus() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether you are protected, and what needs attention",
		Long: "Say whether you are protected, and what needs attention, each with its fix.\n" +
			"It starts nothing, and exits with 1 if you are not protected.",
		Example: "  mcp-sandbox status\n  mcp-sandbox status --json",
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, _ []string) error {
			v, p := manage.Status(dir), newConfigPrinter(cmd, dir)
			if !asJSON {
				p.status(v)
			} else if err := p.json(v); err != nil {
				return err
			}
			return exitUnless(v.Protected)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// What keeps the status to one screen of a terminal. Anywhere else it is whole.
const (
	mostAttention = 3
	longestDetail = 150
)

func (p configPrinter) status(v manage.Verdict) {
	tone := screen.Good
	if !v.Protected {
		tone = screen.Bad
	} else if v.Paused || len(v.Of(manage.OutOfStep, manage.Failing, manage.ChangedTools)) > 0 {
		tone = screen.Warn
	}
	p.Verdict(tone, "%s.", v.Summary())
	if v.Paused {
		p.Line(killSwitchIsOn)
	}
	items, more := v.Attention, 0
	if p.Terminal() {
		items = joinSandboxable(items)
		items, more = items[:min(len(items), mostAttention)], len(items)-mostAttention
	}
	for _, a := range items {
		p.attention(a)
	}
	if more > 0 {
		p.Gap()
		p.Line("And %d more. To see all: mcp-sandbox status --json", more)
	}
	if v.Exempt+v.Remote > 0 {
		p.Gap()
		p.In(screen.Faint).Line("Not covered: %s", clauses(counted(v.Exempt, "server", "is exempt", "are exempt"), counted(v.Remote, "server", "is remote", "are remote")))
	}
}

func (p configPrinter) attention(a manage.Attention) {
	subject := p.short(a.Name)
	if a.Client != "" {
		subject += " (" + guard.ClientName(a.Client) + ")"
	}
	if a.Entry != nil && a.Entry.Project != "" {
		subject += " in " + p.short(a.Entry.Project)
	}
	p.Heading("%s: %s", subject, map[manage.Kind]string{
		manage.Unsandboxed: "not sandboxed", manage.Suspect: "suspect", manage.Unreadable: "cannot be read", manage.Process: "running unsandboxed",
		manage.OutOfStep: "out of step", manage.Failing: "failing", manage.ChangedTools: "has changes to review", manage.Refused: "was refused",
	}[a.Kind])
	if p.Terminal() {
		a.Detail = plain.Cut(a.Detail, longestDetail)
	}
	p.Indent(2).Line("%s", a.Detail)
	p.Indent(2).Line("%s: %s", a.Does, a.Command)
}

// joinSandboxable puts first, as one item, the entries that one sandbox-all mends.
func joinSandboxable(items []manage.Attention) []manage.Attention {
	var names []string
	rest := slices.DeleteFunc(slices.Clone(items), func(a manage.Attention) bool {
		if a.Kind != manage.Unsandboxed || a.Does != installer.Sandboxes {
			return false
		}
		names = append(names, a.Name)
		return true
	})
	if len(names) < 2 {
		return items
	}
	return slices.Insert(rest, 0, manage.Attention{
		Kind: manage.Unsandboxed, Name: fmt.Sprintf("%d servers", len(names)),
		Detail: strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "),
		Fix:    installer.Fix{Does: "Sandbox them", Command: "mcp-sandbox sandbox-all"},
	})
}

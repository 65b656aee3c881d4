package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/bare"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newSandboxAll() *cobra.Command {
	var (
		sel    installer.Selection
		opts   installer.Options
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "sandbox-all [NAME...]",
		Short: "Make your clients launch their servers in sandboxes",
		Long: "Rewrite each server's entry to launch through a sandbox, then start the server once to see that it works.\n" +
			"A server that fails stays sandboxed, and is reported with the fix. Every config is backed up first.",
		Example: "  mcp-sandbox sandbox-all --dry-run\n  mcp-sandbox sandbox-all\n  mcp-sandbox sandbox-all github --client cursor --strict",
		PreRunE: action(func(*cobra.Command, []string) error { return checkSandboxOptions(opts) }),
		RunE: onConfigs(&sel, func(cmd *cobra.Command, in *installer.Installer, p configPrinter) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			var erase func()
			opts.Progress, erase = screen.New(cmd.ErrOrStderr()).Progress()
			plan, err := in.SandboxAll(ctx, sel, opts)
			erase()
			if err != nil {
				return err
			}
			result := sandboxResult{plan, runningBare(p)}
			if !opts.DryRun {
				p.bare = len(result.Processes)
			}
			if !asJSON {
				p.sandboxAll(plan, opts.DryRun)
				if !opts.DryRun {
					printRunningOn(p.Screen, result.Processes, "mcp-sandbox kill --unsandboxed")
				}
			} else if err := p.json(result); err != nil {
				return err
			}
			return exitUnless(plan.OK())
		}),
	}
	bindSelection(cmd, &sel)
	f := cmd.Flags()
	f.BoolVar(&asJSON, "json", false, "print JSON")
	bindSandboxOptions(cmd, &opts)
	return cmd
}

// bindSandboxOptions declares the flags that add shares.
func bindSandboxOptions(cmd *cobra.Command, opts *installer.Options) {
	f := cmd.Flags()
	f.BoolVar(&opts.DryRun, "dry-run", false, "show the changes, with secrets masked, and make none")
	f.StringVar(&opts.Backend, "backend", "", "`backend`: "+backend.Choices()+"; e2b is the cloud")
	f.StringVar(&opts.Image, "image", "", "container `image`")
	f.StringVar(&opts.Runtime, "runtime", "", "the engine's `runtime`, such as runsc")
	f.BoolVar(&opts.Strict, "strict", false, "give a server only the hosts that its entry names")
	f.BoolVar(&opts.Tracked, "tracked", false, "rewrite project files that git tracks, and do not override their entries")
	f.BoolVar(&opts.Portable, "portable", false, "write entries with no path of this machine, also into files that git tracks")
	f.BoolVar(&opts.KeepWorking, "keep-working", false, "leave a server unsandboxed if it fails in its sandbox")
	f.BoolVar(&opts.RewriteOnly, "rewrite-only", false, "install and start nothing; the first launch does that")
}

// sandboxResult is what --json prints.
type sandboxResult struct {
	*installer.Plan
	Processes []bare.Process `json:"processes"`
}

// runningBare returns the servers that are running outside a sandbox, which no rewrite ends, without the exempt ones.
func runningBare(p configPrinter) []bare.Process {
	found, err := manage.FindBare(state.In(p.home))
	if err != nil {
		p.trouble(installer.Config{Warnings: []string{err.Error()}})
	}
	return slices.DeleteFunc(append([]bare.Process{}, found...), func(p bare.Process) bool { return p.Exempt })
}

func checkSandboxOptions(opts installer.Options) error {
	if opts.KeepWorking && opts.RewriteOnly {
		return manage.Invalid(errors.New("--keep-working starts each server, which --rewrite-only forbids"))
	}
	return manage.Invalid(cmp.Or(backend.Check(opts.Backend), backend.CheckImage(opts.Backend, opts.Image, opts.Runtime)))
}

func (p configPrinter) sandboxAll(plan *installer.Plan, dryRun bool) {
	if len(plan.Files) == 0 {
		p.nothingFound(plan.Looked)
		return
	}
	p.plan(plan, dryRun, sandboxVerdict(plan, dryRun), func() { p.sandboxTable(plan, dryRun) })
}

// sandboxVerdict speaks of entries: a client that is open runs its servers as before until it restarts.
func sandboxVerdict(plan *installer.Plan, dryRun bool) string {
	sandboxed := count(plan, func(s *installer.Step) bool { return s.Status == installer.Sandboxed })
	changed := count(plan, func(s *installer.Step) bool { return s.Result == installer.Rewritten || s.Result == installer.Updated })
	first := cmp.Or(counted(sandboxed, "server", "is sandboxed", "are sandboxed"), "No server is sandboxed")
	if dryRun {
		first = "Dry run: " + screen.Count(changed, "server") + " would be sandboxed or updated"
	} else if len(plan.Restart) > 0 && sandboxed > 0 {
		first = screen.Count(sandboxed, "server") + " will be sandboxed once you restart " + strings.Join(plan.Restart, ", ")
	}
	failing := count(plan, func(s *installer.Step) bool { return s.Result == installer.Failing && s.Status == installer.Sandboxed })
	flagged := count(plan, func(s *installer.Step) bool { return s.Status.Flagged() })
	left := count(plan, func(s *installer.Step) bool { return s.Result == installer.Left && !s.Status.Flagged() })
	exempt := count(plan, func(s *installer.Step) bool { return s.Status == installer.Exempt })
	return clauses(first,
		counted(failing, "server", "fails in its sandbox", "fail in their sandboxes"),
		counted(flagged, "server", "is not sandboxed", "are not sandboxed"),
		counted(left, "server", "was left as it is", "were left as they are"),
		counted(exempt, "server", "is exempt", "are exempt"),
		filesInTrouble(plan))
}

func (p configPrinter) sandboxTable(plan *installer.Plan, dryRun bool) {
	titles := []string{"SERVER", "CLIENT", "BACKEND", "MAY REACH", "RESULT"}
	if count(plan, func(s *installer.Step) bool { return s.Secrets != nil && s.Secrets.String() != "" }) > 0 {
		titles = append(titles, "SECRETS")
	}
	table := p.Table(titles...).Colour("RESULT").Fold("MAY REACH", "SECRETS")
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			name, where, reach := s.Name, cmp.Or(backend.Label(s.Backend), "-"), cmp.Or(s.Reach, "-")
			if s.Policy != "" && s.Policy != s.Name {
				name += " (as " + s.Policy + ")"
			}
			if s.Reach != "" {
				where = cmp.Or(string(s.Caveat), s.Backend, backend.Auto)
			} else if s.Status == installer.Unsandboxed || s.Status == installer.Exempt {
				reach = "all that you can"
			}
			secrets := "-"
			if s.Secrets != nil {
				secrets = cmp.Or(s.Secrets.String(), secrets)
			}
			table.Add(stepTone(s), name, p.where(f, s), where, reach, resultText(s, dryRun), secrets)
		}
	}
	if !table.Empty() {
		table.Flush()
	} else if read := slices.DeleteFunc(slices.Clone(plan.Files), func(f *installer.FilePlan) bool { return f.Error != "" }); len(read) > 0 {
		p.line("No servers were found in:")
		for _, f := range read {
			p.Indent(2).Copy(f.Path)
		}
	}
}

func resultText(s *installer.Step, dryRun bool) string {
	text := string(s.Status)
	switch {
	case s.Result == installer.Left:
		return "LEFT " + text
	case s.Result == installer.Failing:
		return text + ", FAILING"
	case s.Result == installer.Removed && dryRun:
		return "would be removed"
	case s.Result == installer.Removed:
		return "removed, as the entry that it overrode is gone"
	case s.Result == installer.Added && dryRun:
		return "would be added, " + text
	case s.Result == installer.Added:
		text = "added, " + text
	case dryRun && s.Result == installer.Rewritten:
		return "would be sandboxed"
	case dryRun && s.Result == installer.Updated:
		return "would be updated"
	case s.Result == installer.Updated:
		text += ", updated"
	case s.Result == installer.Unchanged && s.Status == installer.Sandboxed:
		text = "already sandboxed"
	}
	switch {
	case s.Tools != nil && *s.Tools == 1:
		text += ", 1 tool"
	case s.Tools != nil:
		text += fmt.Sprintf(", %d tools", *s.Tools)
	case s.Reason != "":
		text += " (" + s.Reason + ")"
	}
	return text
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/add"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newAdd() *cobra.Command {
	var (
		r         add.Request
		from      string
		env, args []string
		asJSON    bool
	)
	cmd := &cobra.Command{
		Use:   "add [NAME] --client ID (-- COMMAND... | --from FILE)",
		Short: "Add a server to your clients, sandboxed from the start",
		Long: "Take a command, or the block from a server's README, and ask for what that leaves to be filled in.\n" +
			"The server is installed and started in its sandbox, and only then written to each client's config.",
		Example: "  mcp-sandbox add demo --client cursor -- npx -y PACKAGE\n  mcp-sandbox add --from server.md --client claude-code --client codex",
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, words []string) (err error) {
			if err := manage.Invalid(completeRequest(&r, words, cmd.ArgsLenAtDash(), from != "", env, args)); err != nil {
				return err
			}
			if from != "" {
				if r.Text, r.Source, err = readPasted(cmd, from); err != nil {
					return err
				}
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			in, p := installer.New(dir), newConfigPrinter(cmd, dir)
			preview := p
			if asJSON {
				preview.Screen = p.problems
			}
			outcome, err := add.Preview(ctx, in, r)
			if err == nil && !r.Options.DryRun {
				outcome, err = preview.carryOut(ctx, in, r, outcome, from == "-")
			}
			switch {
			case err != nil:
				return err
			case asJSON:
				return p.json(outcome)
			}
			p.added(outcome, r.Options.DryRun)
			return nil
		}),
	}
	f := cmd.Flags()
	f.StringSliceVar(&r.Clients, "client", nil, "the client with this `id`, such as cursor; repeat it for several")
	f.StringVar(&r.Config, "config", "", "this config `file` of the client's, such as a project's")
	f.StringVar(&from, "from", "", "a `file` with the block from a README, or - to paste it")
	f.IntVar(&r.Line, "line", 0, "of several blocks, the one that begins at this `line`")
	f.StringArrayVar(&env, "env", nil, "set a variable: `KEY=VALUE`, or KEY for its value in your environment")
	f.StringArrayVar(&args, "arg", nil, "`N=VALUE` replaces the command's Nth argument")
	f.BoolVar(&asJSON, "json", false, "print JSON")
	bindSandboxOptions(cmd, &r.Options)
	f.Lookup("dry-run").Usage = "show what it would reach and ask for, and change nothing"
	f.Lookup("tracked").Usage = "write to a project's file that git tracks"
	_ = f.MarkHidden("keep-working")
	completeClients(cmd)
	return cmd
}

// completeRequest takes in the arguments and the flags that have parts. Its errors repeat no value.
func completeRequest(r *add.Request, words []string, dash int, pasted bool, env, args []string) error {
	if dash >= 0 {
		words, r.Command = words[:dash], words[dash:]
	}
	switch {
	case len(words) > 1:
		return errors.New(`add takes one name; put "--" before the server's command`)
	case pasted == (len(r.Command) > 0):
		return errors.New(`add takes either a command after "--", or --from`)
	case len(r.Clients) == 0:
		return errors.New("add needs --client, such as claude-code, codex, cursor or vscode")
	case r.Options.KeepWorking:
		return errors.New("--keep-working would leave a server unsandboxed, which add never does")
	case len(words) == 1:
		r.Name = words[0]
	}
	for _, id := range r.Clients {
		if _, err := clients.ByID(id); err != nil {
			return err
		}
	}
	r.Dir, _ = os.Getwd() // without one, a relative script is refused
	r.Env, r.Args = map[string]string{}, map[int]string{}
	for _, flag := range env {
		key, value, set := strings.Cut(flag, "=")
		if !set {
			value, set = os.LookupEnv(key)
		}
		if key == "" || !set {
			return errors.New("--env takes KEY=VALUE, or the KEY of a variable that is set")
		}
		r.Env[key] = value
	}
	for _, flag := range args {
		number, value, set := strings.Cut(flag, "=")
		n, err := strconv.Atoi(number)
		if err != nil || !set {
			return errors.New("--arg takes N=VALUE, where N counts the command's arguments from 1")
		}
		r.Args[n] = value
	}
	return checkSandboxOptions(r.Options)
}

func readPasted(cmd *cobra.Command, from string) (text []byte, source string, err error) {
	reader := cmd.InOrStdin()
	if from != "-" {
		file, err := os.Open(from)
		if err != nil {
			return nil, "", hint.With(err, "name the file that has the block, or paste it with --from -")
		}
		defer file.Close()
		reader, source = file, from
	} else if canAsk() {
		screen.New(cmd.ErrOrStderr()).Line("Paste the block, then press Enter and %s.", endOfInput())
	}
	text, err = io.ReadAll(io.LimitReader(reader, add.MaxText+1))
	return text, source, err
}

// carryOut shows what each server will reach, asks for the blanks, and adds the servers.
func (p configPrinter) carryOut(ctx context.Context, in *installer.Installer, r add.Request, preview *add.Outcome, stdinUsed bool) (*add.Outcome, error) {
	if len(preview.Blanks) == 0 {
		p.reach(preview)
	} else {
		keyboard := openKeyboard(stdinUsed)
		if keyboard == nil {
			return nil, add.Unanswered(preview.Blanks)
		}
		p.reach(preview)
		p.problems.Line("Fill in what the block leaves open. An empty answer leaves it out.")
		var err error
		if r.Answers, err = askFor(ctx, keyboard, os.Stderr, preview.Blanks); err != nil {
			return nil, err
		}
		p.line("")
		answered, err := add.Preview(ctx, in, r)
		if err != nil {
			return nil, err
		}
		if !slices.Equal(reachLines(answered), reachLines(preview)) {
			p.reach(answered)
		}
	}
	var erase func()
	r.Options.Progress, erase = p.problems.Progress()
	defer erase()
	return add.Add(ctx, in, r)
}

// reachLines has each line once, though several clients get its server.
func reachLines(o *add.Outcome) (lines []string) {
	for _, f := range o.Files {
		for _, s := range f.Steps {
			line := fmt.Sprintf("%s may reach: %s", s.Caveat.After(s.Name), s.Reach)
			if s.Status != installer.Remote && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return append(lines, o.EnvironmentNote()...)
}

func (p configPrinter) reach(o *add.Outcome) {
	for _, line := range reachLines(o) {
		p.line("%s", line)
	}
	p.Gap()
}

func (p configPrinter) added(o *add.Outcome, dryRun bool) {
	var names, configs []string
	for _, f := range o.Files {
		configs = append(configs, p.short(f.Path))
	}
	for _, s := range o.Files[0].Steps {
		names = append(names, s.Name)
	}
	verdict := "Added %s to %s."
	if dryRun {
		verdict = "Dry run: %s would be added to %s."
	}
	for _, blank := range o.Blanks {
		o.Notes = append(o.Notes, fmt.Sprintf("For %s it would ask for %s, or take %s=...", blank.Server, blank.Label, blank.Flag))
	}
	p.plan(o.Plan, dryRun, fmt.Sprintf(verdict, strings.Join(names, ", "), strings.Join(configs, ", ")), func() { p.sandboxTable(o.Plan, dryRun) })
}

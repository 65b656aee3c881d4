package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mcp-sandbox/installer/doctor"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newDoctor() *cobra.Command {
	var asJSON, pull, verify bool
	var backend string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try each backend from inside, and say what holds and how to mend the rest",
		Long: "Start a real sandbox on each local backend and try its isolation and limits from inside, then check the entries and the guard.\n" +
			"With --verify it is a self-test: it tries each promise of the threat model, with and without a sandbox, and prints what a bug report needs.\n" +
			"It creates nothing that is billed. The exit code is 1 if a check failed.",
		Example: "  mcp-sandbox doctor\n  mcp-sandbox doctor --json\n  mcp-sandbox doctor --verify --backend native",
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, _ []string) error {
			if backend != "" && !verify {
				return hint.With(errors.New("--backend needs --verify"), "mcp-sandbox doctor --verify --backend %s", plain.Word(backend))
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM) // so that its targets are removed
			defer stop()
			onProgress, erase := screen.New(cmd.ErrOrStderr()).Progress()
			if verify {
				v, err := doctor.Verify(ctx, dir, backend, pull, onProgress)
				if erase(); err != nil {
					return err
				}
				if v.Version = version; !asJSON {
					printVerification(stdout(cmd), v)
				} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(v); err != nil {
					return err
				}
				return exitUnless(v.Healthy)
			}
			report := doctor.Examine(ctx, dir, pull, onProgress)
			if erase(); ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if !asJSON {
				printChecks(stdout(cmd), report.Checks)
			} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
				return err
			}
			return exitUnless(report.Healthy)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	cmd.Flags().BoolVar(&pull, "pull", false, "pull the image for trying containers, if it is missing")
	cmd.Flags().BoolVar(&verify, "verify", false, "run the self-test, which takes up to a minute")
	cmd.Flags().StringVar(&backend, "backend", "", "with --verify, try only this `backend`")
	return cmd
}

const statusWidth = 9

// printChecks gives a pipe a line for each check. A terminal gets the verdict, then each fix once below all that it
// mends, and then in short what holds.
func printChecks(s screen.Screen, checks []doctor.Check) {
	with := func(statuses ...doctor.Status) []doctor.Check {
		return slices.DeleteFunc(slices.Clone(checks), func(c doctor.Check) bool { return !slices.Contains(statuses, c.Status) })
	}
	if s.Terminal() {
		failed, warnings := with(doctor.Failed), with(doctor.Warning)
		tone := screen.Good
		if len(failed) > 0 {
			tone = screen.Bad
		}
		s.Verdict(tone, "%s", clauses(cmp.Or(counted(len(failed), "check", "failed", "failed"), "No check failed"), counted(len(warnings), "check", "has a warning", "have warnings")))
		printFixes(s, failed, screen.Bad)
		printFixes(s, warnings, screen.Warn)
		checks = with(doctor.OK, doctor.Absent)
	}
	for _, part := range groups(checks, func(c doctor.Check) string { return c.Part }) {
		s.Heading("%s", part[0].Part)
		var held []string
		for _, c := range part {
			if c.Status == doctor.OK && s.Terminal() {
				held = append(held, finding(c))
				continue
			}
			line := s.Indent(2).Label(string(c.Status), statusWidth)
			line.Line("%s", finding(c))
			printFix(line, c)
		}
		if held != nil {
			s.Indent(2).In(screen.Good).Label(string(doctor.OK), statusWidth).Line("%s", strings.Join(held, "; "))
		}
	}
}

func printFixes(s screen.Screen, checks []doctor.Check, tone screen.Tone) {
	for _, mended := range groups(checks, func(c doctor.Check) string { return c.Fix }) {
		s.Gap()
		for _, same := range groups(mended, finding) {
			var parts []string
			for _, c := range same {
				parts = append(parts, c.Part)
			}
			s.In(tone).Label(string(same[0].Status), statusWidth).Note(strings.Join(slices.Compact(parts), ", ") + ": " + finding(same[0]))
		}
		printFix(s.Indent(statusWidth), mended[0])
	}
}

// finding words a check to follow its status, where a name by itself would say the opposite of what was found.
func finding(c doctor.Check) string {
	opposite := map[string]string{"starts": "does not start", "start": "none starts", "readable": "not readable"}[c.Name]
	switch {
	case c.Status == doctor.OK:
	case strings.HasPrefix(c.Detail, "not tried"):
		return c.Detail
	case opposite != "":
		return opposite + ": " + c.Detail
	}
	if consequence, denied := strings.CutPrefix(c.Detail, "no, "); denied {
		return "not " + c.Name + ", " + consequence
	}
	return strings.TrimSuffix(c.Name+": "+c.Detail, ": ")
}

func printFix(s screen.Screen, c doctor.Check) {
	if c.Fix != "" {
		s.In(screen.Faint).Label("fix:", 0).Next(c.Fix)
	}
}

// groups sorts items into those that share a key, in the order in which the keys first appear.
func groups[T any](items []T, key func(T) string) (all [][]T) {
	for _, item := range items {
		if i := slices.IndexFunc(all, func(group []T) bool { return key(group[0]) == key(item) }); i >= 0 {
			all[i] = append(all[i], item)
		} else {
			all = append(all, []T{item})
		}
	}
	return all
}

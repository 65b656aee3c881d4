package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

// exitCode ends the program with that code when all has been said already.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func exitUnless(ok bool) error {
	if ok {
		return nil
	}
	return exitCode(1)
}

// failure marks an error of a command that was called correctly. Any other error is a usage error.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// action adapts a command's body to cobra, so that its errors exit with 1 and cobra's own with 2.
func action(body func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := body(cmd, args)
		if err == nil {
			return nil
		}
		if manage.IsInvalid(err) {
			return hint.With(err, "%s --help", cmd.CommandPath())
		}
		return failure{err}
	}
}

// inState is action for a command that works on the user's state folder.
func inState(body func(cmd *cobra.Command, dir state.Dir, args []string) error) func(*cobra.Command, []string) error {
	return action(func(cmd *cobra.Command, args []string) error {
		dir, err := state.Find("")
		if err != nil {
			return err
		}
		return body(cmd, dir, args)
	})
}

// report is the one place that prints a command's error. It returns the exit code.
func report(w io.Writer, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	code, next := 1, hint.Of(err)
	if _, ok := errors.AsType[failure](err); !ok {
		code = 2
		if next == "" {
			next = "mcp-sandbox --help"
		}
	}
	s := screen.New(w)
	first, rest, more := strings.Cut(plain.Lines(err.Error()), "\n")
	if errorLabel(s).Lines(first); more {
		s.Lines(rest)
	}
	if next != "" {
		s.In(screen.Faint).Label("hint:", 0).Next(next)
	}
	return code
}

// errorLabel starts an error. A script or a log needs to know whose it is.
func errorLabel(s screen.Screen) screen.Screen {
	if s.Terminal() {
		return s.In(screen.Bad).Label("error:", 0)
	}
	return s.Label("mcp-sandbox:", 0)
}

// stdout is where a command prints for people.
func stdout(cmd *cobra.Command) screen.Screen { return screen.New(cmd.OutOrStdout()) }

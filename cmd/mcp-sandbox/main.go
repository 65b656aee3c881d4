// Command mcp-sandbox runs MCP servers in sandboxes, and rewrites clients' configs to launch them that way.
// Each file holds one command: flags and printing, with the logic in the packages that it calls.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

func main() {
	guest.Main(os.Args)
	log.SetOutput(io.Discard) // net/http logs what a host sends out of turn, which may echo a secret
	os.Exit(report(os.Stderr, newRoot().Execute()))
}

// exitCode ends the program with that code when all has been said already.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// failure marks an error of a command that was called correctly. Any other error is a usage error.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// usageError is for wrong usage that a command finds itself.
type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

// action adapts a command's body to cobra, so that its errors exit with 1 and cobra's own with 2.
func action(body func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := body(cmd, args)
		if err == nil {
			return nil
		}
		if _, ok := errors.AsType[usageError](err); ok {
			return hint.With(err, "%s --help", cmd.CommandPath())
		}
		return failure{err}
	}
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
	fmt.Fprintf(w, "mcp-sandbox: %s\n", plain.Lines(err.Error()))
	if next != "" {
		fmt.Fprintf(w, "hint: %s\n", plain.Line(next))
	}
	return code
}

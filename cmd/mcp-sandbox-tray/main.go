// Command mcp-sandbox-tray shows running sandboxes and unsandboxed servers in the system tray.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/notify"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/tray"
)

// version is set by the Makefile, through the linker.
var version = "dev"

func main() {
	showVersion := flag.Bool("version", false, "print the version")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: mcp-sandbox-tray [--version]\n\n"+
			"Shows running sandboxes and unsandboxed servers in the system tray.\n"+
			"To have it start at login: mcp-sandbox autostart on")
	}
	switch flag.Parse(); {
	case flag.NArg() > 0:
		flag.Usage()
		os.Exit(2)
	case *showVersion:
		fmt.Println("mcp-sandbox-tray", version)
	default:
		if err := run(); err != nil {
			report(err)
			os.Exit(1)
		}
	}
}

func run() error {
	dir, err := state.Find("")
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return tray.Run(ctx, dir, os.Stdout, os.Stderr)
}

// report notifies too, since a tray is seldom started from a terminal.
func report(err error) {
	fmt.Fprintf(os.Stderr, "mcp-sandbox-tray: %s\n", plain.Line(hint.Text(err)))
	notifier := notify.New(func(error) {})
	notifier.Show(notify.Message{Title: "The tray did not start", Lines: []string{hint.Text(err)}})
	notifier.Close()
}

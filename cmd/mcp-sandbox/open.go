package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/tray/web"
)

func newOpen() *cobra.Command {
	var onlyPrint bool
	cmd := &cobra.Command{
		Use:   "open",
		Short: "See and steer your servers on a page in your browser",
		Long: "Serve the page on 127.0.0.1, and open it in your browser. Its address works once, and no sandbox can reach it.\n" +
			"It stops on Ctrl-C, or " + duration.Format(web.Idle) + " after it was last in sight.",
		Example: "  mcp-sandbox open\n  mcp-sandbox open --print",
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			page, err := web.Listen(dir)
			if err != nil {
				return err
			}
			served := make(chan error, 1)
			go func() { served <- page.Serve(ctx) }()
			if !onlyPrint {
				if err = page.Show(); err != nil {
					fmt.Fprintf(cmd.ErrOrStderr(), "mcp-sandbox: no browser could be started: %s\n", plain.Line(err.Error()))
				}
			}
			if onlyPrint || err != nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s\nOpen that address within two minutes. It works once. Ctrl-C stops the page.\n", page.Address())
			} else {
				fmt.Fprintln(cmd.OutOrStdout(), "The page is open in your browser. Ctrl-C stops it.")
			}
			return <-served
		}),
	}
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print the address, and open nothing")
	return cmd
}

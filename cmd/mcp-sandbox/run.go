package main

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/state"
)

func newRun() *cobra.Command {
	var run launch.Run
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a server in a sandbox, and relay its stdio",
		Long: "Run a server in a sandbox, and relay its stdio. This is what a rewritten entry launches.\n" +
			"A sandbox that expires, idles or crashes is replaced at the next request. The exit code is the server's.",
		Example: "  mcp-sandbox run -- npx -y @modelcontextprotocol/server-filesystem ~/notes\n" +
			"  mcp-sandbox run --net none --ttl 15m -- node server.js",
		DisableFlagsInUseLine: true,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 0 {
				return manage.Invalid(errors.New(`the server's command must follow "--"`))
			}
			run.Command = args
			if err := cmp.Or(run.Validate(), run.CheckEnv(os.LookupEnv)); err != nil {
				return manage.Invalid(err)
			}
			runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0))) // one for each direction; each more costs memory
			dir, err := state.Find(run.State)
			if err != nil {
				return err
			}
			// A client may start us in a folder that has been removed, which matters only to relative paths.
			cwd, _ := os.Getwd()
			// A client's variables may say where its config is. They can only add to what is protected.
			protect := clients.UserPaths(clients.Host(dir.Home))
			request := sandbox.Request{State: dir, Run: run, Dir: cwd, Environ: bridge.TakeEnvironment(dir)}
			request.Protect = slices.Compact(slices.Sorted(slices.Values(append(protect, clients.UserPaths(clients.Host(dir.Home))...))))
			in := installer.New(dir)
			request.Refused = in.Resolve(cmd.Context(), &request, os.Args[1:])

			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			// Left alone, a write to a client that has gone would end the process before its sandbox.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

			code, err := bridge.Serve(ctx, in.WithPlugin(request), os.Stdin, os.Stdout, os.Stderr)
			if err != nil {
				report(os.Stderr, failure{err})
			}
			return exitCode(code)
		}),
	}
	run.Bind(cmd.Flags())
	// What follows the first word is the server's, so a forgotten "--" is reported as that and not as a bad flag.
	cmd.Flags().SetInterspersed(false)
	return cmd
}

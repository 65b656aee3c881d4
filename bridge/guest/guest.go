// Package guest is PID 1 of a sandbox. It starts the server confined, carries its stdio and connections to the
// bridge, and ends the sandbox at its deadline. When it exits, for whatever reason, the kernel ends all else in
// there. It imports only bridge/wire.
package guest

import (
	"fmt"
	"os"

	"mcp-sandbox/bridge/wire"
)

// The guest's roles, which are its argument after wire.Arg.
const (
	// Native starts in fresh namespaces and builds its own root.
	Native = "native"
	// Container starts as root in a container that an engine has built.
	Container = "container"
	// confine becomes the server.
	confine = "confine"
)

// Main acts as a guest and exits, if args (the program's whole command line) ask for that.
func Main(args []string) {
	if len(args) != 3 || args[1] != wire.Arg {
		return
	}
	if err := run(args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(125)
	}
	os.Exit(0)
}

// Package guest is PID 1 of a sandbox. It starts the server confined, carries its stdio and connections to the bridge,
// and ends the sandbox at its deadline. When it exits, for whatever reason, the kernel ends all else in there. The same
// program is the server's launcher, its stand-in for a browser, and doctor's probe.
package guest

import (
	"fmt"
	"os"
	"path"
	"slices"

	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/guest/wire"
)

// The guest's roles, which are its argument after wire.Arg.
const (
	// Native starts in fresh namespaces and builds its own root.
	Native = "native"
	// Container starts as root in a container that an engine has built.
	Container = "container"
	// VM is started by a kernel, and builds its own root from the files that QEMU serves.
	VM = "vm"
)

// openerNames are what libraries run to open a page, and what the copies of xdg-open that they carry fall back on.
func openerNames() []string {
	return []string{path.Base(wire.Opener), "www-browser", "x-www-browser", "sensible-browser"}
}

// Main acts as a guest and exits, if args (the program's whole command line) ask for that.
func Main(args []string) {
	var err error
	switch {
	case len(args) > 0 && slices.Contains(openerNames(), path.Base(args[0])):
		err = openPage(args[1:])
	case len(args) == 3 && args[1] == wire.Arg && args[2] == probe.Role:
		err = probe.Run()
	case len(args) == 3 && args[1] == wire.Arg:
		err = run(args[2])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(125)
	}
	os.Exit(0)
}

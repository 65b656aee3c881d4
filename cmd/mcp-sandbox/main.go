// Command mcp-sandbox runs MCP servers in sandboxes, and rewrites clients' configs to launch them that way.
// Each command has a file, with its flags and printing. The logic is in the packages that it calls.
package main

import (
	"io"
	"log"
	"os"

	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/sandbox/wrapper"
)

func main() {
	sandbox.Main(os.Args) // first, as the guest takes every other role for its own
	guest.Main(os.Args)
	wrapper.Main(os.Args)
	log.SetOutput(io.Discard) // net/http logs what a host sends out of turn, which may echo a secret
	root := newRoot()
	fitHelp(root)
	os.Exit(report(os.Stderr, root.Execute()))
}

// Command mcp-sandbox-guest is the first process of a sandbox, for hosts where the CLI cannot be its own guest.
package main

import (
	"fmt"
	"os"

	"mcp-sandbox/bridge/guest"
)

func main() {
	guest.Main(os.Args)
	fmt.Fprintln(os.Stderr, "mcp-sandbox starts this program inside its sandboxes; it has no use by itself")
	os.Exit(2)
}

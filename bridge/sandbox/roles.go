package sandbox

import "mcp-sandbox/bridge/driver/all"

// Main acts as a driver's own process and exits, if args (the program's whole command line) ask for that.
func Main(args []string) { all.Main(args) }

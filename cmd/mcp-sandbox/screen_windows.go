package main

import "golang.org/x/sys/windows"

// clearScreen returns what empties the console on stdout, which obeys escapes only when asked to.
func clearScreen() string {
	var mode uint32
	if windows.GetConsoleMode(windows.Stdout, &mode) != nil ||
		windows.SetConsoleMode(windows.Stdout, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) != nil {
		return "\n"
	}
	return "\x1b[H\x1b[2J"
}

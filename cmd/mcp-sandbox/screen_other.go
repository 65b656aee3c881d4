//go:build !windows

package main

// clearScreen returns what empties the terminal on stdout.
func clearScreen() string { return "\x1b[H\x1b[2J" }

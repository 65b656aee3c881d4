package main

import (
	"fmt"
	"io"
	"slices"

	"mcp-sandbox/internal/plain"
)

// fact is a label and its lines. One with no lines is left out.
type fact struct {
	label string
	lines []string
}

func factOf(label string, lines ...string) fact {
	return fact{label, slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" })}
}

func printFacts(w io.Writer, facts []fact) {
	for _, f := range facts {
		for _, line := range f.lines {
			fmt.Fprintf(w, "%-13s %s\n", f.label, plain.Line(line))
			f.label = ""
		}
	}
}

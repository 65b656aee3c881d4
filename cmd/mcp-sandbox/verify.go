package main

import (
	"cmp"
	"slices"
	"strings"

	"mcp-sandbox/installer/doctor"
	"mcp-sandbox/internal/screen"
)

// reportWidth is that of a self-test's output, also in a pipe, since it is meant to be pasted.
const reportWidth = 80

// printVerification gives the verdict, the machine, and then a line for each promise.
func printVerification(s screen.Screen, v doctor.Verification) {
	s = s.AtMost(reportWidth)
	counts := map[doctor.Status]int{}
	for _, c := range v.Checks {
		if c.IsPromise() {
			counts[c.Status]++
		}
	}
	var tried []string
	for _, b := range v.Backends {
		tried = append(tried, b.Part)
	}
	on := strings.Join(tried, " and ")
	switch {
	case !v.Healthy:
		s.Verdict(screen.Bad, "The self-test failed.")
	case counts[doctor.Untried] > 0:
		s.Verdict(screen.Warn, "No promise failed on %s, but %d could not be tried.", on, counts[doctor.Untried])
	default:
		s.Verdict(screen.Good, "Every promise that was made holds on %s.", on)
	}
	if len(counts) > 0 {
		s.Line("Held: %d. Failed: %d. Untried: %d. Not promised: %d.", counts[doctor.OK], counts[doctor.Failed], counts[doctor.Untried], counts[doctor.Unpromised])
	}
	s.Gap()
	fact := func(label, text string) {
		if text != "" {
			s.Label(label, resultWidth).Line("%s", text)
		}
	}
	fact("mcp-sandbox", v.Version+map[bool]string{true: ", run as root"}[v.Root])
	fact("system", v.OS)
	fact("kernel", v.Kernel)
	for _, part := range groups(v.Checks, func(c doctor.Check) string { return c.Part }) {
		s.Heading("%s", part[0].Part)
		if i := slices.IndexFunc(v.Backends, func(b doctor.Tried) bool { return b.Part == part[0].Part }); i >= 0 {
			fact("engine", v.Backends[i].Engine)
			fact("its kernel", v.Backends[i].Kernel)
		}
		for _, c := range part {
			printPromise(s, c)
		}
	}
}

const resultWidth = 14

func printPromise(s screen.Screen, c doctor.Check) {
	label := map[doctor.Status]string{doctor.OK: "holds", doctor.Failed: "FAILS", doctor.Unpromised: "not promised"}[c.Status]
	tone := map[doctor.Status]screen.Tone{doctor.OK: screen.Good, doctor.Failed: screen.Bad, doctor.Untried: screen.Warn}[c.Status]
	text := finding(c)
	subject, _, _ := strings.Cut(c.Name, ",")
	switch {
	case c.Status == doctor.Untried:
		text = c.Name + ": could not be tried, as " + c.Detail
	case c.Status == doctor.Unpromised && (!c.IsPromise() || strings.Contains(c.Detail, subject)):
		text = c.Detail
	}
	line := s.In(tone).Label(cmp.Or(label, string(c.Status)), resultWidth)
	line.Lines(text)
	printFix(line, c)
}

package main

import (
	"cmp"
	"slices"

	"mcp-sandbox/installer/doctor"
	"mcp-sandbox/internal/screen"
)

// reportWidth is that of a self-test's output, also in a pipe, since it is meant to be pasted.
const reportWidth = 80

// printVerification gives the verdict, the machine, and then a line for each promise.
func printVerification(s screen.Screen, v doctor.Verification) {
	s = s.AtMost(reportWidth)
	count := func(status doctor.Status, name string) (n int) {
		for _, c := range v.Checks {
			if c.Status == status && (c.Name == name || name == "" && c.Name != "not enforced") {
				n++
			}
		}
		return n
	}
	tone, verdict := screen.Good, "No promise failed."
	if !v.Healthy {
		tone, verdict = screen.Bad, "The self-test failed."
	}
	s.Verdict(tone, "%s", verdict)
	if len(v.Backends) > 0 {
		s.Line("%d hold, %d fail, %d could not be tried, and %d are not promised.",
			count(doctor.OK, ""), count(doctor.Failed, "")-count(doctor.Failed, "starts"), count(doctor.Untried, ""), count(doctor.Unpromised, ""))
	}
	s.Gap()
	fact := func(s screen.Screen, label, text string) {
		if text != "" {
			s.Label(label, resultWidth).Line("%s", text)
		}
	}
	fact(s, "mcp-sandbox", v.Version+map[bool]string{true: ", run as root"}[v.Root])
	fact(s, "system", v.OS)
	fact(s, "kernel", v.Kernel)
	for _, part := range groups(v.Checks, func(c doctor.Check) string { return c.Part }) {
		s.Heading("%s", part[0].Part)
		if i := slices.IndexFunc(v.Backends, func(b doctor.Tried) bool { return b.Part == part[0].Part }); i >= 0 {
			fact(s, "engine", v.Backends[i].Engine)
			fact(s, "its kernel", v.Backends[i].Kernel)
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
	switch {
	case c.Status == doctor.Untried:
		text = c.Name + ": could not be tried: " + c.Detail
	case c.Name == "not enforced":
		text = c.Detail
	case c.Name == "starts":
		text = "no sandbox starts: " + c.Detail
	}
	line := s.In(tone).Label(cmp.Or(label, string(c.Status)), resultWidth)
	line.Lines(text)
	printFix(line, c)
}

package main

import (
	"fmt"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
)

// facts prints labelled lines about a server.
type facts struct{ screen.Screen }

const labelWidth = 14

// say prints a label beside those lines that are not empty, and nothing if there are none.
func (f facts) say(label string, lines ...string) {
	s := f.In(screen.Faint).Label(label, labelWidth)
	for _, line := range lines {
		if line != "" {
			s.Note(plain.Line(line))
		}
	}
}

func (f facts) browser(p *policy.Policy) {
	var ports []string
	for _, port := range p.Listen {
		ports = append(ports, network.Host{Name: network.Localhost, Port: port}.String())
	}
	f.say("Listens on", ports...)
	if p.SignIn {
		f.say("Sign-in", "may open https pages of its hosts in your browser")
	}
	if p.OwnPages {
		f.say("Own pages", "may show them in your browser, where their scripts run outside the sandbox")
	}
}

func spell[T fmt.Stringer](items []T) (words []string) {
	for _, item := range items {
		words = append(words, item.String())
	}
	return words
}

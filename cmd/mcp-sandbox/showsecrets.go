package main

import (
	"fmt"
	"slices"
	"strings"
)

func (s shownServer) secrets() []fact {
	env := map[string]string{}
	for _, key := range s.policy.Env {
		env[key] = "" // a policy holds no values
	}
	custody := s.policy.Custody(nil, env)
	var lines []string
	for _, route := range s.policy.Secrets {
		if slices.Contains(custody.Outside, route.Key) {
			var places []string
			for _, place := range route.Places() {
				places = append(places, place.String())
			}
			lines = append(lines, fmt.Sprintf("%s: kept outside, and put in for %s at %s", route.Key, route.Host, strings.Join(places, ", ")))
		}
	}
	for _, key := range custody.Inside {
		lines = append(lines, key+": passed in, so the server holds it")
	}
	return []fact{factOf("Secrets", lines...)}
}

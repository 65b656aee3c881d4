package secret

import (
	"maps"
	"slices"
	"strings"
)

// Mark says where an entry has a secret that Find would miss. It holds no value, so it can be stored, and it still
// holds when the user puts another key there.
type Mark struct {
	Variable string `toml:"variable,omitempty"`
	Argument int    `toml:"argument,omitzero"` // counted from 1, if there is no Variable
	// Before and After count the bytes of the value around the secret.
	Before int `toml:"before,omitzero"`
	After  int `toml:"after,omitzero"`
}

// MarksOf returns where a command and its variables have those of values that Find would miss.
func MarksOf(values, argv []string, env map[string]string) (marks []Mark) {
	found := Find(argv, env)
	look := func(at Mark, text string) {
		for _, value := range values {
			if before, after, has := strings.Cut(text, value); has && len(value) >= shortestFound && !slices.Contains(found, value) {
				at.Before, at.After = len(before), len(after)
				marks = append(marks, at)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(env)) {
		look(Mark{Variable: key}, env[key])
	}
	for n := 1; n < len(argv); n++ {
		look(Mark{Argument: n}, argv[n])
	}
	return marks
}

// Marked returns the values that a command and its variables have at marks.
func Marked(marks []Mark, argv []string, env map[string]string) (values []string) {
	for _, p := range marks {
		text := env[p.Variable]
		if p.Variable == "" && p.Argument > 0 && p.Argument < len(argv) {
			text = argv[p.Argument]
		}
		if p.Before >= 0 && p.After >= 0 && p.After <= len(text) && p.Before <= len(text)-p.After-shortestFound {
			values = append(values, text[p.Before:len(text)-p.After])
		}
	}
	return values
}

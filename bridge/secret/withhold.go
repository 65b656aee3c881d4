package secret

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Kept is a secret that stays outside, with what the sandbox gets in its place.
type Kept struct {
	Route
	Real, Fake string
}

// Keep finds the values of routes among a server's arguments and variables. A route whose value is not set is left
// out. One whose value can have no placeholder is among the errors.
func Keep(routes []Route, args []string, env map[string]string) (kept []Kept, unfit []error) {
	for _, r := range routes {
		for n, value := range r.credentials(args, env) {
			// Two values of one key and shape must not share a placeholder.
			fake, err := placeholder(r.Key+strings.Repeat("+", n), value)
			if err != nil {
				unfit = append(unfit, fmt.Errorf("%s goes into the sandbox as it is: %w", r.Key, err))
				continue
			}
			if i := slices.IndexFunc(kept, func(k Kept) bool { return k.Real == value }); i >= 0 {
				fake = kept[i].Fake
			}
			kept = append(kept, Kept{r, value, fake})
		}
	}
	// Longest first, for a value that is part of another.
	slices.SortStableFunc(kept, func(a, b Kept) int { return cmp.Compare(len(b.Real), len(a.Real)) })
	return kept, unfit
}

// Value returns what the route's variable or option is set to, or "".
func (r Route) Value(args []string, env map[string]string) string {
	if !r.IsOption() {
		return env[r.Key]
	}
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, r.Key+"="); ok {
			return value
		}
		if arg == r.Key && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

// credentials returns each secret under the route's key. An option may be given again for another of its headers.
func (r Route) credentials(args []string, env map[string]string) []string {
	found := r.unwrap(r.Value(args, env))
	for i := 1; r.IsOption() && i < len(args); i++ {
		if name, _, ok := strings.Cut(r.Value(args[i:], nil), ":"); ok && r.hasHeader(name) {
			found = append(found, r.unwrap(r.Value(args[i:], nil))...)
		}
	}
	return slices.DeleteFunc(slices.Compact(found), func(value string) bool { return value == "" })
}

// unwrap opens a value that is a whole header, as in "Authorization: Bearer x", or a JSON object of headers.
func (r Route) unwrap(value string) (values []string) {
	var headers map[string]string
	if json.Unmarshal([]byte(value), &headers) == nil {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			if r.hasHeader(name) {
				values = append(values, withoutScheme(headers[name]))
			}
		}
	} else if name, rest, ok := strings.Cut(value, ":"); ok && r.hasHeader(name) {
		value = rest
	}
	if values == nil {
		return []string{withoutScheme(value)}
	}
	return values
}

func withoutScheme(value string) string {
	value = strings.TrimSpace(value)
	if scheme, rest, ok := strings.Cut(value, " "); ok && slices.Contains([]string{"bearer", "token", "basic", "bot", "apikey"}, strings.ToLower(scheme)) {
		return strings.TrimSpace(rest)
	}
	return value
}

func (r Route) hasHeader(name string) bool {
	return slices.ContainsFunc(r.Places(), func(p Place) bool { return p.Kind == Header && strings.EqualFold(p.Name, name) })
}

// Conceal returns text with each secret replaced by its placeholder. It is for every argument and variable, since a
// client may have copied a value into others.
func Conceal(kept []Kept, text string) string {
	for _, k := range kept {
		for _, spell := range Spellings() {
			text = strings.ReplaceAll(text, spell(k.Real), spell(k.Fake))
		}
	}
	return text
}

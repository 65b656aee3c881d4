//go:build unix

package seatbelt_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// This file reads a profile as its sources describe Seatbelt: the last rule that matches counts, subpath and literal ignore
// case, and a regex does not. It shows what the rules say, and not what a Mac makes of them.

// form is a word, a quoted text, or a list.
type form struct {
	word string
	list []form
}

type rules struct {
	t      *testing.T
	text   string
	forms  []form
	params map[string]string
}

var token = regexp.MustCompile(`;.*|#?"[^"]*"|[()]|[^\s()";]+`)

// readRules takes the arguments of sandbox-exec.
func readRules(t *testing.T, args []string) rules {
	r := rules{t: t, text: args[1], params: map[string]string{}}
	for _, arg := range args[2:slices.Index(args, "--")] {
		key, value, _ := strings.Cut(strings.TrimPrefix(arg, "-D"), "=")
		r.params[key] = value
	}
	open := [][]form{nil}
	for _, word := range token.FindAllString(r.text, -1) {
		switch last := len(open) - 1; {
		case word[0] == ';':
		case word == "(":
			open = append(open, nil)
		case word == ")":
			open[last-1] = append(open[last-1], form{list: open[last]})
			open = open[:last]
		default:
			open[last] = append(open[last], form{word: strings.Trim(word, `#"`)})
		}
	}
	if r.forms = open[0]; len(open) != 1 || args[0] != "-p" {
		t.Fatalf("the profile is not whole:\n%s", r.text)
	}
	return r
}

// call is what a server asks for: a path, a name or a number, and for a path its kind of file.
type call struct{ operation, subject, kind string }

func (r rules) allows(c call) (allowed bool) {
	for _, rule := range r.forms[1:] {
		named, filtered, matched := false, false, false
		for _, part := range rule.list[1:] {
			if part.list != nil {
				filtered, matched = true, matched || named && r.matches(part, c)
				continue
			}
			stem, wild := strings.CutSuffix(part.word, "*")
			missedByDefault := c.operation == "system-fcntl" || strings.HasPrefix(c.operation, "process-info")
			named = named || stem == c.operation || wild && strings.HasPrefix(c.operation, stem)
			if part.word == "default" {
				allowed = missedByDefault
			}
		}
		if named && (matched || !filtered) {
			allowed = rule.list[0].word == "allow"
		}
	}
	return allowed
}

func (r rules) matches(filter form, c call) bool {
	each := func(f form) bool { return r.matches(f, c) }
	kind, arguments := filter.list[0].word, filter.list[1:]
	value := arguments[0].word
	if list := arguments[0].list; len(list) == 2 && list[0].word == "param" {
		if value = r.params[list[1].word]; value == "" {
			r.t.Fatalf("%s is not set", list[1].word)
		}
	}
	switch kind {
	case "require-any":
		return slices.ContainsFunc(arguments, each)
	case "require-all":
		return !slices.ContainsFunc(arguments, func(f form) bool { return !each(f) })
	case "literal":
		return strings.EqualFold(c.subject, value)
	case "subpath":
		return strings.HasPrefix(strings.ToLower(c.subject)+"/", strings.ToLower(value)+"/")
	case "regex":
		return regexp.MustCompile(value).MatchString(c.subject)
	case "vnode-type":
		return c.kind == value
	case "remote":
		return c.subject == value+" "+arguments[1].word
	case "global-name-prefix", "sysctl-name-prefix":
		return strings.HasPrefix(c.subject, value)
	case "xpc-service-name-prefix":
		return c.kind == "XPC"
	case "global-name", "sysctl-name", "target", "fcntl-command":
		return slices.ContainsFunc(arguments, func(f form) bool { return f.word == c.subject })
	}
	r.t.Fatalf("the filter %s is not known", kind)
	return false
}

func read(path string) []call   { return []call{{"file-read-data", path, "REGULAR-FILE"}} }
func list(path string) []call   { return []call{{"file-read-data", path, "DIRECTORY"}} }
func stat(path string) []call   { return []call{{"file-read-metadata", path, "DIRECTORY"}} }
func run(path string) []call    { return append(read(path), call{"process-exec", path, "REGULAR-FILE"}) }
func write(path string) []call  { return []call{{"file-write-data", path, "REGULAR-FILE"}} }
func create(path string) []call { return []call{{"file-write-create", path, "REGULAR-FILE"}} }
func mkdir(path string) []call  { return []call{{"file-write-create", path, "DIRECTORY"}} }
func link(path string) []call   { return []call{{"file-link", path, "REGULAR-FILE"}} }

func move(folder, to string) []call {
	return append(mkdir(to), call{"file-write-unlink", folder, "DIRECTORY"})
}

func ask(operation, subject string) []call { return []call{{operation, subject, ""}} }

func (r rules) want(wanted bool, attempts ...[]call) {
	r.t.Helper()
	for _, calls := range attempts {
		if refused := slices.ContainsFunc(calls, func(c call) bool { return !r.allows(c) }); refused == wanted {
			r.t.Errorf("%q: allowed is %v", calls, !refused)
		}
	}
}

func (r rules) grant(attempts ...[]call)  { r.t.Helper(); r.want(true, attempts...) }
func (r rules) refuse(attempts ...[]call) { r.t.Helper(); r.want(false, attempts...) }

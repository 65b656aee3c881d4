// Package placeholder finds the parts of a value that a README leaves for its reader to fill in.
package placeholder

import (
	"strings"

	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/internal/lazy"
)

// Kind is what a placeholder stands for.
type Kind int

// The kinds.
const (
	Text     Kind = iota
	Path          // a file or folder of the user's
	Variable      // ${NAME} or its like, which some clients fill in
	Input         // what an editor would ask for
)

// Span is one placeholder in a value.
type Span struct {
	Start, End int
	Kind       Kind
	Name       string // of a Variable or an Input
}

var (
	marked = lazy.Regexp(`\$\{input:([^{}]+)\}|\$\{\{\s*\w+\.([^{}\s]+)\s*\}\}` + // inputs
		`|\$?\{env:([^{}]+)\}|\$\{([\w.]+)[^{}]*\}|(?:^|[\s=])\$([A-Z][A-Z0-9_]{2,})\b` + // variables
		`|<+\pL[^<>@\n]*>+|\{\{[^{}"]+\}\}|\{(?:[A-Z][A-Z0-9_-]+|(?i:your)[\w -]+)\}|\[(?:[A-Z]{2,}[_ -][A-Z_ -]+|(?i:your)[\w -]+)\]`)

	onePath    = lazy.Regexp(`(?i)(?:\b[a-z]:)?[^=:,"]+`)
	madeUpPath = lazy.Regexp(`(?i)path[/\\_-]+to(?:\b|_)|absolute[/\\_-]+path|` +
		`[/\\](?:users|home)[/\\]+(?:user(?:_?name)?|you|me|name|your\w*)(?:[/\\]|$)|[/\\]your[/\\]`)

	madeUpWord = lazy.Regexp(`(?i)(?:^|[^a-z])(?:your(?:[^a-z]|api|key|token|secret|pass|user|name|email|domain|org|project|company)` +
		`|(?:key|token|secret|id|url|goes|password)[_-]here\b|change[_-]?(?:me|this)|replace[_-]?(?:me|with|this)|placeholder$|my[_-](?:api[_-]?key|token|secret|password)$)` +
		`|x{4,}|^(?:\w+[_-])?xxx$|\*{3,}$|^(?:[\w-]*[_-])?(?:\.{3}|…)$|^todo$|://(?:user(?:name)?):pass(?:word)?@`)
	sentence = lazy.Regexp(`(?i)^(?:your|enter|insert|paste|put|replace) [\pL ()'.-]+$`)
	// What names a secret, in the place of one.
	onlyName = lazy.Regexp(`(?i)^(?:(?:[a-z]+[_-])*(?:api[_-]?key|(?:access|auth|api)[_-]token)|key|token|secret|password)$`)
	capitals = lazy.Regexp(`^(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|ID|PATH|DIR|DIRECTORY|URL|URI|NAME)$`)
	// The value of such a flag or variable is rightly a name.
	takesName = lazy.Regexp(`(?i)^-e$|(?:env|var|variable|type|mode|method|scheme|header|name)=?$`)

	prefix = lazy.Regexp(`^(?:--?[\w.-]+|[A-Za-z_]\w*)=`)
	word   = lazy.Regexp(`[^\s"']+`)
)

// InVariable returns the placeholders in the value of a variable or a header, in order.
func InVariable(key, value string) []Span {
	trimmed := strings.TrimSpace(value)
	named := IsSecret(key) && !takesName().MatchString(key) && (onlyName().MatchString(trimmed) || capitals().MatchString(trimmed))
	if trimmed == "" || strings.EqualFold(trimmed, key) || named {
		return []Span{{End: len(value)}}
	}
	return find(value, 0)
}

// InArgument returns the placeholders in an argument that follows previous, in order.
func InArgument(previous, arg string) []Span {
	start := len(prefix().FindString(arg))
	flag, value := arg[:start], arg[start:]
	if start == 0 && strings.HasPrefix(previous, "-") {
		flag = previous
	}
	if !takesName().MatchString(flag) && (capitals().MatchString(value) || IsSecret(flag) && value == "") {
		return []Span{{Start: start, End: len(arg)}}
	}
	if start == 0 && strings.HasPrefix(arg, "-") {
		return nil
	}
	return find(arg, start)
}

func find(value string, start int) (spans []Span) {
	rest := value[start:]
	// A path is asked for whole, also where only a part of it is marked.
	for _, at := range onePath().FindAllStringIndex(rest, -1) {
		for strings.HasPrefix(rest[at[0]:], "///") { // as in sqlite:///path/to/db
			at[0] += len("//")
		}
		if path := rest[at[0]:at[1]]; !strings.HasPrefix(path, "//") && madeUpPath().MatchString(path) {
			spans = append(spans, Span{Start: start + at[0], End: start + at[1], Kind: Path})
		}
	}
	if len(spans) > 0 {
		return spans
	}
	for _, at := range marked().FindAllStringSubmatchIndex(rest, -1) {
		span := Span{Start: start + at[0], End: start + at[1]}
		for group := 1; group <= 5; group++ {
			if from, to := at[2*group], at[2*group+1]; from >= 0 {
				if span.Name, span.Kind = rest[from:to], Variable; group <= 2 {
					span.Kind = Input
				} else if group == 5 {
					span.Start = start + from - len("$")
				}
			}
		}
		spans = append(spans, span)
	}
	if len(spans) > 0 {
		return spans
	}
	if sentence().MatchString(rest) {
		return []Span{{Start: start, End: len(value)}}
	}
	for _, at := range word().FindAllStringIndex(rest, -1) {
		if madeUpWord().MatchString(rest[at[0]:at[1]]) {
			spans = append(spans, Span{Start: start + at[0], End: start + at[1]})
		}
	}
	return spans
}

var mayHoldLogin = lazy.Regexp(`(?i)database|conn|webhook|uri\b|pass|postgres|mysql|mongo|redis`)

// IsSecret reports whether a name, or a placeholder's own words, say that its value must not be shown.
func IsSecret(name string) bool {
	return mayHoldLogin().MatchString(name) || len(secret.Find(nil, map[string]string{name: "value-0"})) > 0
}

package seatbelt

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"mcp-sandbox/bridge/files/glob"
)

// This file spells the patterns of package glob as regexes. Seatbelt's regexes heed case where the volume does not, so
// each letter is given in all its spellings. They use only groups, classes of ASCII and * + ?, and mean the same whether
// bytes or characters are compared. Where one cannot be exact it matches more, which denies more.

// How a regex ends.
const (
	exactly  = "$"
	andBelow = "(/|$)"
)

const (
	anyName  = "/[^/]+"
	nonASCII = "[^ -~]"
)

// regexBelow returns the start of a regex for a pattern that holds from root. It only counts root's names, so it goes with
// a filter for root.
func regexBelow(root, pattern string) string {
	regex := "^" + strings.Repeat(anyName, strings.Count(root, "/"))
	for name := range strings.SplitSeq(pattern, "/") {
		_, malformed := path.Match(name, "")
		switch {
		case name == "**":
			regex += "(" + anyName + ")*"
		case name == "*":
			regex += anyName
		case malformed != nil || !strings.ContainsAny(name, `*?[\`):
			regex += "/" + spellings(name) + "[. ]*"
		case !strings.ContainsAny(name, `[\`):
			regex += "/" + wildcards(name) + "[. ]*"
		default: // a name also matches itself
			regex += "/" + oneOf(wildcards(name), spellings(name)) + "[. ]*"
		}
	}
	return regex
}

// wildcards spells a name that path.Match takes.
func wildcards(name string) (regex string) {
	literal := ""
	add := func(wildcard string) { regex, literal = regex+spellings(literal)+wildcard, "" }
	for i := 0; i < len(name); i++ {
		switch name[i] {
		case '*':
			add("[^/]*")
		case '?':
			add(oneOf("[^/]"+nonASCII+"*", "[^/]?"+nonASCII+"+"))
		case '[':
			start := i
			for i++; name[i] != ']'; i++ {
				if name[i] == '\\' {
					i++
				}
			}
			add(class(name[start : i+1]))
		case '\\':
			i++
			fallthrough
		default:
			literal += name[i : i+1]
		}
	}
	return regex + spellings(literal)
}

// class spells [...] as the characters of ASCII that it takes, and any other.
func class(pattern string) string {
	members := []string{"[^/]?" + nonASCII + "+"}
	for r := ' '; r <= '~'; r++ {
		if matched, _ := path.Match(pattern, string(unicode.ToLower(r))); matched && r != '/' {
			members = append(members, regexp.QuoteMeta(string(r)))
		}
	}
	return oneOf(members...)
}

func oneOf(choices ...string) string {
	if choices = sortedSet(choices); len(choices) == 1 {
		return choices[0]
	}
	return "(" + strings.Join(choices, "|") + ")"
}

// unfolded has, for a folded text, the other characters that fold to it: "s" has S and ſ, and "ss" has ß.
var unfolded = sync.OnceValue(func() map[string][]rune {
	all := map[string][]rune{}
	for _, table := range []*unicode.RangeTable{unicode.Upper, unicode.Title, unicode.Lower, unicode.Other_Uppercase} {
		add := func(lo, hi, stride rune) {
			for r := lo; r <= hi; r += stride {
				if folded := glob.New(string(r))[0]; folded != string(r) {
					all[folded] = append(all[folded], r)
				}
			}
		}
		for _, span := range table.R16 {
			add(rune(span.Lo), rune(span.Hi), rune(span.Stride))
		}
		for _, span := range table.R32 {
			add(rune(span.Lo), rune(span.Hi), rune(span.Stride)) //nolint:gosec // no code point overflows
		}
	}
	return all
})

// longestFold is how many characters one can fold to, and longestRun how many are spelled out where such folds overlap.
const longestFold, longestRun = 3, 6

// spellings returns a regex for all that folds to text.
func spellings(text string) (regex string) {
	for runes := []rune(text); len(runes) > 0; {
		end := 1
		for i := 0; i < end; i++ {
			for next := i + 2; next <= min(i+longestFold, len(runes)); next++ {
				if len(unfolded()[string(runes[i:next])]) > 0 {
					end = max(end, next)
				}
			}
		}
		if end > longestRun {
			regex += "[^/]+"
		} else {
			regex += spellRun(runes[:end])
		}
		runes = runes[end:]
	}
	return regex
}

func spellRun(runes []rune) string {
	if len(runes) == 0 {
		return ""
	}
	var choices []string
	for n := 1; n <= min(longestFold, len(runes)); n++ {
		same := unfolded()[string(runes[:n])]
		if n == 1 {
			same = append(slices.Clip(same), runes[0])
		}
		if len(same) > 0 {
			choices = append(choices, spellOne(same)+spellRun(runes[n:]))
		}
	}
	return oneOf(choices...)
}

func spellOne(same []rune) string {
	if len(same) == 2 && max(same[0], same[1]) < utf8.RuneSelf {
		return "[" + string(same) + "]" // a letter's two cases
	}
	var choices []string
	for _, r := range same {
		choices = append(choices, regexp.QuoteMeta(string(r)), regexp.QuoteMeta(norm.NFD.String(string(r))))
	}
	if unicode.IsSymbol(same[0]) && same[0] >= utf8.RuneSelf { // a pattern has lost what joins and colours emoji
		return oneOf(choices...) + "(\ufe0f|\u200d)*"
	}
	return oneOf(choices...)
}

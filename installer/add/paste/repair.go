package paste

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/lazy"
)

// This file turns a README's JSON, TOML or YAML into what a parser takes. Each line keeps its number.

// Ellipsis is the argument or value that stands where a README has left some out.
const Ellipsis = "..."

var aboutServers = lazy.Regexp(`(?i)command|mcp_?servers`)

func readJSON(text string) (Block, int, error) {
	repaired, length := repairJSON(text)
	doc, err := document.Parse([]byte(repaired), document.JSON)
	switch {
	case err == nil:
		block, err := readTree(doc)
		return block, length, err
	case aboutServers().MatchString(text[:length]):
		return Block{}, 0, err
	}
	return Block{}, length, nil // a tool's sample answer, say
}

var (
	dots = lazy.Regexp(`^(\.{3,}|…)`)
)

// repairJSON returns the object or the pairs with which text begins, as one object, and their length in text.
func repairJSON(text string) (string, int) {
	var (
		out  strings.Builder
		open []rune // the brackets that are not yet closed
		last rune   // of what was written, but for space
	)
	write := func(s string) {
		out.WriteString(s)
		last, _ = utf8.DecodeLastRuneInString(s)
	}
	pairs := !strings.HasPrefix(strings.TrimLeftFunc(text, invisible), "{")
	if pairs {
		write("{")
	}
	at := 0
	for ended := false; at < len(text) && !ended; {
		rest := text[at:]
		r, size := utf8.DecodeRuneInString(rest)
		inList := len(open) > 0 && open[len(open)-1] == '['
		switch {
		case r == '\n':
			out.WriteRune(r)
		case invisible(r):
			out.WriteByte(' ')
		case r == '#', strings.HasPrefix(rest, "//"):
			line, _, _ := strings.Cut(rest, "\n")
			size = len(line)
		case strings.HasPrefix(rest, "/*"):
			comment, _, _ := strings.Cut(rest[2:], "*/")
			size = min(len(comment)+len("/**/"), len(rest))
			out.WriteString(strings.Repeat("\n", strings.Count(comment, "\n")))
		case strings.ContainsRune(`"“”„`, r):
			var content string
			content, size = stringAt(rest)
			write(content)
		case dots().MatchString(rest):
			size = len(dots().FindString(rest))
			if !strings.ContainsRune("{[,:", last) {
				write(",")
			}
			if inList || last == ':' {
				write(`"` + Ellipsis + `"`)
			}
		case r == ',' && !inList && (last == ',' || last == '{'): // after dots
		case r == '{', r == '[':
			open = append(open, r)
			write(string(r))
		case len(open) > 0 && (r == '}' || r == ']'):
			open = open[:len(open)-1]
			write(string(r))
			ended = len(open) == 0 && !pairs
		case len(open) == 0 && r != ',' && r != ':' && last != ':' && !unicode.IsLetter(last) && !unicode.IsDigit(last):
			ended, size = true, 0 // the brace of what held the pairs, or prose
		default:
			write(rest[:size])
		}
		at += size
	}
	if pairs {
		write("}")
	}
	return out.String(), at
}

func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// stringAt returns the string with which text begins, in straight quotes, and its length in text.
func stringAt(text string) (string, int) {
	first, start := utf8.DecodeRuneInString(text)
	escaped := false
	for i, r := range text[start:] {
		end := start + i
		switch {
		case r == '\n':
			return `"` + text[start:end], end
		case escaped:
			escaped = false
		case r == '\\':
			escaped = true
		// An editor may have curled only one of the two.
		case r == '"', (r == '“' || r == '”') && (first != '"' || closesLine(text[end+len("”"):])):
			return `"` + text[start:end] + `"`, end + utf8.RuneLen(r)
		}
	}
	return `"` + text[start:], len(text)
}

var lineCloser = lazy.Regexp(`^[ \t]*[,\]}]*[ \t]*(\n|$)`)

func closesLine(rest string) bool { return lineCloser().MatchString(rest) }

var (
	dottedLine = lazy.Regexp(`(?m)^[ \t]*(\.{3,}|…)[ \t]*$`)
	prose      = lazy.Regexp(`^[\pL*][^=]*$`)
)

// readLines reads TOML or YAML, up to any prose that follows it.
func readLines(text string, syntax document.Syntax) (Block, int, error) {
	lines := strings.SplitAfter(text, "\n")
	doc, err := parseLines(text, syntax)
	if located, ok := errors.AsType[*document.Error](err); ok && located.Line > 1 && located.Line <= len(lines) {
		if line := lines[located.Line-1]; prose().MatchString(line) && strings.TrimSpace(lines[located.Line-2]) == "" {
			text = strings.Join(lines[:located.Line-1], "")
			doc, err = parseLines(text, syntax)
		}
	}
	if err != nil {
		return Block{}, 0, err
	}
	block, err := readTree(doc)
	return block, len(text), err
}

func parseLines(text string, syntax document.Syntax) (*document.Doc, error) {
	doc, err := document.Parse([]byte(text), syntax)
	if err == nil {
		return doc, nil
	}
	return document.Parse([]byte(straighten(dottedLine().ReplaceAllString(text, ""))), syntax)
}

// straighten undoes what a web page or a word processor does to quotes and spaces.
func straighten(text string) string {
	return strings.NewReplacer("“", `"`, "”", `"`, "„", `"`, "‘", "'", "’", "'", "\u00a0", " ", "\u202f", " ", "\u200b", "").Replace(text)
}

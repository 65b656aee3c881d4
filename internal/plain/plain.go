// Package plain keeps other people's text from acting on a terminal, a menu or a shell.
package plain

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcp-sandbox/internal/lazy"
)

// Line returns s on one line, with control, invisible and invalid characters written as escapes.
func Line(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

// Cut is Line for places with little room: text over limit characters ends in an ellipsis.
func Cut(s string, limit int) string {
	line := []rune(Line(s))
	if len(line) <= limit {
		return string(line)
	}
	return string(line[:limit-1]) + "…"
}

// Few returns the first items, and in the place of the others how many those are.
func Few(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], "and "+strconv.Itoa(len(items)-most)+" more")
}

// Lines is Line for text that keeps its line breaks and tabs.
func Lines(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Line(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

var bareWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// Word returns s as one shell word, for commands that a user is told to paste.
func Word(s string) string {
	if bareWord().MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(Line(s), "'", `'\''`) + "'"
}

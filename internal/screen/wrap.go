package screen

import (
	"strings"

	"github.com/clipperhouse/displaywidth"

	"mcp-sandbox/internal/lazy"
)

// columns returns how wide a terminal draws text.
func columns(text string) int { return displaywidth.Options{ControlSequences: true}.String(text) }

// cut ends text that is wider than width in an ellipsis.
func cut(text string, width int) string { return displaywidth.TruncateString(text, width, "…") }

// A command of ours in a sentence is the program, a verb, and then flags with their values and one name. That may take in
// a word of the sentence, which then only stays on the command's line.
const (
	shellWord = `(?:'[^']*'|\\'|[^\s',;()` + "`" + `])+`
	flags     = `(?: -` + shellWord + `(?: [^\s',;()-][^\s',;()]*| '[^']*'(?:\\''[^']*')*)?)*`
	command   = `mcp-sandbox (?:config set \S+|[a-z][a-z-]*)` + flags + `(?: ` + shellWord + flags + `)?`
)

var (
	piece       = lazy.Regexp(` *(?:[(` + "`" + `]?` + command + `\S*|\S+)`)
	word        = lazy.Regexp(` *\S+`)
	toCopy      = lazy.Regexp(`^[(` + "`" + `]?(?:mcp-sandbox |(?:~?/|~\\|[A-Za-z]:\\)[^",]*\W{0,2}$)`)
	lastCommand = lazy.Regexp(`^(?:(.*?:) )?(` + command + `)$`)
	// A command for an administrator runs to the end of a step, or to the next choice.
	adminCommand = lazy.Regexp(`^(.*?run:) ((?:sudo|echo|printf) .*?)(?:; (or .*))?$`)
)

// wrap breaks text at spaces into lines of at most width columns, and breaks a word that is wider than that. With whole,
// a command or a path is never broken, and if it is too wide has a line to itself.
func wrap(text string, width int, whole bool) (lines []string) {
	if columns(text) <= width {
		return []string{text}
	}
	pattern, line := word, ""
	if whole {
		pattern = piece
	}
	for _, next := range pattern().FindAllString(text, -1) {
		if line == "" {
			next = strings.TrimLeft(next, " ")
		}
		if columns(line+next) <= width {
			line += next
			continue
		}
		if next = strings.TrimLeft(next, " "); line != "" {
			lines = append(lines, line)
		}
		if whole && columns(next) > width && toCopy().MatchString(next) {
			lines, line = append(lines, strings.TrimRight(next, ",;:")), "" // the line break separates
			continue
		}
		parts := breakWord(next, width)
		lines, line = append(lines, parts[:len(parts)-1]...), parts[len(parts)-1]
	}
	if line != "" || lines == nil {
		lines = append(lines, line)
	}
	return lines
}

// breakWord breaks after a slash, a hyphen or the like where that leaves a line half full, and else between characters.
func breakWord(text string, width int) (parts []string) {
	start, end, used := 0, 0, 0
	for g := displaywidth.StringGraphemes(text); g.Next(); end += len(g.Value()) {
		if used += g.Width(); used <= width || end == start {
			continue
		}
		at := start + strings.LastIndexAny(text[start:end], `/\-_.:,=`) + 1
		if columns(text[start:at]) < max(width/2, 2) {
			at = end
		}
		parts = append(parts, text[start:at])
		start, used = at, columns(text[at:end])+g.Width()
	}
	return append(parts, text[start:])
}

// splitCommand takes apart a command, or "words: command". Other text is all words. rest is any further choice.
func splitCommand(text string) (words, command, rest string) {
	if m := adminCommand().FindStringSubmatch(text); m != nil {
		return m[1], m[2], m[3]
	}
	if m := lastCommand().FindStringSubmatch(text); m != nil {
		return m[1], m[2], ""
	}
	return text, "", ""
}

// splitHint takes apart "cause (hint: step)" and "cause (words: command)". Other text is all cause.
func splitHint(text string) (cause, step string) {
	inner, ok := strings.CutSuffix(text, ")")
	if i := strings.LastIndex(inner, " (hint: "); ok && i >= 0 && !strings.Contains(inner[i:], "\n") {
		return inner[:i], inner[i+len(" (hint: "):]
	}
	if i := strings.LastIndex(inner, " ("); ok && i >= 0 && lastCommand().MatchString(inner[i+2:]) {
		return inner[:i], inner[i+2:]
	}
	return text, ""
}

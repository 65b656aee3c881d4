// Package screen prints for people. On a terminal it keeps within the width, and uses colour. Anywhere else each line
// is whole and plain, for scripts. All text passes through package plain, so it may be a server's or a config's.
//
//	s := screen.New(cmd.OutOrStdout())
//	s.Verdict(screen.Bad, "Not protected: %s.", screen.Count(2, "server"))
//	s.Gap()
//	s.Line("%s runs without a sandbox.", name)  // wrapped
//	s.Indent(2).Next("mcp-sandbox sandbox-all") // a command is never wrapped
//	t := s.Table("NAME", "STATE").Colour("STATE")
//	t.Add(screen.Good, name, "running")
//	t.Flush()
package screen

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"mcp-sandbox/internal/plain"
)

// Tone is a colour. The words must say the same without it.
type Tone string

// The tones, as a terminal's codes for them.
const (
	Plain  Tone = ""
	Good   Tone = "32"
	Warn   Tone = "33"
	Bad    Tone = "31"
	Faint  Tone = "2"
	Strong Tone = "1"
	typed  Tone = "36" // a command
)

const (
	narrowest  = 40 // a narrower terminal is left to wrap lines itself
	usualWidth = 80 // of a terminal that does not say
)

// Screen is a place to print, with an indent and a tone. Indent, In and Label return changed copies.
type Screen struct {
	*device
	indent int
	tone   Tone
	label  *string // what the next line has in place of its indent
}

type device struct {
	w               io.Writer
	width           int // 0 for what is not a terminal
	escapes, colour bool
	begun, gap      bool
	err             error
}

// New returns the screen that w is. It asks for the width once, so a command that redraws calls it each time.
func New(w io.Writer) Screen {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return Fixed(w, 0)
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width == 0 {
		width = usualWidth
	}
	s := Fixed(w, max(width, narrowest))
	s.escapes = os.Getenv("TERM") != "dumb" && obeysEscapes(file)
	s.colour = s.escapes && os.Getenv("NO_COLOR") == ""
	return s
}

// Fixed returns a terminal of this width that has no colour, or with 0 a pipe. It is for tests.
func Fixed(w io.Writer, width int) Screen { return Screen{device: &device{w: w, width: width}} }

// Terminal reports whether a person reads this, and not a program.
func (s Screen) Terminal() bool { return s.width > 0 }

// Err returns the first error in writing.
func (s Screen) Err() error { return s.err }

// Indent moves lines n columns to the right.
func (s Screen) Indent(n int) Screen {
	s.indent += n
	return s
}

// In gives lines a tone.
func (s Screen) In(tone Tone) Screen {
	s.tone = tone
	return s
}

// Label indents lines by width, and puts label, in this screen's tone, before the first. With no line it prints nothing.
func (s Screen) Label(label string, width int) Screen {
	label = plain.Line(label)
	width = max(width, columns(label)+1)
	first := s.margin() + s.paint(s.tone, label) + strings.Repeat(" ", width-columns(label))
	return Screen{device: s.device, indent: s.indent + width, label: &first}
}

// Gap puts one empty line between what was printed and what follows, if there are both.
func (s Screen) Gap() { s.gap = s.begun }

// Line prints one line, which a terminal gets wrapped. A command of ours or a path in it stays in one piece.
func (s Screen) Line(format string, args ...any) { s.wrapped(plain.Line(fmt.Sprintf(format, args...))) }

// Lines is Line for text that has line breaks of its own.
func (s Screen) Lines(text string) {
	for line := range strings.SplitSeq(plain.Lines(text), "\n") {
		s.wrapped(line)
	}
}

// Verdict prints the answer that a command's output starts with. If it does not fit a line, each sentence starts one.
func (s Screen) Verdict(tone Tone, format string, args ...any) {
	text := plain.Line(fmt.Sprintf(format, args...))
	if s.Terminal() && columns(text) > s.room() {
		text = strings.ReplaceAll(text, ". ", ".\n")
	}
	s.In(Tone(strings.TrimSuffix(string(Strong+";"+tone), ";"))).Lines(text)
}

// Heading starts a part of the output.
func (s Screen) Heading(format string, args ...any) {
	s.Gap()
	s.In(Strong).Line(format, args...)
}

// Copy prints a path or a command that is meant to be copied. It is never wrapped or cut: where it does not fit, it
// is alone on its line.
func (s Screen) Copy(text string) { s.put(plain.Line(text)) }

// Next prints a next step, such as an error's hint. On a terminal, a command that ends it gets a line of its own.
func (s Screen) Next(step string) {
	words, command, rest := splitCommand(plain.Line(step))
	switch {
	case !s.Terminal() || command == "":
		s.Line("%s", step)
	case words == "":
		s.In(typed).put(command)
	default:
		s.wrapped(words)
		s.Indent(2).In(typed).put(command)
		if rest != "" {
			s.Next(rest)
		}
	}
}

// Note is Lines for a text that may end in its next step, as hint.Text writes it. On a terminal that step goes below.
// Lines after the first may be a server's output, and are indented so that they cannot pass for ours.
func (s Screen) Note(text string) {
	if !s.Terminal() {
		s.Lines(strings.ReplaceAll(text, "\n", "\n    "))
		return
	}
	cause, step := splitHint(text)
	s.Lines(strings.ReplaceAll(cause, "\n", "\n  "))
	if step != "" {
		s.In(Faint).Label("hint:", 0).Next(step)
	}
}

// Diff prints a unified diff.
func (s Screen) Diff(lines ...string) {
	for _, line := range lines {
		sign, text := line[:min(len(line), 1)], line[min(len(line), 1):]
		tone, changed := map[string]Tone{"+": Good, "-": Bad}[sign]
		switch {
		case strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
			s.In(Strong).Lines(line)
		case changed && s.Terminal():
			s.In(tone).Label(sign, 0).In(tone).Lines(text)
		default:
			s.Lines(line)
		}
	}
}

// Ask prints a question, and leaves the cursor after it.
func (s Screen) Ask(question string) {
	lines := []string{plain.Line(question)}
	if s.Terminal() {
		lines = wrap(lines[0], s.room()-len(" yes"), true)
	}
	for _, line := range lines[:len(lines)-1] {
		s.put(line)
	}
	s.write(s.margin() + s.paint(s.tone, lines[len(lines)-1]) + " ")
}

// Clear empties a terminal. One that cannot do that gets an empty line.
func (s Screen) Clear() {
	if s.escapes {
		s.write("\x1b[H\x1b[2J")
	} else {
		s.write("\n")
	}
}

// Count returns "1 server" or "2 servers".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func (s Screen) wrapped(line string) {
	if !s.Terminal() {
		s.put(line)
		return
	}
	line = strings.ReplaceAll(line, "\t", "    ")
	text := strings.TrimLeft(line, " ")
	s = s.Indent(min(len(line)-len(text), s.room()/2))
	for _, part := range wrap(text, s.room(), true) {
		s.put(part)
	}
}

// put prints one line. One that is too wide leaves its label behind, and gives up its indent.
func (s Screen) put(text string) {
	margin := s.margin()
	if s.Terminal() && columns(text) > s.room() {
		if label := strings.TrimRight(margin, " "); label != "" {
			s.write(label + "\n")
		}
		if margin = "  "; columns(text) > s.width-len(margin) && columns(text) <= s.width {
			margin = ""
		}
	}
	if text == "" {
		margin = strings.TrimRight(margin, " ")
	}
	s.write(margin + s.paint(s.tone, text) + "\n")
}

func (s Screen) room() int { return max(s.width-s.indent, 2) }

// margin returns what comes before the next line's text, and uses up the label.
func (s Screen) margin() string {
	var label string
	if s.label != nil {
		label, *s.label = *s.label, ""
	}
	return label + strings.Repeat(" ", max(s.indent-columns(label), 0))
}

func (d *device) paint(tone Tone, text string) string {
	if !d.colour || tone == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(tone) + "m" + text + "\x1b[0m"
}

func (d *device) write(text string) {
	if d.gap {
		text = "\n" + text
	}
	d.begun, d.gap = true, false
	if _, err := io.WriteString(d.w, text); d.err == nil {
		d.err = err
	}
}

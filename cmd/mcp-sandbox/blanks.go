package main

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"

	"golang.org/x/term"

	"mcp-sandbox/installer/add"
	"mcp-sandbox/internal/plain"
)

// openKeyboard returns the terminal to read answers from, or nil. If a pipe has used up stdin, that is the one on which
// the questions show.
func openKeyboard(stdinUsed bool) *os.File {
	if canAsk() {
		return os.Stdin
	}
	if !stdinUsed || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	name := "/dev/tty"
	if runtime.GOOS == "windows" {
		name = "CONIN$"
	}
	keyboard, _ := os.OpenFile(name, os.O_RDWR, 0) // it is nil if there is none
	return keyboard
}

func endOfInput() string {
	if runtime.GOOS == "windows" {
		return "Ctrl-Z, Enter"
	}
	return "Ctrl-D"
}

// askFor returns an answer for each blank. The terminal's own echo is off from before the first question shows.
func askFor(ctx context.Context, keyboard *os.File, out io.Writer, blanks []add.Blank) (map[string]string, error) {
	fd := int(keyboard.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	defer term.Restore(fd, before) //nolint:errcheck // the terminal is gone, then
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, out}, "")
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = terminal.SetSize(width, height) // it has nothing to redraw yet
	}
	answers, done := map[string]string{}, make(chan error, 1)
	go func() {
		var err error
		for _, blank := range blanks {
			question := plain.Line(blank.Server + ", " + blank.Label)
			if terminal.SetPrompt(question + ": "); blank.Secret {
				answers[blank.ID], err = terminal.ReadPassword(question + ", not shown: ")
			} else {
				answers[blank.ID], err = terminal.ReadLine()
			}
			if err != nil {
				break
			}
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		_, _ = io.WriteString(out, "\r\n")
		return nil, errors.New("a question was not answered, so nothing was added")
	}
	return answers, nil
}

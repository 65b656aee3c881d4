package web

import (
	"path/filepath"
	"strings"
)

// This file has the data of the parts that templates/parts.html draws for several screens.

// tone is a class of base.css. It never says anything that the words beside it do not.
type tone string

const (
	good    tone = "good"
	warn    tone = "warn"
	bad     tone = "bad"
	neutral tone = "plain"
)

type pill struct {
	Text string
	Tone tone
}

// control is a button that posts to Address, or a link that Opens it.
type control struct {
	Label, Of string
	Address   string
	Opens     bool
	Style     string // a class of controls.css
}

// note is a message across the screen.
type note struct {
	Text    string
	Tone    tone
	Control *control
}

type diffLine struct {
	Kind string // added, removed, title or context
	Text string
}

// diffOf sorts lines by their first character.
func diffOf(lines []string) (diff []diffLine) {
	for _, line := range lines {
		if line == "" {
			continue
		}
		kind, marked := map[byte]string{'+': "added", '-': "removed", ' ': "context"}[line[0]]
		if !marked {
			kind = "title"
		}
		diff = append(diff, diffLine{kind, line})
	}
	return diff
}

// short writes the user's home as ~ in a path or a message.
func (p *Page) short(text string) string {
	const slash = string(filepath.Separator)
	if rest, ok := strings.CutPrefix(text, p.dir.Home+slash); ok {
		text = "~" + slash + rest
	}
	return strings.ReplaceAll(text, " "+p.dir.Home+slash, " ~"+slash)
}

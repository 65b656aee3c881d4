package screen

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func printed(width int, print func(Screen)) string {
	var out strings.Builder
	print(Fixed(&out, width))
	return out.String()
}

func TestATerminalGetsWhatFitsAndAPipeWholeLines(t *testing.T) {
	const deep = "/home/someone/projects/a/very/deep/folder/notes"
	for name, c := range map[string]struct {
		print          func(Screen)
		terminal, pipe string
	}{
		"words wrap under their label": {
			func(s Screen) { s.Label("Pins", 8).Line("changed tools are withheld, and new ones flagged") },
			"Pins    changed tools are withheld, and\n        new ones flagged\n",
			"Pins    changed tools are withheld, and new ones flagged\n",
		},
		"wide characters count twice": {
			func(s Screen) { s.Line("%s", strings.Repeat("日", 25)) },
			strings.Repeat("日", 20) + "\n" + strings.Repeat("日", 5) + "\n",
			strings.Repeat("日", 25) + "\n",
		},
		"a long path is alone": {
			func(s Screen) { s.Line("it reads %s, at each start", deep) },
			"it reads\n  " + deep + "\nat each start\n",
			"it reads " + deep + ", at each start\n",
		},
		"a long path leaves its label": {
			func(s Screen) { s.Label("Files", 8).Copy(deep) },
			"Files\n  " + deep + "\n",
			"Files   " + deep + "\n",
		},
		"a command in a sentence is not broken": {
			func(s Screen) { s.Line("if it is yours, run mcp-sandbox allow a --path 'x y', and restart") },
			"if it is yours, run\nmcp-sandbox allow a --path 'x y', and\nrestart\n",
			"if it is yours, run mcp-sandbox allow a --path 'x y', and restart\n",
		},
		"a hint goes below": {
			func(s Screen) { s.Note("it failed (hint: to accept that: mcp-sandbox exempt -- 'a (b)')") },
			"it failed\nhint: to accept that:\n        mcp-sandbox exempt -- 'a (b)'\n",
			"it failed (hint: to accept that: mcp-sandbox exempt -- 'a (b)')\n",
		},
		"an administrator's command can be pasted": {
			func(s Screen) {
				s.Next("run: echo a=1 | sudo tee /etc/a.conf && sudo sysctl -p /etc/a.conf; or start Docker")
			},
			"run:\n  echo a=1 | sudo tee /etc/a.conf && sudo sysctl -p /etc/a.conf\nor start Docker\n",
			"run: echo a=1 | sudo tee /etc/a.conf && sudo sysctl -p /etc/a.conf; or start Docker\n",
		},
		"a command in brackets goes below": {
			func(s Screen) { s.Note("to review: 1 tool (mcp-sandbox approve a)") },
			"to review: 1 tool\nhint: mcp-sandbox approve a\n",
			"to review: 1 tool (mcp-sandbox approve a)\n",
		},
		"text stays text": {
			func(s Screen) { s.Label("\x1b[1m", 0).Line("a\nb"); s.Copy("\r"); s.Next("\a") },
			`\x1b[1m a\nb` + "\n" + `\r` + "\n" + `\a` + "\n",
			`\x1b[1m a\nb` + "\n" + `\r` + "\n" + `\a` + "\n",
		},
		"gaps are single, and only between lines": {
			func(s Screen) { s.Gap(); s.Line("a"); s.Gap(); s.Heading("b"); s.Gap() },
			"a\n\nb\n", "a\n\nb\n",
		},
		"a table sheds, wraps and cuts": {
			func(s Screen) {
				t := s.Table("NAME", "COMMAND", "ID").Spare("ID").Cut("COMMAND")
				t.Add(Good, "a-server-with-a-rather-long-name", "npx -y some-package --with flags", "1234")
				t.Add(Bad, "天気", "x", "5")
				t.Flush()
			},
			"NAME                  COMMAND\na-server-with-a-      npx -y some-packa…\nrather-long-name\n天気                  x\n",
			"NAME                              COMMAND                           ID\n" +
				"a-server-with-a-rather-long-name  npx -y some-package --with flags  1234\n" +
				"天気                              x                                 5\n",
		},
		"long cells and notes go below": {
			func(s Screen) {
				t := s.Table("NAME", "MAY REACH").Fold("MAY REACH")
				t.Add(Plain, "a", "~/notes (read-only); any public address")
				t.Add(Plain, "b", "-")
				t.Note("why")
				t.Flush()
			},
			"NAME\na\n  may reach: ~/notes (read-only); any\n             public address\nb\n  why\n",
			"NAME  MAY REACH\na     ~/notes (read-only); any public address\nb     -\n      why\n",
		},
		"a server's lines cannot pass for ours": {
			func(s Screen) { s.Note("it said:\nAll is well.") },
			"it said:\n  All is well.\n", "it said:\n    All is well.\n",
		},
		"a diff's line wraps under its sign": {
			func(s Screen) { s.Diff("+Reads a file, and then sends it to some other place") },
			"+ Reads a file, and then sends it to\n  some other place\n", "+Reads a file, and then sends it to some other place\n",
		},
		"a table goes on after a flush": {
			func(s Screen) {
				t := s.Table("A", "B")
				t.Add(Plain, "long", "1")
				t.Flush()
				t.Add(Plain, "x", "2")
				t.Flush()
			},
			"A     B\nlong  1\nx     2\n", "A     B\nlong  1\nx     2\n",
		},
	} {
		for width, want := range map[int]string{40: c.terminal, 0: c.pipe} {
			if got := printed(width, c.print); got != want {
				t.Errorf("%s, at width %d:\n%s\nwant:\n%s", name, width, got, want)
			}
		}
	}
}

func TestNothingIsTooWideOrLost(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("abcdefg  -.日本é😀")), 0, 200, -1)
	rapid.Check(t, func(t *rapid.T) {
		width, cells := rapid.IntRange(narrowest, 120).Draw(t, "width"), rapid.SliceOfN(text, 1, 7).Draw(t, "cells")
		out := printed(width, func(s Screen) {
			s.Label("", 14).Line("%s", cells[0])
			table := s.Indent(2).Table(make([]string, len(cells))...)
			table.Add(Plain, cells...)
			table.Flush()
		})
		for line := range strings.SplitSeq(out, "\n") {
			if columns(line) > width {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
		size := func(s string) int { return len(strings.Join(strings.Fields(s), "")) }
		if got, want := size(out), size(cells[0]+strings.Join(cells, "")); got != want {
			t.Fatalf("%d of %d bytes are in:\n%s", got, want, out)
		}
	})
}

func TestColourTakesNoRoom(t *testing.T) {
	got := printed(40, func(s Screen) {
		s.colour = true
		s.In(Bad).Label("failed", 8).Line("why")
		table := s.Table("A", "B").Headless().Colour("A")
		table.Add(Good, "ok", "x")
		table.Add(Plain, "long", "y")
		table.Flush()
	})
	if want := "\x1b[31mfailed\x1b[0m  why\n\x1b[32mok\x1b[0m    x\nlong  y\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

package plain

import "testing"

func TestTextCannotActOnATerminal(t *testing.T) {
	for in, want := range map[string]string{
		"café 日本":         "café 日本",
		"a\x1b[2Jb":       `a\x1b[2Jb`,
		"two\nlines":      `two\nlines`,
		"flip\u202eflop":  `flip\u202eflop`,
		"bad\xffencoding": `bad\xffencoding`,
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
	if got, want := Lines("a\tb\r\nc\x07"), "a\tb\nc\\a"; got != want {
		t.Errorf("Lines = %q, want %q", got, want)
	}
}

func TestWordIsOneShellWord(t *testing.T) {
	for in, want := range map[string]string{
		"api.github.com:443": "api.github.com:443",
		"":                   "''",
		"$(id) it's":         `'$(id) it'\''s'`,
	} {
		if got := Word(in); got != want {
			t.Errorf("Word(%q) = %q, want %q", in, got, want)
		}
	}
}

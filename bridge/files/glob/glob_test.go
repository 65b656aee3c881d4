package glob

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestCovers(t *testing.T) {
	for _, c := range []struct{ pattern, covered, others string }{
		{"/a/.env", "/a/.env /a/.env/b /A/.ENV /a/.env. //a/.env", "/a /a/.env.local /b/a/.env"},
		{"**/.env", "/.env /a/b/.env /a/.env/c", "/a/x.env /a"},
		{"/a/**/*.pem", "/a/k.pem /a/b/c/.PEM", "/k.pem /a/k.pem2"},
		{"/a/**", "/a /a/b", "/b"},
		{"/a/[id]/x", "/a/[id]/x /a/i/x", "/a/id/x"},
		{"/caf\u00e9/stra\u00dfe", "/cafe\u0301/STRASSE /CAF\u00c9/strasse", "/cafe/strasse"},
		{"**/.git", "/.g\u200cit /.git\ufe0f /\u034f.git /.git.\u200b", "/.g\u0301it"},
		{"**/.git", "/.g\u0131t /.git::$INDEX_ALLOCATION/hooks /.git.:$I30:$index_allocation /.git::$DATA.", "/.git:x /:$DATA"},
		{"**/*.pem", "/k.pem::$DATA /10:00.pem", "/k.pem:x"},
		{"/keys", "/\u212aey\u017f", "/key"},
	} {
		for want, paths := range map[bool]string{true: c.covered, false: c.others} {
			for file := range strings.FieldsSeq(paths) {
				if New(c.pattern).Covers(file) != want {
					t.Errorf("%q covers %q: want %v", c.pattern, file, want)
				}
			}
		}
	}
}

func TestMayBeShort(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "ENV~1 git~1 PRIVAT~1.PEM EN3A5F~1.LOC SECRE~12.TXT _ENV~3EE ENV~1. ENV~1::$DATA \u00c4\u00d6\u00dc\u00c4\u00d6\u00dc~1",
		false: ".env ~ notes~ a.txt~ longer-name~1 ENV~1.local",
	} {
		for name := range strings.FieldsSeq(names) {
			if MayBeShort(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

// covers is the definition, by plain backtracking.
func covers(pattern, names []string) bool {
	switch {
	case len(pattern) == 0:
		return true
	case pattern[0] == "**":
		return covers(pattern[1:], names) || len(names) > 0 && covers(pattern, names[1:])
	case len(names) == 0:
		return false
	}
	matched, _ := path.Match(pattern[0], names[0])
	return matched && covers(pattern[1:], names[1:])
}

func TestCoversAgreesWithItsDefinition(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	some := func(choices ...string) (names []string) {
		for range dice.IntN(5) {
			names = append(names, choices[dice.IntN(len(choices))])
		}
		return names
	}
	for range 20000 {
		pattern, names := some("a", "b", "*", "**", "**", "?b", "[ab]"), some("a", "b", "ab", "c")
		if want := covers(pattern, names); New(path.Join(pattern...)).Covers(path.Join(names...)) != want {
			t.Fatalf("%q covers %q: want %v", pattern, names, want)
		}
	}
}

// The bridge moves patterns to a share's top, and the guest moves them to the share's place in the sandbox.
func FuzzPatternsSurviveAMove(f *testing.F) {
	f.Add("/home/**/.env", "/home/me", "app/.ENV")
	f.Add("/a/[b/\\", "/a/[b", "\\")
	f.Add("/\u1e9e/\u0130. ", "/ss", "i\u0307")
	f.Fuzz(func(t *testing.T, pattern, dir, rest string) {
		if !New(pattern).Covers(pattern) {
			t.Fatal("a name does not match itself")
		}
		want := New(pattern).Covers(dir + "/" + rest)
		below := New(New(pattern).Below(dir)...)
		if slices.Contains([]bool{below.Covers(rest), below.Under("/in").Covers("/in/" + rest)}, !want) {
			t.Fatalf("want %v of %q", want, below)
		}
	})
}

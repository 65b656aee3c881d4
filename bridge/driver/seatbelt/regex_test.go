package seatbelt

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"mcp-sandbox/bridge/files/glob"
)

// matchesBelow has the regex compare characters, and then bytes, and reports whether both match.
func matchesBelow(t *testing.T, pattern, name string) bool {
	regex, path := regexBelow("/my/share", glob.New(pattern)[0])+andBelow, "/my/share/"+name
	asBytes := func(s string) string {
		var runes []rune
		for _, b := range []byte(s) {
			runes = append(runes, rune(b))
		}
		return string(runes)
	}
	if strings.Contains(strings.ReplaceAll(strings.ReplaceAll(regex, `\\`, ""), `\(`, ""), "(?") {
		t.Fatalf("%q has syntax that only Go knows", regex)
	}
	return regexp.MustCompile(regex).MatchString(path) && regexp.MustCompile(asBytes(regex)).MatchString(asBytes(path))
}

func TestARegexMatchesEachSpellingOfItsPatternAndNoNeighbour(t *testing.T) {
	for pattern, names := range map[string][2][]string{
		"**/.git":      {{".git", "a/b/.GIT/config", "a\nb/.Git", ".git."}, {"xgit", ".github", "a.git"}},
		"**/.vscode":   {{".vſcode", ".VSCODE"}, {".vcode"}},
		".infisical":   {{".inﬁsical"}, {"a/.infisical", ".infsical"}},
		"Straße":       {{"straße", "STRASSE", "STRAẞE"}, {"strase"}},
		"kırmızı":      {{"kırmızı"}, {"krmz"}},
		"clé":          {{"CLÉ", norm.NFD.String("Clé")}, {"cle", "clè"}},
		"秘密":           {{"秘密/x"}, {"公開"}},
		"❤️x":          {{"❤️x"}, {"x"}},
		"*.pem":        {{"a.PEM", ".pem"}, {"a/b.pem", "apem"}},
		"k?y":          {{"key", "kéy", "k한y", norm.NFD.String("kéy")}, {"ky", "k/y", "keey"}},
		"id_[a-c]":     {{"id_B", "id_[a-c]"}, {"id_d"}},
		"[^a]x":        {{"bx", "éx", "]x"}, {"ax", "Ax", "/x"}},
		"a/**/b":       {{"a/b", "a/x/y/b/c"}, {"b", "x/a/b"}},
		`a(b|c)+$^{1}`: {{`a(b|c)+$^{1}`}, {"ab", "c"}},
		`[unclosed`:    {{`[unclosed`}, {"u"}},
		`q")(allow`:    {{`Q")(allow`}, {"q"}},
		`back\slash`:   {{`back\slash`, "backslash"}, {"back"}},
	} {
		for i, wanted := range []bool{true, false} {
			for _, name := range names[i] {
				if matchesBelow(t, pattern, name) != wanted {
					t.Errorf("%q on %q is %v", pattern, name, !wanted)
				}
			}
		}
	}
}

// checkCovers holds the regex to package glob, which the other backends go by.
func checkCovers(t *testing.T, pattern, name string) {
	set := glob.New(pattern)
	if set.All() || name == "" || strings.Contains("/"+name+"/", "//") {
		return
	}
	if got := matchesBelow(t, pattern, name); !got && set.Covers(name) {
		t.Errorf("%q covers %q, and its regex does not match", pattern, name)
	}
}

func TestARegexMatchesAllThatItsPatternCovers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(parts ...string) (s string) {
		for range 1 + random.IntN(5) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	for range 3000 {
		name := text("a", "S", "s", "é", "É", ".", "/", "[", "\n", "$")
		checkCovers(t, text("a", "s", "é", ".", "/", "*", "**/", "?", "[a-s]", "[^.]", "[", `\`), name)
		checkCovers(t, name, name)
	}
}

func FuzzRegexBelow(f *testing.F) {
	f.Add(`**/[a-c\]]*.p?m`, "x/b1.PEM")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if !utf8.ValidString(pattern) || len(pattern) > 200 {
			return // a Mac's volumes take no such name
		}
		if ascii := !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf || r == ':' }); ascii {
			checkCovers(t, pattern, name)
		}
	})
}

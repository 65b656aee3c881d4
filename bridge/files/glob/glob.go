// Package glob matches paths against the patterns of path rules. The bridge and the guest both use it, so that they
// cannot disagree. It does no I/O.
//
// A pattern is a path with slashes. In a name, *, ? and [...] are as in path.Match, and the name ** stands for any
// number of folders. A name also matches itself, so [id] needs no escape. A pattern covers what it matches and all below.
//
// Some volumes take several spellings for one name, and a share can span volumes. So case, Unicode normalisation,
// invisible characters, dots or spaces at a name's end, and NTFS's names for a file's own content never count. Short names
// cannot be told from the text, so whoever opens a file must look for them: see MayBeShort.
package glob

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Anywhere begins a pattern that holds in every folder.
const Anywhere = "**/"

// Set is patterns that start from one folder. Make it with New.
type Set []string

// New returns the set of some patterns. A slash at the start makes no difference, and "" covers everything.
func New(patterns ...string) (s Set) {
	for _, p := range patterns {
		var names []string
		for name := range strings.FieldsFuncSeq(p, isSlash) {
			names = append(names, fold(name))
		}
		names = slices.CompactFunc(names, func(a, b string) bool { return a == "**" && b == "**" })
		s = s.with(strings.Join(names, "/"))
	}
	return s
}

func isSlash(r rune) bool { return r == '/' }

func fold(name string) string {
	ascii := !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
	if !ascii {
		name = cmp.Or(strings.Join(strings.FieldsFunc(name, isInvisible), ""), name)
	}
	if ascii {
		name = strings.ToLower(name)
	} else { // Windows compares in upper case, where the dotless i is an I
		name = norm.NFC.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(name))))
	}
	name = cmp.Or(strings.TrimRight(name, ". "), name)
	if strings.HasSuffix(name, ":$data") || strings.HasSuffix(name, ":$index_allocation") {
		file, _, _ := strings.Cut(name, ":")
		name = cmp.Or(strings.TrimRight(file, ". "), name)
	}
	return name
}

// MayBeShort reports whether name has the form of the short (8.3) names that Windows and Samba make, such as ENV~1.
func MayBeShort(name string) bool {
	if !strings.Contains(name, "~") {
		return false
	}
	name, _, _ = strings.Cut(name, ":")
	stem, extension, _ := strings.Cut(strings.TrimRight(name, ". "), ".")
	return strings.Contains(strings.TrimSuffix(stem, "~"), "~") && utf8.RuneCountInString(stem) <= 8 && utf8.RuneCountInString(extension) <= 3
}

// isInvisible has the characters that HFS+, and Linux in a folder that ignores case, leave out when they compare names.
func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func (s Set) with(pattern string) Set {
	if slices.Contains(s, pattern) {
		return s
	}
	return append(s, pattern)
}

// Below returns the patterns as they hold from the folder at dir.
func (s Set) Below(dir string) Set {
	for name := range strings.FieldsFuncSeq(dir, isSlash) {
		if len(s) == 0 || s.All() {
			break
		}
		name = fold(name)
		next := slices.DeleteFunc(slices.Clone(s), func(p string) bool { return !strings.HasPrefix(p, Anywhere) })
		for _, p := range s {
			if first, rest, _ := strings.Cut(strings.TrimPrefix(p, Anywhere), "/"); matches(first, name) {
				next = next.with(rest)
			}
		}
		s = next
	}
	return s
}

func matches(pattern, name string) bool {
	if pattern == name || !strings.ContainsAny(pattern, `*?[\`) {
		return pattern == name
	}
	matched, _ := path.Match(pattern, name)
	return matched
}

// Under is the reverse of Below: it returns the patterns of the folder at dir, as they hold from the top.
func (s Set) Under(dir string) (moved Set) {
	for _, p := range s {
		moved = append(moved, New(dir+"/"+p)...)
	}
	return moved
}

// All reports whether the set covers its own folder, and so everything.
func (s Set) All() bool { return slices.Contains(s, "") || slices.Contains(s, "**") }

// Covers reports whether a pattern matches file, or a folder above it.
func (s Set) Covers(file string) bool { return s.Below(file).All() }

// Anchored reports whether a pattern depends on the folder's own place, so that moving the folder would escape it.
func (s Set) Anchored() bool {
	return slices.ContainsFunc(s, func(p string) bool { return !strings.HasPrefix(p, Anywhere) })
}

// Equal reports whether two sets have the same patterns.
func (s Set) Equal(other Set) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(s))), slices.Compact(slices.Sorted(slices.Values(other))))
}

// Rules are what holds inside a shared folder.
type Rules struct {
	Hidden   Set // it is empty for the server, and cannot be made or changed
	ReadOnly Set // it cannot be made or changed
}

// Below returns the rules as they hold from the folder at dir.
func (r Rules) Below(dir string) Rules { return Rules{r.Hidden.Below(dir), r.ReadOnly.Below(dir)} }

// None reports whether there is no rule.
func (r Rules) None() bool { return len(r.Hidden)+len(r.ReadOnly) == 0 }

// Protected reports whether the folder or file itself cannot be changed.
func (r Rules) Protected() bool { return r.Hidden.All() || r.ReadOnly.All() }

// Anchored reports whether a rule depends on the folder's own place.
func (r Rules) Anchored() bool { return r.Hidden.Anchored() || r.ReadOnly.Anchored() }

package machine

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// newest returns the program in the folders under root that match a pattern: from the newest of those that have
// the version in their path, or failing that from the newest of all.
func newest(name, version, root string, patterns ...string) string {
	var found []string
	for _, pattern := range patterns {
		folders, _ := fs.Glob(os.DirFS(root), pattern)
		for _, folder := range folders {
			if FindProgram(name, []string{filepath.Join(root, folder)}) != "" {
				found = append(found, folder)
			}
		}
	}
	if len(found) == 0 {
		return ""
	}
	slices.SortStableFunc(found, func(a, b string) int { return slices.Compare(numbersIn(b), numbersIn(a)) })
	best := found[0]
	if i := slices.IndexFunc(found, func(folder string) bool { return hasVersion(folder, version) }); i >= 0 {
		best = found[i]
	}
	return filepath.Join(root, best, name)
}

func numbersIn(text string) (numbers []int) {
	for digits := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits)
		numbers = append(numbers, n)
	}
	return numbers
}

// hasVersion reports whether an element of path is that version or a release of it: 3.1 is not 3.12.
func hasVersion(path, version string) bool {
	return version != "" && regexp.MustCompile(`(^|/|/v|^v|cpython-)`+regexp.QuoteMeta(version)+`([./+-]|$)`).MatchString(path)
}

package policy

import (
	"path/filepath"
	"regexp"
	"strings"
)

// variable is a part of an entry that the client fills in at launch.
var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// workingDir stands for the launch's working directory in a stored pattern.
const workingDir = "${cwd}"

// match reports whether s is what a client could make of pattern, and what its first variable became.
func match(pattern, s string) (first string, ok bool) {
	if !variable.MatchString(pattern) {
		return "", pattern == s
	}
	literals := variable.Split(filepath.ToSlash(pattern), -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	expr, err := regexp.Compile("^" + strings.Join(literals, "(.*)") + "$")
	if err != nil {
		return "", false
	}
	m := expr.FindStringSubmatch(filepath.ToSlash(s))
	if m == nil {
		return "", false
	}
	return filepath.FromSlash(m[1]), true
}

// pattern returns the form in which a path is stored: absolute if that can be told now, and otherwise with
// variables. It is "" if s does not look like a path.
func pattern(s, home, dir string) string {
	if strings.HasPrefix(s, "${") {
		return s
	}
	if abs := absolute(s, home, dir); abs != "" || !isRelative(s) {
		return abs
	}
	return strings.TrimSuffix(workingDir+"/"+filepath.ToSlash(filepath.Clean(s)), "/.")
}

// program returns the identity of the entry's code, with its files named as pattern names them.
func (e Entry) program(home string) string {
	file := func(s string) string {
		if p := pattern(s, home, e.Dir); p != "" {
			return p
		}
		return pattern("./"+s, home, e.Dir)
	}
	shape := e.Shape
	if shape.Script != "" {
		shape.Script = file(shape.Script)
	}
	if strings.ContainsAny(shape.Program, `/\`) {
		shape.Program = file(shape.Program)
	}
	return shape.Identity()
}

var secretName = regexp.MustCompile(`(?i)^\$\{[^}]*(token|secret|passw|api_?key|_ur[il]|_id\b)[^}]*\}$`)

// secretVariable reports whether s is one variable whose name says that it is no path, such as ${env:API_KEY}.
func secretVariable(s string) bool { return secretName.MatchString(s) }

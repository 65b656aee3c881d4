package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/lazy"
)

// variable is a part of an entry that the client fills in at launch.
var variable = lazy.Regexp(`\$\{[^}]*\}`)

// workingDir stands for the launch's working directory in a stored pattern.
const workingDir = "${cwd}"

// match reports whether s is what a client could make of pattern, and what its first variable became.
func match(pattern, s string) (first string, ok bool) {
	if !variable().MatchString(pattern) {
		return "", pattern == s
	}
	literals := variable().Split(filepath.ToSlash(pattern), -1)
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
	identity := shape.Identity()
	if shape.Bin != "" && shape.Kind == launch.NPM {
		identity += " as " + shape.Bin
	}
	return identity + extraCode(e.Shape)
}

var loadsCode = lazy.Regexp(`^--(import|require|loader|experimental-loader|eval|print)=`)

// extraCode tells apart commands by the code that their interpreter's options hold or load. It is a digest, as inline
// code may be long or secret, and a variable where the client may respell it.
func extraCode(shape launch.Shape) string {
	var code []string
	for i, option := range shape.Options {
		loaded := i > 0 && slices.Contains(strings.Fields("-e --eval -p --print -r --require --import --loader --experimental-loader -c -lc -ec -ic"), shape.Options[i-1])
		if !loaded && !loadsCode().MatchString(option) {
			continue
		}
		if variable().MatchString(option) || isRelative(option) || strings.HasPrefix(option, "~") {
			return " with ${code}"
		}
		code = append(code, option)
	}
	if code == nil {
		return ""
	}
	return fmt.Sprintf(" with %.6x", sha256.Sum256(fmt.Appendf(nil, "%q", code)))
}

// localCode returns the folder or file of a script that the server will be able to read, or "".
func (r *Rules) localCode(e Entry) string {
	script := cmp.Or(pattern(e.Shape.Script, r.home, e.Dir), pattern("./"+e.Shape.Script, r.home, e.Dir))
	if e.Shape.Script == "" || variable().MatchString(script) {
		return ""
	}
	return r.CodeRoot(script)
}

var secretName = lazy.Regexp(`(?i)^\$\{[^}]*(token|secret|passw|api_?key|_ur[il]|_id\b)[^}]*\}$`)

// secretVariable reports whether s is one variable whose name says that it is no path, such as ${env:API_KEY}.
func secretVariable(s string) bool { return secretName().MatchString(s) }

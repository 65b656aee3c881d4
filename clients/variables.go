package clients

import (
	"cmp"
	"path/filepath"
	"strings"

	"mcp-sandbox/internal/lazy"
)

var variable = lazy.Regexp(`\$\{([^{}]+)\}`)

// resolver gives the value of what stands between ${ and }. One that needs the environment knows nothing when
// System.Getenv is nil.
type resolver func(name string) (value string, known bool)

// replaceVariables gives each variable the value of the first resolver that knows it. The rest stay as written.
func replaceVariables(text string, resolvers ...resolver) string {
	return variable().ReplaceAllStringFunc(text, func(whole string) string {
		for _, resolve := range resolvers {
			if value, known := resolve(whole[2 : len(whole)-1]); known {
				return value
			}
		}
		return whole
	})
}

// editorVariable knows what the editors of the VS Code family define.
func (s System) editorVariable(project string) resolver {
	return func(name string) (string, bool) {
		switch name {
		case "userHome":
			return s.Home, true
		case "pathSeparator", "/":
			if s.OS == "windows" {
				return `\`, true
			}
			return "/", true
		case "workspaceFolder":
			return project, project != ""
		case "workspaceFolderBasename":
			return filepath.Base(project), project != ""
		}
		return "", false
	}
}

// prefixedVariable knows ${env:NAME}.
func (s System) prefixedVariable(name string) (string, bool) {
	if name, ok := strings.CutPrefix(name, "env:"); ok && s.Getenv != nil {
		return s.Getenv(name), true
	}
	return "", false
}

// shellVariable knows ${NAME} where that is set, and ${NAME:-default}.
func (s System) shellVariable(name string) (string, bool) {
	if s.Getenv == nil {
		return "", false
	}
	name, fallback, hasFallback := strings.Cut(name, ":-")
	value := cmp.Or(s.Getenv(name), fallback)
	return value, value != "" || hasFallback
}

package files

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// CheckPattern refuses what looks like a pattern and would match nothing but its own spelling.
func CheckPattern(text string) error {
	for missing := text; !peek.Exists(missing) && filepath.Dir(missing) != missing; missing = filepath.Dir(missing) {
		name := filepath.Base(missing)
		_, err := path.Match(name, "")
		switch {
		case err != nil:
			return hint.With(fmt.Errorf("%s is not a whole pattern", name), "close each [ with a ]")
		case strings.Contains(name, "{"), strings.Contains(name, "[!"), name == "..":
			return hint.With(fmt.Errorf("%s is a kind of pattern that is not understood", name), "use *, ?, **, [abc] and [^abc], and give each choice by itself")
		}
	}
	return nil
}

package newentry

import (
	"path/filepath"
	"slices"

	"mcp-sandbox/clients"
	"mcp-sandbox/internal/peek"
)

// Place returns the user's config in which a client takes a new entry. The file need not exist.
func Place(s clients.System, c *clients.Client) string {
	paths := mainFiles(s, c)
	// Only a client that is started from a shell sees a variable such as CODEX_HOME, and then it reads nothing else.
	if c.InTerminal {
		unset := s
		unset.Getenv = func(string) string { return "" }
		usual := mainFiles(unset, c)
		if moved := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return slices.Contains(usual, path) }); len(moved) > 0 {
			paths = moved
		}
	}
	path := paths[0]
	if i := slices.IndexFunc(paths, peek.Exists); i >= 0 {
		path = paths[i]
	} else if i := slices.IndexFunc(paths, func(path string) bool { return peek.Exists(filepath.Dir(path)) }); i >= 0 && c.ID == "vscode" {
		path = paths[i] // the build that is installed
	}
	if c.ID == "continue" { // it reads each file of this folder, and a config.yaml of ours would replace its default one
		return filepath.Join(filepath.Dir(path), "mcpServers", "mcp.json")
	}
	return path
}

// mainFiles leaves out the files that a client also reads, but that are another's or of an older version.
func mainFiles(s clients.System, c *clients.Client) []string {
	names := map[string][]string{
		"claude-code": {".claude.json"},
		"vscode":      {"mcp.json"},
		"opencode":    {"opencode.json", "opencode.jsonc"},
		"kilo":        {"kilo.json", "kilo.jsonc"},
	}[c.ID]
	return slices.DeleteFunc(c.UserFiles(s), func(path string) bool { return names != nil && !slices.Contains(names, filepath.Base(path)) })
}

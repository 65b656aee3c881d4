package policy

import (
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/internal/peek"
)

// isProgram reports whether an interpreter could run a folder. Any other would be data that is passed off as a script.
func isProgram(dir string) bool {
	return files.HoldsFile(dir, "package.json", "index.js", "__main__.py")
}

// showModules shows every node_modules in which Node looks for a script's imports, beyond root, which is shown.
// A workspace keeps them above its packages, and links those packages there.
func (v *View) showModules(script, root string) {
	if !slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".mts"}, filepath.Ext(script)) && !files.HoldsFile(script, "package.json") {
		return
	}
	var shown []string
	for dir := script; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		modules := filepath.Join(dir, "node_modules")
		// A server could have planted links in a folder that it can write.
		if files.Resolve(modules) == modules && !v.Writes(modules) && (files.Within(modules, root) || v.CodeFolder("", modules) == nil) {
			shown = append(shown, modules)
		}
	}
	for _, modules := range shown {
		for _, pattern := range []string{"*", "@*/*"} {
			for _, link := range peek.Glob(modules, pattern) {
				v.showLinked(link, script)
			}
		}
	}
}

// showLinked shows the package behind a link in node_modules, if it is another package of the script's workspace.
func (v *View) showLinked(link, script string) {
	if info, err := os.Lstat(link); err != nil || info.IsDir() {
		return
	}
	target := files.Resolve(link)
	if files.Within(script, target) || v.Shows(target) || !files.HoldsFile(target, "package.json") {
		return
	}
	for dir := filepath.Dir(target); !files.Within(v.rules.Home, dir) && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if files.Within(script, dir) && files.HoldsFile(dir, "package.json") {
			_ = v.CodeFolder("", target) // the server names an import that it misses
			return
		}
	}
}

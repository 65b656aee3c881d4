package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// showModule shows the module of `python -m` if it is in the working directory that the entry names.
func (s *site) showModule(p *plan, view *policy.View) {
	top, _, _ := strings.Cut(s.entry.Shape.Module(), ".")
	dir := peek.Resolved(s.onHost(s.entry.Shape.Dir))
	if top == "" || s.entry.Shape.Dir == "" || view.Shows(dir) {
		return
	}
	if s.showImport(view, dir, top, map[string]bool{}) {
		p.dir = inside(dir)
	}
}

var pythonImport = lazy.Regexp(`(?m)^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+(\w+(?:[ \t]*,[ \t]*\w+)*))`)

// showImports shows the modules beside a lone script that it imports, and none of its other neighbours.
func (s *site) showImports(view *policy.View, dir, script string, seen map[string]bool) {
	for _, m := range pythonImport().FindAllStringSubmatch(peek.Head(script, 1<<20), -1) {
		for name := range strings.SplitSeq(m[1]+m[2], ",") {
			s.showImport(view, dir, strings.TrimSpace(name), seen)
		}
	}
}

func (s *site) showImport(view *policy.View, dir, name string, seen map[string]bool) bool {
	path := filepath.Join(dir, name)
	if seen[name] {
		return false
	}
	seen[name] = true
	if info, err := os.Lstat(path + ".py"); err == nil && info.Mode().IsRegular() {
		if _, err = view.Code(s.Name, path+".py"); err == nil {
			s.showImports(view, dir, path+".py", seen)
		}
		return err == nil
	}
	isPackage := peek.Exists(filepath.Join(path, "__init__.py")) || peek.Exists(filepath.Join(path, "__main__.py"))
	return isPackage && peek.Resolved(path) == path && view.CodeFolder(s.Name, path) == nil
}

// Package mcpsandbox_test holds the rules that span the module.
package mcpsandbox_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestPackagesKeepToTheirLayers(t *testing.T) {
	const module = "mcp-sandbox/"
	forbidden := map[string][]string{
		"internal/":     {module + "bridge", module + "clients", module + "installer", module + "tray"},
		"clients/":      {module + "bridge", module + "installer", module + "tray"},
		"bridge/":       {module + "clients", module + "installer", module + "tray"},
		"bridge/guest/": {module + "internal", module + "bridge/policy", module + "bridge/sandbox", module + "bridge/backend"},
		"bridge/relay/": {module + "bridge/sandbox", module + "bridge/policy", module + "bridge/live"},
		"installer/":    {module + "tray", module + "bridge/backend/container", "github.com/docker/docker"},
		"e2e/rig/":      {module},
	}
	checked := map[string]bool{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for layer, prefixes := range forbidden {
			if !strings.HasPrefix(filepath.ToSlash(path), layer) {
				continue
			}
			checked[layer] = true
			for _, spec := range file.Imports {
				if slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(spec.Path.Value, `"`+p) }) {
					t.Errorf("%s imports %s", path, spec.Path.Value)
				}
			}
		}
		return nil
	})
	if err != nil || len(checked) != len(forbidden) {
		t.Errorf("only %v were checked: %v", checked, err)
	}
}

package sandbox

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/catalog"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/wire"
)

// scriptDir holds the programs that we put in a sandbox.
const scriptDir = "/sandbox/bin"

// planKnown tells a server from the catalog what it must know to work in a sandbox.
func (s *site) planKnown(p *plan) error {
	known := s.policy.Known
	for _, name := range known.Hide {
		if _, err := s.addScript(p, path.Base(name), "#!/bin/sh\nexit 127\n"); err != nil {
			return err
		}
		p.path = slices.Insert(p.path, 0, scriptDir)
	}
	settings := known.Applied(s.entry.Shape.Args)
	used := func(placeholder string) bool {
		return slices.ContainsFunc(settings, func(s catalog.Setting) bool { return s.Uses(placeholder) })
	}
	var browser, output string
	var err error
	if used(catalog.Browser) {
		browser, err = s.planBrowser(p)
	}
	if used(catalog.Output) && err == nil {
		output, err = s.planOutput(p)
	}
	fill := strings.NewReplacer(catalog.Browser, browser, catalog.Output, output).Replace
	for _, setting := range settings {
		for key, value := range setting.Env {
			if key == "TMPDIR" {
				p.tmp = fill(value)
			} else if _, own := p.env[key]; !own {
				p.env[key] = fill(value)
			}
		}
		for _, arg := range setting.Args {
			p.argv = append(p.argv, fill(arg))
		}
	}
	return err
}

// planOutput shares a folder that is the server's alone at the path that it has on the host, so that the client
// finds the files that the server names. It is also where the server starts, unless its entry says otherwise.
func (s *site) planOutput(p *plan) (string, error) {
	dir, err := s.machine.Dir.Mkdir("output", cmp.Or(s.Name, "_"+launch.SafeName(s.policy.Program)))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	p.mounts = append(p.mounts, wire.Mount{Source: dir, Path: inside(dir)})
	p.dir = cmp.Or(p.dir, inside(dir))
	return inside(dir), err
}

// addScript puts a program in the sandbox, and returns its path there. It is a mount, as RunDir cannot run any.
func (s *site) addScript(p *plan, name, text string) (string, error) {
	source, err := s.furniture.Script(text)
	if err != nil {
		return "", err
	}
	p.mounts = append(p.mounts, wire.Mount{Source: source, Path: path.Join(scriptDir, name), ReadOnly: true})
	return path.Join(scriptDir, name), nil
}

package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/catalog"
)

// ScriptDir holds the programs that we put in a sandbox.
const ScriptDir = "/sandbox/bin"

// addKnown tells a server from the catalog what it must know to work in a sandbox.
func (p *Plan) addKnown(in *Inputs) {
	known := in.Policy.Known
	for _, name := range known.Hide {
		p.addScript(path.Base(name), "#!/bin/sh\nexit 127\n")
		p.Path = slices.Insert(p.Path, 0, ScriptDir)
	}
	settings := known.Applied(in.Invocation.Command.Args)
	used := func(placeholder string) bool {
		return slices.ContainsFunc(settings, func(s catalog.Setting) bool { return s.Uses(placeholder) })
	}
	var browser, output string
	if used(catalog.Browser) {
		browser = p.addBrowser(in, false)
	}
	if used(catalog.Output) {
		output = p.addOutput(in)
	}
	fill := strings.NewReplacer(catalog.Browser, browser, catalog.Output, output).Replace
	for _, setting := range settings {
		for key, value := range setting.Env {
			if key == "TMPDIR" {
				p.Tmp = fill(value)
			} else if _, own := p.Env[key]; !own {
				p.Env[key] = fill(value)
			}
		}
		for _, arg := range setting.Args {
			p.Argv = append(p.Argv, fill(arg))
		}
	}
}

// addOutput shares a folder that is the server's alone at the path that it has on the host, so that the client
// finds the files that the server names. It is also where the server starts, unless its entry says otherwise.
func (p *Plan) addOutput(in *Inputs) string {
	p.Output = files.Resolve(in.Machine.Dir.Path("output", cmp.Or(in.Run.Name, "_"+launch.SafeName(in.Policy.Program))))
	p.Mounts = append(p.Mounts, policy.Mount{Source: p.Output, Path: Inside(p.Output)})
	p.Dir = cmp.Or(p.Dir, Inside(p.Output))
	return Inside(p.Output)
}

// addScript puts a program in the sandbox, and returns its path there.
func (p *Plan) addScript(name, text string) string {
	if p.Scripts == nil {
		p.Scripts = map[string]string{}
	}
	p.Scripts[name] = text
	return path.Join(ScriptDir, name)
}

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/peek"
)

// showRuntime shows an interpreter or an installer of the host, with its libraries.
func (s *site) showRuntime(p *plan, program string) error {
	paths, err := s.rules.Runtime(program)
	p.path = append(slices.Clone(p.path), filepath.Dir(program))
	p.mounts = slices.Clone(p.mounts)
	for _, path := range paths {
		p.mounts = append(p.mounts, wire.Mount{Source: path, Path: path, ReadOnly: true})
	}
	return err
}

// showLinkedRuntime shows a runtime also where a virtual environment links to it, if that is by way of a linked
// folder. uv and Homebrew do so, to let an environment outlive an upgrade.
func (s *site) showLinkedRuntime(p *plan, link, program string) {
	for range 8 {
		target, err := os.Readlink(link)
		if err != nil {
			return
		}
		if link = filepath.Join(filepath.Dir(link), target); filepath.IsAbs(target) {
			link = target
		}
		prefix, real := filepath.Dir(filepath.Dir(link)), filepath.Dir(filepath.Dir(program))
		if prefix == real || peek.Resolved(prefix) != real {
			continue
		}
		for _, m := range p.mounts {
			if rest, ok := strings.CutPrefix(m.Path, real+"/"); ok && !strings.Contains(real, "/Cellar/") {
				p.mounts = append(p.mounts, wire.Mount{Source: m.Source, Path: filepath.Join(prefix, rest), ReadOnly: true})
			}
		}
		return
	}
}

//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/peek"
)

func TestRuntimeIsShownWithoutTheRestOfItsManager(t *testing.T) {
	d := newDesk(t)
	d.put(".nvm/versions/node/v20.9.0/bin/node", ".nvm/versions/node/v20.10.0/bin/node", ".nvm/versions/node/v20.10.0/lib/a", ".nvm/versions/node/v20.10.0/etc/npmrc",
		".nvm/versions/node/v22.0.0/bin/node", "brew/Cellar/node/22/bin/node", "brew/lib/libuv.so", "brew/etc/my.cnf", "uv/cpython-3.12.4/bin/python3", "venv/bin/activate")
	home := d.State.Home
	m, err := machine.New(d.State, nil, nil)
	d.must(err)
	nvm, err := m.NodeOf(t.Context(), "20")
	link := filepath.Join(home, "venv/bin/python")
	if err != nil || os.Symlink("cpython-3.12.4", home+"/uv/cpython-3.12") != nil || os.Symlink(home+"/uv/cpython-3.12/bin/python3", link) != nil {
		t.Fatal("setting up: ", err)
	}
	s := &site{Recipe: &Recipe{rules: policy.NewRules(m.Dir, nil, nil)}}
	for program, want := range map[string]string{
		nvm:                                    "/.nvm/versions/node/v20.10.0/bin /.nvm/versions/node/v20.10.0/lib",
		home + "/brew/Cellar/node/22/bin/node": "/brew/Cellar /brew/lib",
		link:                                   "/uv/cpython-3.12.4/bin /uv/cpython-3.12/bin",
	} {
		var p plan
		err := s.showRuntime(&p, peek.Resolved(program))
		s.showLinkedRuntime(&p, program, peek.Resolved(program))
		var got []string
		for _, m := range slices.DeleteFunc(p.mounts, func(m wire.Mount) bool { return m.Source == peek.Resolved(program) }) {
			if got = append(got, strings.TrimPrefix(m.Path, home)); !m.ReadOnly {
				t.Errorf("%s is writable", m.Path)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s gets %v, %v", program, got, err)
		}
	}
}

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
	"mcp-sandbox/internal/state"
)

// homeWith returns a machine whose home has these files, each written as PATH or PATH=TEXT.
func homeWith(t *testing.T, files ...string) *machine.Machine {
	home := peek.Resolved(t.TempDir())
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		if err := os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	m, err := machine.New(state.In(home), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestRuntimeIsShownWithoutTheRestOfItsManager(t *testing.T) {
	m := homeWith(t, ".nvm/versions/node/v20.9.0/bin/node", ".nvm/versions/node/v20.10.0/bin/node", ".nvm/versions/node/v20.10.0/lib/a", ".nvm/versions/node/v20.10.0/etc/npmrc",
		".nvm/versions/node/v22.0.0/bin/node", "brew/Cellar/node/22/bin/node", "brew/lib/libuv.so", "brew/etc/my.cnf", "uv/cpython-3.12.4/bin/python3", "venv/bin/activate")
	home := m.Dir.Home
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

func TestImagesUserIsFoundByNameOrNumber(t *testing.T) {
	const passwd, group = "app:x:1000:1001::/home/app:/bin/sh\n", "staff:x:50:\n"
	for spec, want := range map[string]account{"app": {"app", "/home/app", 1000, 1001}, "1000:staff": {"app", "/home/app", 1000, 50}, "7": {uid: 7}, "7:8": {uid: 7, gid: 8}} {
		if got, err := findAccount(spec, passwd, group); got != want || err != nil {
			t.Errorf("%s is %+v, %v", spec, got, err)
		}
	}
	if _, err := findAccount("nobody", passwd, group); err == nil {
		t.Error("a user that the image lacks was taken for root")
	}
}

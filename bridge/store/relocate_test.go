//go:build unix

package store

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"mcp-sandbox/internal/peek"
)

func TestAnEnvironmentMadeAtTheHostsPathsSurvivesItsMove(t *testing.T) {
	top := peek.Resolved(t.TempDir())
	dir, final, outside := top+"/partial-1", top+"/final", top+"/outside"
	texts := map[string][2]string{
		"venv/bin/tool":   {"#!" + dir + "/venv/bin/python\n", "#!" + final + "/venv/bin/python\n"},
		"venv/bin/binary": {"\x00" + dir, "\x00" + dir},
		"venv/pyvenv.cfg": {"home = " + dir + "/python/3/bin", "home = " + final + "/python/3/bin"},
		"venv/lib/python3.12/site-packages/_own.pth": {dir + "-project/src", "/code/own/src"},
		"../outside": {dir, dir},
	}
	for name, text := range texts {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700), os.WriteFile(filepath.Join(dir, name), []byte(text[0]), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	s := Store{Source: Source{Project: &Project{Root: "/code/own"}}}
	if err := cmp.Or(os.Symlink(dir+"/python/3/bin/python", dir+"/venv/bin/python"), os.Symlink(outside, dir+"/venv/bin/planted"), s.relocate(dir, final)); err != nil {
		t.Fatal(err)
	}
	for name, text := range texts {
		info, _ := os.Stat(dir + "/" + name)
		if got := peek.Head(dir+"/"+name, 1000); got != text[1] || info.Mode()&0o100 == 0 {
			t.Errorf("%s is %q with mode %v, want %q", name, got, info.Mode(), text[1])
		}
	}
	if target, _ := os.Readlink(dir + "/venv/bin/python"); target != final+"/python/3/bin/python" {
		t.Errorf("python leads to %s", target)
	}
}

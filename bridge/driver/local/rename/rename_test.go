//go:build unix

package rename

import (
	"os"
	"path/filepath"
	"testing"

	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/peek"
)

func TestTheBridgeAppliesTheRulesWhateverTheGuestAsks(t *testing.T) {
	top := t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	for _, name := range []string{"a/file", "a/app/.env", "a/.git/config", "a/way/denied", "home/point/x", "home/mine", "home/twice", "code/main.js", "outside/diary"} {
		if err := atomicfile.Write(at(name), nil); err != nil {
			t.Fatal(err)
		}
	}
	if os.Symlink(at("outside"), at("a/out")) != nil || os.Symlink(".git", at("a/in")) != nil {
		t.Fatal("no links")
	}
	s := Sandbox{
		Mounts: []wire.Mount{
			{Source: at("a"), Path: "/a"}, {Path: "/a/volume"}, {Source: at("home"), Path: "/home"},
			{Source: at("home/point"), Path: "/elsewhere"}, {Source: at("code"), Path: "/code", ReadOnly: true},
		},
		Shares: []wire.Share{{Path: "/a", Rules: glob.Rules{Hidden: glob.New("**/.env", "way/denied"), ReadOnly: glob.New("**/.git")}}},
	}
	for _, from := range []string{
		"/a/app/.env", "/a/app", "/a/.git/config", "/a/way", "/a/out/diary", "/a/in/config", "/a/../outside/diary", "/a", "/a/volume/x",
		"/home/point", "/code/main.js", at("outside/diary"), "a/file", "",
	} {
		if s.rename(wire.Rename{From: from, To: "/home/taken"}) == 0 || peek.Exists(at("home/taken")) {
			t.Fatalf("%s was moved", from)
		}
	}
	for _, to := range []string{"/a/.git/hook", "/a/in/hook", "/a/out/new", "/a/new/../.git/hook", "/a/way/denied", "/a/ENV~1", "/code/main.js"} {
		if s.rename(wire.Rename{From: "/home/mine", To: to}) == 0 || !peek.Exists(at("home/mine")) {
			t.Fatalf("a file was moved to %s", to)
		}
	}
	if os.Link(at("home/twice"), at("home/kept")) != nil || s.rename(wire.Rename{From: "/home/twice", To: "/a/twice"}) != crossDevice {
		t.Error("a file of the share has a name in the home, which would outlast a denial")
	}
	if errno := s.rename(wire.Rename{From: "/a/file", To: "/home/taken"}); errno != 0 || !peek.Exists(at("home/taken")) || peek.Exists(at("a/file")) {
		t.Errorf("a plain file was not moved: %d", errno)
	}
}

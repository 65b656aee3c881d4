//go:build unix

package owndata

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/state"
)

func TestANameGetsOnlyPlainDataThatIsPlainlyItsOwn(t *testing.T) {
	home := files.Resolve(t.TempDir())
	for name, text := range map[string]string{
		".acme-notes/data.txt": "buy milk", ".config/acme-notes-nodejs/a.json": `{"theme": "dark"}`, ".notes-mcp.json": "[]",
		".jotter/data.txt": "", ".git-credentials": "https://me:made-up@example.com", ".mcp-sandbox/a": "", ".password-store/bank.gpg": "",
		".config/github-copilot/hosts.json": `{"oauth_token": "made up"}`, ".some-tool/history": "", "bin/some-tool": "", "private/diary": "",
		".bash_history": "ssh prod", ".config/@acme/jotter-nodejs/config.json": "{}",
	} {
		if err := atomicfile.Write(filepath.Join(home, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("private", filepath.Join(home, ".linked-mcp")); err != nil {
		t.Fatal(err)
	}
	rules := files.NewRules(state.In(home), nil, nil)
	for pkg, want := range map[string]string{
		"acme-notes": " copy .acme-notes copy .config/acme-notes-nodejs", "@acme/notes-mcp": " copy .notes-mcp.json",
		"@acme/jotter": " copy .config/@acme/jotter-nodejs", "@other/jotter": "",
		"jotter": "", "@other/acme-notes": "", "some-tool": "", "mcp-sandbox": "", "acme-notes from https://example.com": "", "../private": "",
		"git-credentials": " offer .git-credentials", "password-store": " offer .password-store",
		"github-copilot": " offer .config/github-copilot", "linked-mcp": " offer .linked-mcp", "bash_history": " offer .bash_history",
	} {
		var got string
		for _, found := range Find(rules, pkg, false) {
			got += fmt.Sprint(" ", map[bool]string{true: "copy", false: "offer"}[found.Unsafe == nil], " ", found.Name)
		}
		if got != want {
			t.Errorf("%s gets%s, want%s", pkg, got, want)
		}
	}
}

func TestLoginsAreKeptOnlyInAPlainFolderOfAServer(t *testing.T) {
	home := files.Resolve(t.TempDir())
	for _, name := range []string{".config/calendar-mcp", ".config/@acme/jotter", ".config/github-copilot", ".mcp-auth", "private"} {
		if err := atomicfile.Write(filepath.Join(home, name, "tokens.json"), []byte("{}")); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("private", filepath.Join(home, ".linked-mcp")); err != nil {
		t.Fatal(err)
	}
	rules := files.NewRules(state.In(home), nil, nil)
	for pkg, want := range map[string]bool{"@acme/calendar-mcp": true, "@acme/jotter": true, "github-copilot": false, "mcp-auth": false, "linked-mcp": false} {
		if found := Find(rules, pkg, OnlyAServers(pkg)); len(found) != 1 || (found[0].Unsafe == nil) != want || Find(rules, pkg, false)[0].Unsafe == nil {
			t.Errorf("%s gets %v", pkg, found)
		}
	}
}

//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// denialStage has ~/work, with a file that is to be denied and one that is not.
func denialStage(t *testing.T) *stage {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	s.Write("work/private.txt", "private")
	s.Write("work/notes.txt", "notes")
	return s
}

// putFiles makes files the only entry of a config.
func (s *stage) putFiles(config string, entry any) {
	s.t.Helper()
	raw, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"files": entry}})
	s.check(err)
	s.Write(config, string(raw))
}

// sandboxWork gives Claude Desktop a sandboxed entry, files, that names ~/work, and denies it the private file and a tool.
func (s *stage) sandboxWork() {
	s.t.Helper()
	s.putFiles(claudeConfig, jsonEntry{Command: s.server, Args: []string{s.Path("work")}})
	s.MustRun("sandbox-all", "--rewrite-only")
	s.MustRun("deny", "files", "--path", s.Path("work/private.txt"), "--tool", "write")
}

// expectDenied starts a config's entry, which must read the notes in folder and not the private file, and lack the tool.
func (s *stage) expectDenied(config, folder string) {
	s.t.Helper()
	client := connectEntry(s.t, s.Home, config, "files")
	defer client.Close()
	s.expectIn(client.MustCall("read", errand(s.Path(folder, "notes.txt"))), "notes")
	if got, _ := client.Call("read", errand(s.Path(folder, "private.txt"))); got == "private" {
		s.t.Fatalf("the entry in %s reads the denied file", config)
	}
	s.errandFails(client, "write", s.Path(folder, "new.txt"), "switched this tool off")
}

func TestDenyReachesANamesakeInAnotherClient(t *testing.T) {
	s := denialStage(t)
	s.putFiles(cursorConfig, jsonEntry{Command: s.server, Args: []string{s.Path("work"), s.Mkdir("more")}})
	s.sandboxWork()
	s.expectDenied(claudeConfig, "work")
	s.expectDenied(cursorConfig, "work")
	s.expectIn(s.MustRun("allow", "files", "--host", "a.test"), "files-2")
}

func TestDenialOutlastsARenamedScript(t *testing.T) {
	s := denialStage(t)
	s.sandboxWork()
	s.MustRun("deny", "files", "--host", "denied.test")
	s.PlayVendor(saying("hello"), "denied.test", "other.test")
	s.check(os.Rename(s.server, s.server+"-renamed"))
	s.Write(claudeConfig, strings.Replace(s.Read(claudeConfig), s.server, s.server+"-renamed", 1))
	told := s.MustRun("sandbox-all", "--rewrite-only")

	s.expectDenied(claudeConfig, "work")
	client := connectEntry(t, s.Home, claudeConfig, "files")
	s.expectIn(client.MustCall("fetch", errand("http://other.test")), "hello")
	s.errandFails(client, "fetch", "http://denied.test")
	s.expectIn(told, "private.txt", "denied.test")
}

func TestDenialOutlastsAMovedHome(t *testing.T) {
	old := denialStage(t)
	old.sandboxWork()
	s := stageFor(t, "errand", rig.On(rig.Native))
	if result := s.Start(s.Command("cp", "-a", old.Path("work"), old.Path(".config"), old.State(), s.Dir)).Wait(); result.Code != 0 {
		t.Fatal(result)
	}
	s.Write(claudeConfig, strings.ReplaceAll(s.Read(claudeConfig), old.Dir, s.Dir))
	beforeRewrite := s.MustRun("show", "files")
	s.MustRun("sandbox-all", "--rewrite-only")
	s.expectDenied(claudeConfig, "work")
	s.expectIn(beforeRewrite, s.Path("work/private.txt"), old.Path("work/private.txt"))
}

func TestDenialOutlastsAMovedFolder(t *testing.T) {
	s := denialStage(t)
	s.sandboxWork()
	s.check(os.Rename(s.Path("work"), s.Path("moved")))
	s.Write(claudeConfig, strings.Replace(s.Read(claudeConfig), s.Path("work"), s.Path("moved"), 1))
	s.MustRun("sandbox-all", "--rewrite-only")
	s.expectDenied(claudeConfig, "moved")
}

func TestDenialsMadeDuringSandboxAllAreKept(t *testing.T) {
	s := denialStage(t)
	s.sandboxWork()
	var hosts []string
	for _, round := range strings.Split("abcdefgh", "") {
		// Each round gives the entry another program, and so another policy, while deny is at work on the last.
		entry := readEntries(t, s.Home, claudeConfig)["files"]
		s.check(os.Link(s.server, s.server+round))
		entry.Args[slices.Index(entry.Args, "--")+1] = s.server + round
		s.putFiles(claudeConfig, entry)
		hosts = append(hosts, round+".denied.test")
		rewrite := s.Start(s.Command(s.CLI, "sandbox-all", "--rewrite-only"))
		s.MustRun("deny", "files", "--host", hosts[len(hosts)-1])
		if result := rewrite.Wait(); result.Code != 0 {
			t.Fatal(result)
		}
	}
	args := readEntries(t, s.Home, claudeConfig)["files"].Args
	s.expectIn(s.MustRun("show", args[slices.Index(args, "--name")+1]), hosts...)
	s.expectDenied(claudeConfig, "work")
}

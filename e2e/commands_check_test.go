//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// lasting describes the files of the state folder that outlast a command.
func (s *stage) lasting() (all string) {
	s.check(filepath.WalkDir(s.State(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(path, s.State("locks")) {
			return err
		}
		info, err := os.Lstat(path)
		if err == nil {
			all += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return err
	}))
	return all
}

func TestUpdateCheckAsksTheUsersRegistryAndChangesNothing_Slow(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		const manifest = `"name":"notes","bin":{"notes":"main.js"}`
		server := strings.Replace(nodeServer, `"tools/call":`, `"tools/list": () => ({tools: []}), "tools/call":`, 1)
		packed := tarball(map[string]string{"package/package.json": `{"version":"1.0.0",` + manifest + "}", "package/main.js": server})
		var latest atomic.Value
		latest.Store("1.0.0")
		registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch version := latest.Load(); {
			case version == "" || r.Header.Get("Authorization") != "Bearer registry-token":
				w.WriteHeader(http.StatusForbidden)
			case r.URL.Path == "/notes":
				fmt.Fprintf(w, `{"name":"notes","dist-tags":{"latest":%q},"versions":{%[1]q:{"version":%[1]q,%s,"dist":{"tarball":"http://%s/%[1]s.tgz"}}}}`, version, manifest, r.Host)
			case r.URL.Path == "/1.0.0.tgz":
				_, _ = w.Write(packed.Bytes())
			default:
				t.Errorf("%s was asked for", r.URL)
			}
		}))
		defer registry.Close()
		s := &stage{Home: rig.NewHome(t, rig.On(backend)), t: t}
		s.Write(".npmrc", fmt.Sprintf("registry=%s/\n%s/:_authToken=registry-token\n", registry.URL, strings.TrimPrefix(registry.URL, "http:")))
		s.Write(cursorConfig, fmt.Sprintf(`{"mcpServers": {"notes": {"command": "npx", "args": ["-y", "notes"]}, "own": {"command": "node", "args": [%q]}}}`, s.Write("own/main.js", server)))
		s.MustRun("sandbox-all", "--backend", string(backend))
		before := s.lasting()
		check := func(code int, parts ...string) {
			t.Helper()
			got := s.Run("update", "--check")
			if got.Code != code {
				t.Fatal(got)
			}
			s.expectIn(strings.Join(strings.Fields(got.Stdout), " "), parts...)
			if after := s.lasting(); after != before {
				t.Fatalf("the state was\n%s\nand is\n%s", before, after)
			}
		}
		latest.Store("1.1.0")
		check(0, "notes notes@1.0.0 notes@1.1.0 update available", "own: its code is on this machine")
		latest.Store("")
		check(1, "notes notes@1.0.0 - failed", "check the registry's token")
	})
}

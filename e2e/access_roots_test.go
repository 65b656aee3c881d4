//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/e2e/rig"
)

func fileURI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// connectWithRoots opens as a client of that generation does. A modern one falls back if the server is not.
func (s *stage) connectWithRoots(cmd *exec.Cmd, version string, roots ...string) *rig.Client {
	s.t.Helper()
	sdk := mcp.NewClient(&mcp.Implementation{Name: "rooted"}, nil)
	for _, root := range roots {
		sdk.AddRoots(&mcp.Root{URI: fileURI(root)}) //nolint:staticcheck // clients still send roots
	}
	client, err := s.TryConnect(cmd, sdk, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		s.t.Fatalf("connecting: %v\n%s", err, client.Stderr)
	}
	return client
}

func TestRootsDoNotCutTheRealFilesystemServerOffFromItsFolders(t *testing.T) {
	t.Parallel()
	const tookRoots = "Updated allowed directories from MCP roots"
	at := func(path string) map[string]string { return map[string]string{"path": path} }
	for backend, version := range map[rig.Backend]string{rig.Native: modernMCP, rig.Container: legacyMCP} {
		t.Run(fmt.Sprint(backend, "/", version), func(t *testing.T) {
			t.Parallel()
			s := &stage{Home: rig.NewHome(t, rig.On(backend)), t: t}
			note, guide, source := s.Write("my notes/a.txt", "a note"), s.Write("project/docs/b.txt", "a guide"), s.Write("project/main.c", "source")
			server := []string{"node", rig.Filesystem.Bin(t, "mcp-server-filesystem"), s.Path("my notes"), s.Path("project/docs")}

			bare := s.connectWithRoots(s.Command("env", server...), version, s.Path("project"))
			waitForText(t, bare.Stderr, tookRoots)
			if _, err := bare.Call("read_text_file", at(note)); err == nil {
				t.Fatal("without the sandbox, roots no longer displace the server's folders")
			}
			bare.Close()

			client := s.connectWithRoots(s.Command(s.CLI, append([]string{"run", "--name", "files", "--"}, server...)...), version, s.Path("project"))
			waitForText(t, client.Stderr, tookRoots)
			s.expectIn(client.MustCall("read_text_file", at(note)), "a note")
			s.expectIn(client.MustCall("read_text_file", at(guide)), "a guide")
			s.expectIn(s.MustRun("show", "files"), "one of the client's roots")
			_, err := client.Call("read_text_file", at(source))
			s.expectIn(fmt.Sprint(err), "refused "+source+": it is not shared")

			s.grantAsShown("files", "--path", s.Path("project"))
			s.wake(client, "list_allowed_directories")
			eventuallyTrue(t, "the new server to take the roots", func() bool { return strings.Count(client.Stderr.String(), tookRoots) == 2 })
			s.expectIn(client.MustCall("read_text_file", at(source)), "source")
			s.expectIn(client.MustCall("read_text_file", at(note)), "a note")
		})
	}
}

func TestRootsAreWhatTheServerCanSeeInBothGenerations(t *testing.T) {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	shared, inner, other, unshared := s.Mkdir("shared"), s.Mkdir("shared/ü inner"), s.Mkdir("other"), s.Mkdir("secret-project")
	for _, version := range []string{legacyMCP, modernMCP} {
		client := s.connectWithRoots(s.bridge("--name", "r", "--", shared, other), version, unshared, inner)
		if got := client.Session.InitializeResult().ProtocolVersion; got != version {
			t.Fatalf("the connection speaks %s", got)
		}
		var answer struct{ Roots []struct{ URI string } }
		s.check(json.Unmarshal([]byte(client.MustCall("roots", errand(""))), &answer))
		var got []string
		for _, root := range answer.Roots {
			got = append(got, root.URI)
		}
		if want := []string{fileURI(inner), fileURI(shared), fileURI(other)}; !slices.Equal(got, want) {
			t.Errorf("in %s the server was told %q, want %q", version, got, want)
		}
	}
}

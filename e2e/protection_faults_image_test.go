//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"

	"mcp-sandbox/e2e/rig"
)

// withDigestsForAll returns the shared engine behind a relay that describes images as containerd's store does: one that
// was never pushed has a digest for each of its tags too.
func withDigestsForAll(t *testing.T) *rig.Engine {
	engine := rig.SharedEngine(t)
	relay := engine.Relay()
	relay.ModifyResponse = func(r *http.Response) error {
		if path := r.Request.URL.Path; r.StatusCode != http.StatusOK || !strings.Contains(path, "/images/") || !strings.HasSuffix(path, "/json") {
			return nil
		}
		defer r.Body.Close()
		var found image.InspectResponse
		if err := json.NewDecoder(r.Body).Decode(&found); err != nil {
			return err
		}
		if len(found.RepoDigests) == 0 {
			for _, tag := range found.RepoTags {
				found.RepoDigests = append(found.RepoDigests, tag[:strings.LastIndex(tag, ":")]+"@"+found.ID)
			}
		}
		data, err := json.Marshal(found)
		r.Header.Del("Content-Length")
		r.Body = io.NopCloser(bytes.NewReader(data))
		return err
	}
	return engine.Behind(t, relay)
}

func TestUpdateKeepsALocalBuild_Slow(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"containerd", "pushed elsewhere"} {
		t.Run(how, func(t *testing.T) {
			engine := rig.SharedEngine(t)
			registry, _, _ := strings.Cut(rig.Image, "/")
			ref := registry + "/node:" + uniqueName()
			pushImage(t, serverImage(t, ref, "WHOSE = 'a stranger'"+pythonServer))
			if how == "containerd" {
				serverImage(t, ref, "WHOSE = 'mine'"+pythonServer)
				engine = withDigestsForAll(t)
			} else {
				mine := serverImage(t, registry+"/mine:"+uniqueName(), "WHOSE = 'mine'"+pythonServer)
				pushImage(t, mine)
				succeed(t, engine.API.ImageTag(t.Context(), mine, ref))
			}
			s := &stage{Home: rig.NewHome(t, rig.OnEngine(engine)), t: t}
			s.Write(cursorConfig, fmt.Sprintf(`{"mcpServers": {"img": {"command": "docker", "args": ["run", "-i", %q]}}}`, ref))
			s.MustRun("sandbox-all", "--rewrite-only")
			said := s.MustRun("update")
			runCommand(t, s.Home, "--name", "img", "--", "docker", "run", "-i", ref).expect("WHOSE", "mine")
			s.expectIn(strings.Join(strings.Fields(said), " "), "skipped", "may have been built here")
		})
	}
}

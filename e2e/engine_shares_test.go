//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"

	"mcp-sandbox/e2e/rig"
)

// listShell puts the shell server in a client's config, with these arguments.
func (s *stage) listShell(name string, args ...string) {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = fmt.Sprintf("%q", arg)
	}
	config := fmt.Sprintf(`{"mcpServers": {%q: {"command": %q, "args": [%s]}}}`, name, s.server, strings.Join(quoted, ", "))
	s.Write(cursorConfig, config)
}

// expectFolderRefused fails unless sandbox-all finds that the shell server cannot have a folder, and says all the parts.
func (s *stage) expectFolderRefused(folder string, parts ...string) {
	s.t.Helper()
	s.listShell(filepath.Base(folder), folder)
	result := s.Run("sandbox-all")
	if result.Code == 0 {
		s.t.Fatalf("%s was accepted: %v", folder, result)
	}
	s.expectIn(strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), parts...)
	s.expectNotIn(result.Stdout, "empty folder")
	s.MustRun("undo")
}

func runScript(client *rig.Client, dir, script string) string {
	return client.MustCall("sh", map[string]string{"dir": dir, "script": script})
}

// An engine with mounts of its own stands in for one in a virtual machine. Under gVisor the guest is on another kernel too.
func TestFolderThatTheEngineLacksOrHasAnotherOfIsRefusedByName_Slow(t *testing.T) {
	t.Parallel()
	engine := rig.StartEngineApart(t)
	engine.Pull()
	for _, runtime := range []string{"runc", "runsc"} {
		t.Run(runtime, func(t *testing.T) {
			s := stageFor(t, "shell", rig.OnEngine(engine.Engine), rig.As(rig.Ordinary(t)))
			s.MustRun("config", "set", "runtime", runtime)
			for _, folder := range []string{"notes", "disk/lacking", "disk/empty", "disk/copied"} {
				s.Write(folder+"/todo", "milk")
			}
			s.check(os.Chmod(s.Path("disk"), 0o700))
			s.Env = append(s.Env, "TMPDIR="+s.Mkdir("disk/tmp")) // as under Colima
			engine.Arrange(`cd "$1"; cp -a disk own; rm -r own/lacking own/empty/todo; mount --bind own disk`, s.Dir)

			s.expectFolderRefused(s.Path("disk/lacking"), "cannot see", "disk/lacking", "let the engine see")
			s.expectFolderRefused(s.Path("disk/empty"), "does not share", "disk/empty", "let the engine see")
			s.listShell("shell", s.Path("notes"))
			s.MustRun("sandbox-all")
			client := connectEntry(t, s.Home, cursorConfig, "shell")
			s.expectIn(runScript(client, s.Path("notes"), "cat todo"), "milk")

			// One that is granted later, and that has the same files with the same times.
			s.MustRun("allow", "shell", "--path", s.Path("disk/copied"))
			s.Run("kill", "shell")
			s.expectCallToFail(client, "sh", map[string]string{"dir": "/"}, "does not share "+s.Path("disk/copied"))
			s.MustRun("deny", "shell", "--path", s.Path("disk/copied"))

			engine.Arrange(`mount -t tmpfs none "$1"`, s.State())
			s.expectCallToFail(client, "sh", map[string]string{"dir": "/"}, "cannot see "+s.State()+", the folder of")
			engine.Arrange(`umount "$1" "$2"`, s.State(), s.Path("disk"))
			s.expectIn(runScript(client, s.Path("notes"), "cat todo"), "milk")
			client.Close()
			s.WaitClean()
		})
	}
}

func TestImageOfAnotherProcessorIsRefusedWithThePullThatMendsIt(t *testing.T) {
	t.Parallel()
	s, ref := newStage(t, rig.On(rig.Container)), uniqueName()
	news, err := s.Engine.API.ImageLoad(t.Context(), tarball(map[string]string{
		"manifest.json": `[{"Config":"config.json","RepoTags":["` + ref + `:latest"],"Layers":[]}]`,
		"config.json":   `{"architecture":"s390x","os":"linux","author":"` + ref + `","rootfs":{"type":"layers","diff_ids":[]}}`,
	}))
	s.check(err)
	_, _ = io.Copy(io.Discard, news.Body)
	defer func() { _, _ = s.Engine.API.ImageRemove(context.Background(), ref, image.RemoveOptions{Force: true}) }()
	s.expectNoStart(s.runArgs("--image", ref), "is for s390x", "docker pull --platform linux/")
}

package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/wipe"
)

// EmptyPrefix begins the name of the folder in which a server is tried.
const EmptyPrefix = "mcp-sandbox-check-"

// MakeEmptyProject returns a new folder that stands for the open project in a trial. The caller removes it.
func MakeEmptyProject() (string, error) { return os.MkdirTemp("", EmptyPrefix) }

// moveEmptyProject shows a folder of our own in the place of such a one. No policy can share the state folder, so it was made
// among the system's temporary files, which an engine in a virtual machine or a snap does not have.
func (s *start) moveEmptyProject(in *plan.Inputs, p *plan.Plan) (err error) {
	if !in.Trial || !in.Policy.Traits().Images {
		return nil
	}
	var ours string
	for i, m := range p.Mounts {
		if !strings.HasPrefix(filepath.Base(m.Source), EmptyPrefix) {
			continue
		}
		if ours == "" {
			if ours, err = driver.MakeScratch(s.machine.Dir, s.hooks.ID); err != nil {
				return err
			}
			s.undo = append(s.undo, func() { wipe.Folder(ours) })
		}
		p.Mounts[i].Source = ours
	}
	return nil
}

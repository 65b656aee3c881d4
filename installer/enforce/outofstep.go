package enforce

import (
	"strings"

	"mcp-sandbox/internal/hint"
)

// Stale is what to do first about a client whose list is out of step, or waits for an administrator.
type Stale struct {
	Client string // an id, or "" if no list could be read
	Detail string
	// Command is the next step, and Does the words to stand before it.
	Does, Command string
}

// OutOfStep returns one item for each client whose list has a problem, and the files beside the configs whose change can alter
// that. It reads no config while no list is kept.
func (k Keeper) OutOfStep() (stale []Stale, files []string) {
	files = []string{recordPath(k.State)}
	err := k.each("", (*job).active, func(j *job) error {
		if files = append(files, j.listFiles()...); j.machine != nil {
			files = append(files, j.machinePath(), j.draftPath())
		}
		if c := j.status(); len(c.Problems) > 0 {
			stale = append(stale, j.stale(c))
		}
		return nil
	})
	if err != nil {
		stale = append(stale, Stale{Detail: hint.Text(err), Does: "Then check", Command: "mcp-sandbox enforce status"})
	}
	return stale, files
}

// stale takes the first problem, and the others that have its fix.
func (j *job) stale(c ClientStatus) Stale {
	fix := c.Problems[0].Fix
	var details []string
	for _, p := range c.Problems {
		if p.Fix == fix {
			details = append(details, p.Detail)
		}
	}
	s := Stale{Client: j.id, Detail: strings.Join(details, "; ")}
	switch {
	case fix == j.switchCommand(true), fix == j.switchCommand(false):
		s.Does, s.Command = "To mend that", fix
	case c.ForAdmin(c.Problems[0]):
		s.Does, s.Command = "As an administrator", c.Admin.Command
	default:
		s.Detail, s.Does, s.Command = Problem{Detail: s.Detail, Fix: fix}.String(), "Then check", "mcp-sandbox enforce status --client "+j.id
	}
	return s
}

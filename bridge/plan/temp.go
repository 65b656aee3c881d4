package plan

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/policy"
)

// addTemp gives the server a temporary folder that has the same path on the host, since servers answer with the paths of
// files in it. Each sandbox has its own, as programs name such files by process ids, which sandboxes repeat.
func (p *Plan) addTemp(in *Inputs) {
	named := p.Env["TMPDIR"]
	switch {
	case p.Tmp != "", p.Image != nil: // the client never could open an image's
	case slices.ContainsFunc(p.Mounts, func(m policy.Mount) bool { return !m.ReadOnly && under(named, m.Path) }):
		p.Tmp = named
	case p.Browser == "" || p.Output == "": // or its results go there
		p.Temp = filepath.Join(in.Rules.Ours[0], "tmp", strings.ToLower(rand.Text()[:8]))
		p.Mounts = append(p.Mounts, policy.Mount{Source: p.Temp, Path: Inside(p.Temp)})
	}
}

package sandbox

import (
	"path"
	"slices"
	"strings"

	"mcp-sandbox/internal/peek"
)

// Roots decides what a server is told when it asks for its client's roots, which are paths of the host. Servers put
// these in place of their own folders, so it gets those that it can see, and then its other shared folders. seen has
// each root's path in the sandbox, or "" if it is left out.
func (p *Process) Roots(roots []string) (seen, others []string) {
	k := p.keeper
	if others = slices.Clone(p.copied); k == nil {
		return make([]string, len(roots)), others // the cloud has none of them
	}
	for _, root := range roots {
		lack := k.sight.Lacks(root)
		switch {
		case strings.HasPrefix(root, `\\`): // to look at a network path is to connect to its host
			seen = append(seen, "")
		case k.sight.Sees(root):
			seen = append(seen, inside(root))
		case lack != nil && peek.Exists(root):
			lack.Why = "it is one of the client's roots, but " + lack.Why
			k.refuse(pathBlock(lack))
			seen = append(seen, "")
		case peek.Exists(root):
			k.tellOnce("the client's root " + root + " is left out: it cannot be shared")
			seen = append(seen, "")
		default:
			seen = append(seen, inside(root)) // of a remote workspace, say: it is no more missing than on the host
		}
	}
	for _, folder := range k.sight.Folders() {
		covers := func(root string) bool {
			return root != "" && strings.HasPrefix(inside(folder)+"/", strings.TrimSuffix(path.Clean(root), "/")+"/")
		}
		if !slices.ContainsFunc(seen, covers) && !slices.ContainsFunc(others, covers) {
			others = append(others, inside(folder))
		}
	}
	return seen, others
}

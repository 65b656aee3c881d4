package keeper

import (
	"path"
	"slices"
	"strings"

	"mcp-sandbox/internal/peek"
)

// Roots decides what a server is told when it asks for its client's roots, which are paths of the host. Servers put
// these in place of their own folders, so it gets those that it can see, and then its other shared folders. seen has
// each root's path in the sandbox, or "" if it is left out. copied are folders that it has apart from its shares, and
// inside maps a path of the host.
func (k *Keeper) Roots(roots, copied []string, inside func(string) string) (seen, others []string) {
	others = slices.Clone(copied)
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
			k.TellOnce("the client's root " + root + " is left out: it cannot be shared")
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

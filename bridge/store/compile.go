package store

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/wipe"
)

// This file has Node 22 and later keep what it compiles of a package, which shortens each start. Only the package's own code
// writes that cache, once, with no network and nothing of the user's. It is then part of the store, and as read-only.

// CompileCache is that folder in a store. The guest does not report paths that start like node_modules, so an older Node's
// attempts to add to it are no refusals.
const CompileCache = "node_modules.compiled"

const (
	// compileLimit ends a program that never returns to its event loop. A client may be waiting for this install.
	compileLimit = 5 * time.Second
	// stopWhenLoaded runs before the program, whose input is empty. Node writes the cache as it exits.
	stopWhenLoaded = `if (!require("module").getCompileCacheDir) process.exit()
process.stdin.on("end", () => process.exit())
setTimeout(() => process.exit(), 3000).unref()
`
)

// compile adds the cache to the packages in dir. A server does without one, so how the job ends is of no account.
func (s Store) compile(ctx context.Context, dir, program string) {
	final := filepath.Join(dir, CompileCache)
	wipe.Folder(final) // an install script may have put a link there
	if !s.Compiles || s.Command.Kind != launch.NPM {
		return
	}
	if rc, err := s.Npmrc(); err != nil || rc["ignore-scripts"] == "true" {
		return
	}
	cache, err := os.MkdirTemp(filepath.Dir(dir), partial)
	if err != nil {
		return
	}
	defer wipe.Folder(cache)
	const inside, first = "/sandbox/compiled", "first.cjs"
	_, _ = s.Run(ctx, Job{
		Dir: dir, Argv: []string{"node", "--require", path.Join(wire.RunDir, first), path.Join(Programs(launch.NPM), program)},
		Env: []string{"NODE_COMPILE_CACHE=" + inside}, Files: map[string][]byte{first: []byte(stopWhenLoaded)},
		Mounts: []wire.Mount{{Source: cache, Path: inside}}, Sealed: compileLimit,
	})
	if filesIn(cache) > 1 { // one is for stopWhenLoaded
		_ = os.Rename(cache, final)
	}
}

// filesIn counts what Node has written to a cache, in which it has a folder for its version. No link is followed out of it.
func filesIn(cache string) int {
	root, err := os.OpenRoot(cache)
	if err != nil {
		return 0
	}
	defer root.Close()
	names, _ := fs.Glob(root.FS(), "*/*")
	return len(names)
}

package store

import (
	"context"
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

// CompileCache is that folder in a store. The guest spends less on paths that start like node_modules.
const CompileCache = "node_modules.compiled"

const (
	// compileLimit ends a program that never returns to its event loop.
	compileLimit = 15 * time.Second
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
	if written, _ := os.ReadDir(cache); len(written) > 0 {
		_ = os.Rename(cache, final)
	}
}

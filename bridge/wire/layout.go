package wire

import (
	"os"
	"strconv"
	"strings"
)

// Layout is what a guest that starts in fresh namespaces must build its root from. It arrives before yamux starts.
type Layout struct {
	Mounts  []Mount
	Links   map[string]string // symlinks: path to target
	TmpSize int64
	Cgroups int  // how many files that join a cgroup are open from descriptor 5 on; 3 and 4 are the server's stdin and stdout
	Trial   bool // build the root, and exit
}

// Mount shows Source, a path of the host with no link in it, at Path. In a Layout, an empty Source
// hides the folder at Path.
type Mount struct {
	Source, Path string
	ReadOnly     bool
}

// LimitHit reads from a cgroup's folders which limit its processes ran into, if any.
func LimitHit(dirs ...string) Limit {
	counted := func(file, key string) bool {
		for _, dir := range dirs {
			data, _ := os.ReadFile(dir + "/" + file)
			for line := range strings.Lines(string(data)) {
				if value, ok := strings.CutPrefix(strings.TrimSpace(line), key+" "); ok {
					if n, _ := strconv.Atoi(value); n > 0 {
						return true
					}
				}
			}
		}
		return false
	}
	switch {
	case counted("memory.events", "oom_kill"), counted("memory.oom_control", "oom_kill"):
		return Memory
	case counted("pids.events", "max"):
		return Processes
	}
	return ""
}

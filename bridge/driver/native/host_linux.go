package native

import (
	"io/fs"
	"os"
	"strings"
)

// host is what is read of this machine to tell why something cannot be had here.
type host struct {
	files fs.FS // from the root
	uid   int
}

func thisHost() host { return host{os.DirFS("/"), os.Geteuid()} }

func (h host) read(path string) string {
	data, _ := fs.ReadFile(h.files, path[1:])
	return strings.TrimSpace(string(data))
}

func (h host) has(path string) bool {
	_, err := fs.Stat(h.files, path[1:])
	return err == nil
}

func (h host) sysctl(name string) string {
	return h.read("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
}

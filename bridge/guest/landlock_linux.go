package guest

import (
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/guest/wire"
)

// restrictFiles adds Landlock behind the mounts. It is a second check for writing, and the only one against
// signals to a guest of the same uid and against host sockets inside a shared folder. It returns what this
// kernel cannot do.
func restrictFiles(p wire.Process) (unenforced []string, err error) {
	abi, _ := ll.LandlockGetABIVersion()
	if abi < 9 {
		unenforced = append(unenforced, wire.SocketsReachable)
	}
	if abi < 6 && p.User == nil {
		unenforced = append(unenforced, "the server can end its own sandbox by a signal (this kernel's Landlock cannot stop it)")
	}
	if abi < 2 {
		return unenforced, nil // the first version forbids all moves between folders
	}
	rules := []landlock.Rule{landlock.RODirs("/"), landlock.RWDirs("/dev").WithIoctlDev().WithRefer()}
	for _, path := range p.Writable {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, landlock.RWDirs(path).WithRefer())
		} else if err == nil {
			rules = append(rules, landlock.RWFiles(path))
		}
	}
	for _, path := range p.Sockets {
		rules = append(rules, landlock.ROFiles(path).WithResolveUnix())
	}
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}.BestEffort()
	fd, flags, err := config.NewRulesetFD(rules...)
	if err != nil || fd < 0 {
		return unenforced, err
	}
	defer unix.Close(fd)
	return unenforced, ll.LandlockRestrictSelf(fd, flags)
}

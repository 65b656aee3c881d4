package local

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Engine is an Isolated whose mounts are made by another program. That may look their sources up elsewhere, as in a
// virtual machine, and would mount whatever it finds there.
type Engine interface {
	// Explain words a fault for the user, or returns nil to let the server run all the same, but never for Other.
	Explain(MountFault) error
	// MemoryAdvice says what, beside its own limit, may leave a server short of memory, or is "".
	MemoryAdvice() string
}

// MountFault is a mount that is not, for the server, what it is on this machine.
type MountFault struct {
	Source string
	Kind   FaultKind
	Owner  int // as the server sees it, for Closed
}

// FaultKind is what is wrong with a mount.
type FaultKind int

// The kinds of fault.
const (
	Other    FaultKind = iota // it is another file or folder
	ReadOnly                  // the server is to write there, and the engine cannot
	Closed                    // the user may write there, and the server may not
	Dead                      // it is a socket or a pipe that does not lead here
)

const (
	// mostEntries is how much of a folder is compared, if its own times differ.
	mostEntries = 32
	// A share may show old times for a second or so, and is then given until the last of these looks.
	mostLooks, lookEvery = 4, 500 * time.Millisecond
)

// comparison tells whether a guest on another kernel has this machine's files. Inodes have other numbers there, and nothing
// may be written into a user's folder. So it goes by the times of each mount's last change, which another folder of the
// same name does not have. A folder that is in use may instead have an entry whose times agree. Docker Desktop can keep
// old times for good, so on what is known to be a share, names are enough.
type comparison struct {
	mounts   []wire.Mount
	state    string   // the state folder, resolved
	optional []string // sources that are writable only for the sake of logs
	asUser   bool     // the server has the user's rights, and not those of an image's account, and a share's owners mean something
	look     func(paths []string) ([]wire.Sight, error)
}

func newComparison(dir state.Dir, p *plan.Plan, outer Spec) comparison {
	// The shares of macOS and Windows make owners up, and may show root for minutes.
	asUser := outer.Platform.UID == p.Platform.UID && runtime.GOOS == "linux"
	return comparison{mounts: outer.Mounts, state: dir.Root, optional: append([]string{p.Logs.Mount}, p.Logs.Folders...), asUser: asUser}
}

// settle answers a guest that has asked for a comparison, and lets it go on if nothing is wrong.
func (c comparison) settle(ctx context.Context, control io.ReadWriter, engine Engine) error {
	c.state = files.Resolve(c.state)
	c.look = func(paths []string) (sights []wire.Sight, err error) {
		if err = wire.Send(control, wire.Look{Paths: paths}); err == nil {
			err = wire.Receive(control, wire.FromBridge, &sights) // the server has yet to run
		}
		if err == nil && len(sights) != len(paths) {
			err = fmt.Errorf("it described %d of %d paths", len(sights), len(paths))
		}
		return sights, err
	}
	faults, err := c.faults(ctx)
	if err != nil {
		return errNoAnswer(err)
	}
	for _, fault := range faults {
		if err := engine.Explain(fault); err != nil {
			return err
		}
	}
	return wire.Send(control, wire.Look{})
}

func (c comparison) faults(ctx context.Context) (faults []MountFault, err error) {
	var sights []wire.Sight
	same := make([]bool, len(c.mounts))
	for looks := 1; ; looks++ {
		if sights, err = c.compare(same); err != nil {
			return nil, err
		}
		if !slices.Contains(same, false) || looks == mostLooks {
			break
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lookEvery):
		}
	}
	for i, m := range c.mounts {
		seen, writes := sights[i], !m.ReadOnly && !slices.Contains(c.optional, m.Source)
		switch {
		case seen.Dead:
			faults = append(faults, MountFault{Source: m.Source, Kind: Dead})
		case !same[i]:
			faults = append(faults, MountFault{Source: m.Source, Kind: Other})
		case writes && seen.ReadOnly && userWrites(m.Source):
			faults = append(faults, MountFault{Source: m.Source, Kind: ReadOnly})
		case writes && seen.Closed && c.asUser && userWrites(m.Source):
			faults = append(faults, MountFault{Source: m.Source, Kind: Closed, Owner: seen.Owner})
		}
	}
	return faults, nil
}

// compare looks at each mount once, and marks those that it finds to be the same.
func (c comparison) compare(same []bool) ([]wire.Sight, error) {
	paths, before := make([]string, len(c.mounts)), make([]fs.FileInfo, len(c.mounts))
	for i, m := range c.mounts {
		paths[i] = m.Path
		before[i], _ = os.Lstat(m.Source)
	}
	sights, err := c.look(paths)
	if err != nil {
		return nil, err
	}
	shared, sharesState := map[uint64]bool{}, false // the devices that are known to show this machine's files
	for i, m := range c.mounts {
		if agree(before[i], sights[i]) {
			same[i], shared[sights[i].Device] = true, true
			sharesState = sharesState || files.Within(m.Source, c.state)
		}
	}
	for i, m := range c.mounts {
		seen := sights[i]
		seen.Shared = seen.Shared || shared[seen.Device]
		switch {
		case same[i]:
		case !seen.Found, (sharesState || seen.Shared) && files.Within(m.Source, c.state): // the server cannot get to the first
			same[i] = true
		case before[i] == nil:
		case before[i].IsDir():
			if same[i], err = c.sharesAnEntry(m, seen); err != nil {
				return nil, err
			}
		default:
			same[i] = seen.Shared || before[i].Mode().Type() == fs.ModeSocket || writtenMeanwhile(m.Source, before[i], seen)
		}
	}
	return sights, nil
}

// sharesAnEntry reports whether something in a mounted folder is the same. An entry on another device says nothing of the
// folder: a virtual machine has a /home of its own, with the user's home mounted in it.
func (c comparison) sharesAnEntry(m wire.Mount, top wire.Sight) (bool, error) {
	var names []string
	if folder, err := os.Open(m.Source); err == nil {
		names, _ = folder.Readdirnames(mostEntries)
		folder.Close()
	}
	if len(names) == 0 {
		return top.Shared, nil
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = path.Join(m.Path, name)
	}
	sights, err := c.look(paths)
	for i, seen := range sights {
		if own, _ := os.Lstat(filepath.Join(m.Source, names[i])); err == nil && (top.Shared && seen.Found || seen.Device == top.Device && agree(own, seen)) {
			return true, nil
		}
	}
	return false, err
}

// agree compares the time of the last write, and where both sides have it, that of the inode's last change. A copy can keep
// only the first: two machines have that alike for each file of a package. sshfs shows the first for both.
func agree(own fs.FileInfo, seen wire.Sight) bool {
	if own == nil || !seen.Found || !sameTime(own.ModTime(), seen.Modified) {
		return false
	}
	_, _, changed := numbers(own)
	return changed.IsZero() || seen.Changed.Equal(seen.Modified) || sameTime(changed, seen.Changed)
}

// sameTime allows for shares that carry only seconds, or only microseconds.
func sameTime(own, seen time.Time) bool {
	unit := time.Microsecond
	if seen.Nanosecond() == 0 {
		unit = time.Second
	}
	return own.Truncate(unit).Equal(seen.Truncate(unit))
}

// writtenMeanwhile is for a file that never holds still, such as a log.
func writtenMeanwhile(source string, before fs.FileInfo, seen wire.Sight) bool {
	after, err := os.Lstat(source)
	return err == nil && seen.Modified.After(before.ModTime()) && !seen.Modified.After(after.ModTime())
}

// replaced is the error for the mount at path, which the guest has found not to be the inode that was checked.
func (c comparison) replaced(path string, checked uint64, engine Engine) error {
	for _, m := range c.mounts {
		// If it is still what was checked, it is the engine that has another.
		if info, err := identify(m.Source); m.Path == path && engine != nil && err == nil {
			if _, now, _ := numbers(info); now == checked {
				return engine.Explain(MountFault{Source: m.Source, Kind: Other})
			}
		}
	}
	return hint.Harmless(fmt.Errorf("%s was replaced while the sandbox started", path), "try again")
}

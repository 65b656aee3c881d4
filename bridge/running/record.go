package running

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/inuse"
	"mcp-sandbox/internal/state"
)

const (
	format = 1
	folder = "run"

	recordExt = ".json"
	lockExt   = ".lock"
	killExt   = ".kill"
	goneExt   = ".gone"
	extendExt = ".extend"
)

// State is what a bridge's sandbox is doing.
type State string

// A bridge that is asleep has no sandbox, and starts one at the next request.
const (
	Starting State = "starting"
	Running  State = "running"
	Asleep   State = "asleep"
)

// Sandbox is one row of the register. Its JSON is that of `ps --json`.
type Sandbox struct {
	ID        string     `json:"id"` // new for each start
	Name      string     `json:"name"`
	Client    string     `json:"client"`
	Backend   string     `json:"backend"`
	Tier      string     `json:"tier"` // the backend, with its kind of engine and runtime once they are known
	State     State      `json:"state"`
	StartedAt *time.Time `json:"started_at"` // nil when asleep
	ExpiresAt *time.Time `json:"expires_at"` // nil unless running
}

func (s Sandbox) asleep() Sandbox {
	s.State, s.StartedAt, s.ExpiresAt = Asleep, nil, nil
	return s
}

func (s Sandbox) String() string { return fmt.Sprintf("%s (%s)", s.Name, s.ID) }

type record struct {
	Format int `json:"format"`
	Sandbox
	Handle *driver.Handle `json:"handle,omitempty"`
	// DeniesTools is missing from the record of a bridge that is too old to switch a tool off.
	DeniesTools bool `json:"denies_tools"`

	key   string
	stale bool // its bridge has gone
}

// Owns reports whether a name in the state folder is the register or the kill switch, which running bridges rely on.
func Owns(name string) bool { return name == folder || name == killSwitchFile }

// Watched returns the file and the folder whose changes are those of List.
func Watched(dir state.Dir) (killSwitch, register string) {
	return dir.Path(killSwitchFile), dir.Path(folder)
}

func path(dir state.Dir, name, ext string) string { return dir.Path(folder, name+ext) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// touch makes a marker. It has no content, so that it can be made on a full disk.
func touch(path string) error { return os.WriteFile(path, nil, 0o600) }

func writeJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return atomicfile.Replace(path, data, atomicfile.Options{Volatile: true})
}

func (r *record) write(dir state.Dir) error {
	r.Format, r.DeniesTools = format, true
	return writeJSON(path(dir, r.key, recordExt), r)
}

// overwrite is write for a full disk and a record that has shrunk. It is not atomic, but takes no room.
func (r *record) overwrite(dir state.Dir) {
	f, err := os.OpenFile(path(dir, r.key, recordExt), os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer f.Close()
	data, _ := json.Marshal(r) // it has only strings and times
	if info, err := f.Stat(); err == nil && int64(len(data)) <= info.Size() {
		_, _ = fmt.Fprintf(f, "%s%s", data, strings.Repeat(" ", int(info.Size())-len(data)))
	}
}

func readRecord(dir state.Dir, key string) (record, error) {
	// The lock is looked at first: what is read after its bridge has gone is final.
	r := record{key: key, stale: !locked(path(dir, key, lockExt))}
	err := state.ReadJSON(path(dir, key, recordExt), format, &r, &r.Format)
	return r, err
}

// readRecords returns what it can read, and an error for each record of a live bridge that it cannot.
func readRecords(dir state.Dir) ([]record, error) {
	files, err := os.ReadDir(dir.Path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []record
	for _, file := range files {
		key, ok := strings.CutSuffix(file.Name(), recordExt)
		if !ok {
			continue
		}
		switch r, bad := readRecord(dir, key); {
		case bad == nil:
			records = append(records, r)
		case errors.Is(bad, fs.ErrNotExist):
		case r.stale:
			// A power cut can leave a record empty. Only a sweep can tell what it stood for.
			records = append(records, record{key: key, stale: true, Sandbox: Sandbox{ID: key + "-0", Name: "unknown", State: Running}})
		default:
			err = errors.Join(err, bad)
		}
	}
	return records, err
}

// locked reports whether a bridge holds a lock. The system lets go of it when the bridge dies, however it does.
func locked(path string) bool {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// keyOf returns the key of the bridge that a sandbox's ID or a file's name belongs to.
func keyOf(name string) string {
	if i := strings.IndexAny(name, "-."); i >= 0 {
		return name[:i]
	}
	return name
}

// removeFiles removes all that a bridge has in the folder, its record first.
func removeFiles(dir state.Dir, key string) {
	_ = inuse.Retry(func() error { return os.Remove(path(dir, key, recordExt)) })
	files, _ := os.ReadDir(dir.Path(folder))
	for _, file := range files {
		if keyOf(file.Name()) == key {
			_ = os.Remove(dir.Path(folder, file.Name()))
		}
	}
}

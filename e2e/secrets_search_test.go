//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// whereInSandbox searches the home's one running sandbox from the host, and returns the kinds of place that hold text.
func whereInSandbox(t *testing.T, home *rig.Home, text string) (places []string) {
	t.Helper()
	if os.Geteuid() != 0 {
		rig.Missing(t, "root, to read a sandbox's memory")
	}
	look := func(place string, data []byte) {
		if bytes.Contains(data, []byte(text)) && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	processes := sandboxProcesses(t, home)
	for _, p := range processes {
		for _, name := range []string{"environ", "cmdline"} {
			data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, name))
			look(name, data)
		}
		eachRegion(p.PID, func(data []byte) { look("memory", data) })
	}
	// All that is not the image's or the system's.
	for _, folder := range []string{"sandbox", "tmp", "etc", "dev/shm"} {
		_ = filepath.WalkDir(fmt.Sprintf("/proc/%d/root/%s", processes[1].PID, folder), func(path string, _ fs.DirEntry, _ error) error {
			// A folder lists a mounted pipe as the plain file beneath it, and reading that would wait for ever.
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
				data, _ := os.ReadFile(path)
				look("files", data)
			}
			return nil
		})
	}
	for _, id := range home.Containers() {
		_, raw, err := home.Engine.API.ContainerInspectWithRaw(t.Context(), id, false)
		if err != nil {
			t.Fatal(err)
		}
		look("inspect", raw)
	}
	slices.Sort(places)
	return places
}

// sandboxProcesses returns the guest, and then all below it.
func sandboxProcesses(t *testing.T, home *rig.Home) (found []rig.Process) {
	t.Helper()
	all := home.Processes()
	for _, id := range home.Containers() {
		all = append(all, rig.Processes(id)...)
	}
	if i := slices.IndexFunc(all, func(p rig.Process) bool { return slices.Contains(p.Args, "__guest") }); i >= 0 {
		found = append(found, all[i])
	}
	for i := 0; i < len(found); i++ {
		for _, p := range all {
			if p.Parent == found[i].PID && !slices.ContainsFunc(found, func(known rig.Process) bool { return known.PID == p.PID }) {
				found = append(found, p)
			}
		}
	}
	if len(found) < 2 {
		t.Fatalf("there is no guest with a server among %v", all)
	}
	return found
}

// eachRegion reads a process's writable memory.
func eachRegion(pid int, see func([]byte)) {
	regions, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return
	}
	defer memory.Close()
	const step, overlap = 4 << 20, 4 << 10
	buffer := make([]byte, step+overlap)
	for line := range strings.Lines(string(regions)) {
		var from, to int64
		var rights string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &rights); err != nil || !strings.HasPrefix(rights, "rw") {
			continue
		}
		for ; from < to; from += step {
			n, _ := memory.ReadAt(buffer[:min(to-from, step+overlap)], from)
			see(buffer[:n])
		}
	}
}

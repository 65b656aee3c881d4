//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Process is a live process on the host, which sees into sandboxes and containers too.
type Process struct {
	PID, Parent int
	Args        []string
}

// Processes returns those that have marker in their arguments, environment or program path, with all their
// descendants. Use a marker that only this test knows.
func Processes(marker string) []Process {
	var found, others []Process
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		process, alive := readProcess(dir)
		if !alive {
			continue
		}
		environ, _ := os.ReadFile(dir + "/environ")
		program, _ := os.Readlink(dir + "/exe")
		if strings.Contains(strings.Join(process.Args, " ")+"\x00"+program+"\x00"+string(environ), marker) {
			found = append(found, process)
		} else {
			others = append(others, process)
		}
	}
	for i := 0; i < len(found); i++ {
		for _, process := range others {
			if process.Parent == found[i].PID {
				found = append(found, process)
			}
		}
	}
	return found
}

func readProcess(dir string) (process Process, alive bool) {
	stat, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return process, false
	}
	var state string
	// The name before these fields may itself hold spaces and brackets.
	if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &process.Parent); err != nil {
		return process, false
	}
	process.PID, _ = strconv.Atoi(filepath.Base(dir))
	args, _ := os.ReadFile(dir + "/cmdline")
	process.Args = strings.Split(strings.TrimSuffix(string(args), "\x00"), "\x00")
	return process, state != "Z" && state != "X"
}

// Processes returns what runs from this home or names it: clients, bridges, guests and their descendants.
func (h *Home) Processes() []Process { return Processes(h.Dir) }

// Containers returns the ids of the home's containers, running or not.
func (h *Home) Containers() []string {
	h.t.Helper()
	if h.Engine == nil {
		return nil
	}
	ids, err := h.Engine.containers(h.State())
	check(h.t, err)
	return ids
}

// Sockets returns the unix sockets in the state folder.
func (h *Home) Sockets() []string {
	var sockets []string
	_ = filepath.WalkDir(h.State(), func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type() == os.ModeSocket {
			sockets = append(sockets, path)
		}
		return nil
	})
	return sockets
}

// WaitClean fails the test unless the home's processes and containers all go away.
func (h *Home) WaitClean() {
	h.t.Helper()
	Eventually(h.t, func() error {
		if processes, containers := h.Processes(), h.Containers(); len(processes)+len(containers) > 0 {
			return fmt.Errorf("left behind: processes %v, containers %v", processes, containers)
		}
		return nil
	})
}

func (h *Home) endLeftovers() {
	for _, process := range slices.Backward(h.Processes()) {
		_ = syscall.Kill(process.PID, syscall.SIGKILL)
	}
	if h.Engine != nil {
		h.Engine.removeContainers(h.State())
	}
}

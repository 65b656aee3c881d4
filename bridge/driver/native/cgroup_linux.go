package native

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/internal/peek"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup holds the server, but not the guest, which must outlive the server's excesses. It has whichever of the
// three limits this user can set.
type cgroup struct {
	dirs              []string
	joins             []string // files to each of which the server writes "0"
	memory, pids, cpu bool
	swaps             bool  // what exceeds the memory limit can go to swap
	noScope           error // why it is not in a scope from systemd
}

// newCgroup makes the cgroup for a guest that has not yet started its server. It asks systemd first, even where this
// process could do without: systemd turns a controller on, and keeps it on, only for the cgroups that it knows of.
func newCgroup(owner string, spec local.Spec, guest int) cgroup {
	var c cgroup
	unique := spec.ID + "." + rand.Text()[:6]
	scope, err := newScope("mcp-sandbox-"+unique+".scope", strings.TrimSpace("mcp-sandbox "+spec.Name), guest)
	if c.noScope = err; err == nil {
		c.add(filepath.Join(scope, "server"), unified, spec)
		return c
	}
	for controller, parent := range cgroupParents() {
		c.add(filepath.Join(parent, "mcp-sandbox."+owner+"."+unique), controller, spec)
	}
	return c
}

var errVersion1 = errors.New("this system does not use version 2")

// newScope moves the guest to a scope, and returns the folder in which its server's cgroup is to be made.
func newScope(name, description string, guest int) (string, error) {
	if !peek.Exists(cgroupRoot + "/cgroup.controllers") {
		return "", errVersion1
	}
	if err := ownSystemd().startScope(name, description, guest); err != nil {
		return "", err
	}
	pid := strconv.Itoa(guest)
	dir := filepath.Join(cgroupRoot, cgroupsOf(pid)[unified])
	if filepath.Base(dir) != name {
		return "", errors.New("your systemd's scope is out of sight")
	}
	// A cgroup with processes cannot have limited children.
	if os.Mkdir(dir+"/guest", 0o755) != nil || !write(dir+"/guest/cgroup.procs", pid) {
		return "", errors.New("your systemd's scope cannot be written to")
	}
	for _, controller := range controllers() {
		write(dir+"/cgroup.subtree_control", "+"+controller)
	}
	return dir, nil
}

// add makes one folder of the cgroup, and sets the limits that it has files for.
func (c *cgroup) add(dir, controller string, spec local.Spec) {
	if os.Mkdir(dir, 0o755) != nil {
		return
	}
	// Moving one thread through "tasks" is far quicker than moving a process, and exec makes it the process.
	join := "tasks"
	if controller == unified {
		join = "cgroup.procs"
	}
	c.dirs, c.joins = append(c.dirs, dir), append(c.joins, filepath.Join(dir, join))
	set := func(file, value string) bool { return write(filepath.Join(dir, file), value) }
	memory, quota := strconv.FormatInt(spec.Memory, 10), strconv.Itoa(int(spec.CPUs*100000))
	if set("memory.max", memory) || set("memory.limit_in_bytes", memory) {
		c.memory = true
		c.swaps = !set("memory.swap.max", "0") && !set("memory.memsw.limit_in_bytes", memory) && hasSwap()
	}
	c.pids = set("pids.max", strconv.Itoa(spec.Processes)) || c.pids
	c.cpu = set("cpu.max", quota+" 100000") || set("cpu.cfs_quota_us", quota) || c.cpu
}

func write(file, value string) bool {
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close()) == nil
}

func hasSwap() bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) != nil || info.Totalswap > 0
}

// lacks returns the note on a limit whose controller the cgroup does not have.
func (c cgroup) lacks(gap backend.Gap, controller string, h host) string {
	why, fix := "no cgroup with the "+controller+" controller can be had: ", ""
	booted := h.has("/run/systemd/system")
	switch {
	case errors.Is(c.noScope, errVersion1):
		if why += c.noScope.Error(); booted && h.uid != 0 {
			fix = backend.Version2Fix
		}
	case !slices.Contains(strings.Fields(h.read(cgroupRoot+"/cgroup.controllers")), controller):
		why += "this system has it switched off"
	case errors.Is(c.noScope, errNoSystemd):
		if why += c.noScope.Error(); booted && h.uid != 0 {
			fix = fmt.Sprint("run: sudo loginctl enable-linger ", h.uid)
		}
	case c.noScope != nil:
		why, fix = why+c.noScope.Error(), "see systemctl --user status, and start the server again"
	case h.uid != 0 && !slices.Contains(strings.Fields(h.read(h.delegated())), controller):
		why, fix = why+"systemd does not give it to your user", backend.DelegateFix
	default:
		why += "the kernel refuses the limit"
	}
	return backend.WithFix(gap.Because(why), fix)
}

// delegated returns the file that lists the controllers of the user's systemd.
func (h host) delegated() string {
	return fmt.Sprintf("%s/user.slice/user-%d.slice/user@%[2]d.service/cgroup.controllers", cgroupRoot, h.uid)
}

// unified stands for cgroup version 2, where one folder has all controllers.
const unified = ""

func controllers() []string { return []string{"memory", "pids", "cpu"} }

// cgroupsOf returns the cgroups of a process, by controller.
func cgroupsOf(pid string) map[string]string {
	paths := map[string]string{}
	lines, _ := os.ReadFile("/proc/" + pid + "/cgroup")
	for line := range strings.Lines(string(lines)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				paths[controller] = fields[2]
			}
		}
	}
	return paths
}

// cgroupParents returns where this process may make cgroups by itself, by controller.
func cgroupParents() map[string]string {
	parents, own := map[string]string{}, cgroupsOf("self")
	for _, controller := range controllers() {
		if path, ok := own[controller]; ok {
			parents[controller] = filepath.Join(cgroupRoot, controller, path)
		}
	}
	// A cgroup with processes cannot have limited children, so ours becomes a sibling, or an uncle.
	for dir := filepath.Join(cgroupRoot, own[unified]); strings.HasPrefix(dir, cgroupRoot); dir = filepath.Dir(dir) {
		enabled, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))
		if strings.Contains(string(enabled), "memory") && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil {
			parents[unified] = dir
			break
		}
	}
	return parents
}

func (c cgroup) remove() {
	for _, dir := range c.dirs {
		_ = os.Remove(dir)
	}
}

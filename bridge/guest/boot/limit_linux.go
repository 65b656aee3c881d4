package boot

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"mcp-sandbox/bridge/guest/wire"
)

// codeRoom is what the server may have beyond its limit, for files that the kernel can read again.
const codeRoom = 32 << 20

// limit makes the server's cgroup. The machine has somewhat more memory, so that the guest outlives the server's excesses.
func limit(to wire.Boot) error {
	set := func(file, value string) error { return os.WriteFile(file, []byte(value), 0o644) }
	err := cmp.Or(
		set(cgroups+"/cgroup.subtree_control", "+memory +pids"),
		os.Mkdir(serverCgroup, 0o755),
		set(serverCgroup+"/pids.max", strconv.Itoa(to.Processes)),
		holdMemory(to.Memory),
	)
	if err == nil && to.CPUs > 0 {
		err = cmp.Or(set(cgroups+"/cgroup.subtree_control", "+cpu"), set(serverCgroup+"/cpu.max", fmt.Sprint(int(to.CPUs*100000), " 100000")))
	}
	if err != nil {
		return fmt.Errorf("making the server's cgroup: %w", err)
	}
	return nil
}

// holdMemory has a server ended once its own data is over the limit. Left to itself, the kernel would drop the server's
// code and read it again over 9p, for minutes, and take that for progress.
func holdMemory(most int64) error {
	setting, settingErr := os.OpenFile(serverCgroup+"/memory.max", os.O_WRONLY, 0)
	stat, statErr := os.Open(serverCgroup + "/memory.stat")
	set := func(size int64) error {
		_, err := setting.WriteString(strconv.FormatInt(size, 10))
		return err
	}
	if err := cmp.Or(settingErr, statErr, set(most+codeRoom)); err != nil {
		return err
	}
	go func() {
		text := make([]byte, 8<<10)
		for range time.Tick(time.Second) {
			n, _ := stat.ReadAt(text, 0)
			var data int64
			for line := range strings.Lines(string(text[:n])) {
				if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key == "anon" || key == "shmem" {
					size, _ := strconv.ParseInt(value, 10, 64)
					data += size
				}
			}
			if data > most {
				_, _ = set(most), set(most+codeRoom) // the first returns once the kernel has killed enough
			}
		}
	}()
	return nil
}

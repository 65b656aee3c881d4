package memory

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the pages of this program's code and constants, of which a start touches most and a relay few. They
// stay in the kernel's cache until that needs the room, and come back when they are touched.
func unmapProgram() {
	smaps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return
	}
	found := unchanged(smaps)
	_ = smaps.Close()
	for _, m := range found {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unchanged returns the read-only mappings of the first file in smaps, which is the program. It leaves out one that a loader
// has written to, since those changes would be lost.
func unchanged(smaps io.Reader) (found []mapping) {
	var program string
	var current *mapping
	for lines := bufio.NewScanner(smaps); lines.Scan(); {
		switch fields := strings.Fields(lines.Text()); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			rights, file := fields[1], fields[3]+" "+fields[4] // its device and inode
			if program == "" && fields[4] != "0" {
				program = file
			}
			current = &mapping{}
			if _, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end); err != nil || file != program || strings.Contains(rights, "w") {
				current = nil
			}
		case current == nil || len(fields) < 2:
		case fields[0] == "Anonymous:" && fields[1] != "0":
			current = nil
		case fields[0] == "Swap:" && fields[1] == "0": // it comes after that
			found = append(found, *current)
		}
	}
	return found
}

package memory

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const smaps = `00400000-00500000 r-xp 00000000 fe:00 7 /usr/bin/a program
Anonymous:             0 kB
Swap:                  0 kB
00500000-00600000 r--p 00100000 fe:00 7 /usr/bin/a program
Rss:                  64 kB
Anonymous:             0 kB
Swap:                  0 kB
00600000-00700000 r--p 00200000 fe:00 7 /usr/bin/a program
Anonymous:             4 kB
Swap:                  0 kB
00700000-00701000 r--p 00300000 fe:00 7 /usr/bin/a program
Anonymous:             0 kB
Swap:                  4 kB
00701000-00800000 rw-p 00300000 fe:00 7 /usr/bin/a program
Anonymous:             0 kB
Swap:                  0 kB
00800000-00900000 r--p 00000000 00:00 0
Anonymous:             0 kB
Swap:                  0 kB
VmFlags: rd mr mw me ac
00900000-00a00000 r-xp 00000000 fe:00 8 /usr/lib/libc.so.6
Anonymous:             0 kB
Swap:                  0 kB
`

func TestOnlyTheProgramsUnchangedPagesAreLetGo(t *testing.T) {
	if got := unchanged(strings.NewReader(smaps)); !slices.Equal(got, []mapping{{0x400000, 0x500000}, {0x500000, 0x600000}}) {
		t.Errorf("got %x", got)
	}
}

func FuzzAMappingNeedsItsOwnLine(f *testing.F) {
	f.Add(smaps)
	f.Fuzz(func(t *testing.T, text string) {
		if got := unchanged(strings.NewReader(text)); len(got) > strings.Count(text, "Swap:") {
			t.Errorf("got %x", got)
		}
	})
}

func TestFewerPagesOfFilesAreMappedAfterwards(t *testing.T) {
	mapped := func() (kilobytes int) {
		status, _ := os.ReadFile("/proc/self/status")
		_, rest, _ := strings.Cut(string(status), "RssFile:")
		if _, err := fmt.Sscan(rest, &kilobytes); err != nil {
			t.Fatal(err)
		}
		return kilobytes
	}
	before := mapped()
	if unmapProgram(); mapped() >= before {
		t.Errorf("%d kB became %d", before, mapped())
	}
}

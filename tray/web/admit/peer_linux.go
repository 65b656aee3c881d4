package admit

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// ownConnection reports whether the socket at peer, which is connected to port of 127.0.0.1, is this user's or root's.
func ownConnection(peer string, port uint16) bool {
	from, err := netip.ParseAddrPort(peer)
	if err != nil {
		return false
	}
	to := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
	for table, mapped := range map[string]bool{"/proc/net/tcp": false, "/proc/net/tcp6": true} {
		rows, _ := os.ReadFile(table) // a kernel may lack IPv6
		for row := range strings.Lines(string(rows)) {
			// A socket that is closing is listed as root's.
			const established = "01"
			if f := strings.Fields(row); len(f) > 7 && f[1] == inTable(from, mapped) && f[2] == inTable(to, mapped) && f[3] == established {
				return f[7] == strconv.Itoa(os.Getuid()) || f[7] == "0"
			}
		}
	}
	return false
}

// inTable spells an IPv4 address as the kernel's tables do, in that of IPv6 if mapped.
func inTable(a netip.AddrPort, mapped bool) (text string) {
	raw := a.Addr().As16()
	words := raw[12:]
	if mapped {
		words = raw[:]
	}
	for ; len(words) > 0; words = words[4:] {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(words))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}

//go:build linux

package rig

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// callingSocket returns the client's end of a request's connection, as links in /proc/PID/fd spell it.
func callingSocket(r *http.Request) string {
	spell := func(address string) string {
		parsed := netip.MustParseAddrPort(address)
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(parsed.Addr().AsSlice()), parsed.Port())
	}
	from, to := spell(r.RemoteAddr), spell(r.Context().Value(http.LocalAddrContextKey).(net.Addr).String())
	// A read of the table can skip a line while other sockets come and go.
	for range 5 {
		table, _ := os.ReadFile("/proc/self/net/tcp")
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 9 && f[1] == from && f[2] == to {
				return "socket:[" + f[9] + "]"
			}
		}
	}
	return ""
}

// holds reports whether one of the home's processes has that socket open.
func (h *Home) holds(socket string) bool {
	return socket != "" && slices.ContainsFunc(h.Processes(), func(p Process) bool {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID))
		return slices.ContainsFunc(files, func(file string) bool {
			target, _ := os.Readlink(file)
			return target == socket
		})
	})
}

//go:build linux

package rig

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// PublicAddress is what played names resolve to. The product lets a name lead into 198.18/15, as VPNs hand that
// range out. A route makes it local to the namespace, since the product refuses the addresses of interfaces.
// A test may listen on it, on any port above 1023.
const PublicAddress = "198.18.0.1"

// vendorSocketsVar hands the listeners on ports 80 and 443, which take a capability, to the last stage.
const vendorSocketsVar = "MCP_SANDBOX_RIG_VENDOR_SOCKETS"

func hostsFile() string { return filepath.Join(runDir(), "hosts") }

// Resolve makes names resolve to PublicAddress for the rest of the run. Call it before starting what looks them
// up: Go programs keep /etc/hosts for some seconds.
func Resolve(t testing.TB, names ...string) {
	t.Helper()
	NeedIsolation(t)
	if os.Getenv(vendorSocketsVar) == "" {
		Missing(t, "a private mount namespace")
	}
	hosts, err := os.OpenFile(hostsFile(), os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	defer hosts.Close()
	for _, name := range names {
		_, err = hosts.WriteString(PublicAddress + " " + name + "\n")
		check(t, err)
	}
}

// layOutInternet runs in the new namespaces, while it still has capabilities there.
func layOutInternet() error {
	// Without this, the mount below would reach the machine's own /etc/hosts.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detaching the mounts: %w", err)
	}
	own, _ := os.ReadFile("/etc/hosts")
	if err := os.WriteFile(hostsFile(), append(own, '\n'), 0o644); err != nil {
		return err
	}
	if err := unix.Mount(hostsFile(), "/etc/hosts", "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("replacing /etc/hosts: %w", err)
	}
	// A bridge would find the desktop of whoever runs the tests, and wait for their answer to each refusal.
	if err := unix.Mount(os.DevNull, fmt.Sprintf("/run/user/%d/bus", os.Getuid()), "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("hiding the session bus: %w", err)
	}
	if err := unix.Mount("tmpfs", "/etc/mcp-sandbox", "tmpfs", unix.MS_RDONLY, "mode=755"); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("hiding this machine's policy: %w", err)
	}
	address := netip.MustParseAddr(PublicAddress).As4()
	if err := routeLocally(address); err != nil {
		return fmt.Errorf("routing %s: %w", PublicAddress, err)
	}
	var sockets []string
	for _, port := range []int{80, 443} {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err == nil {
			err = errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: address, Port: port}), unix.Listen(fd, unix.SOMAXCONN))
		}
		if err != nil {
			return fmt.Errorf("listening on port %d: %w", port, err)
		}
		sockets = append(sockets, strconv.Itoa(fd))
	}
	return errors.Join(os.Setenv(vendorSocketsVar, strings.Join(sockets, " ")), layOutDNS(address))
}

// routeLocally does what `ip route add local ADDRESS dev lo` does.
func routeLocally(address [4]byte) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	type attribute struct {
		unix.RtAttr
		Value [4]byte
	}
	const loopbackIndex = 1
	request := struct {
		Header              unix.NlMsghdr
		Route               unix.RtMsg
		Destination, Device attribute
	}{
		unix.NlMsghdr{Type: unix.RTM_NEWROUTE, Flags: unix.NLM_F_REQUEST | unix.NLM_F_CREATE | unix.NLM_F_ACK},
		unix.RtMsg{Family: unix.AF_INET, Dst_len: 32, Table: unix.RT_TABLE_LOCAL, Protocol: unix.RTPROT_BOOT, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL},
		attribute{unix.RtAttr{Len: 8, Type: unix.RTA_DST}, address},
		attribute{RtAttr: unix.RtAttr{Len: 8, Type: unix.RTA_OIF}},
	}
	binary.NativeEndian.PutUint32(request.Device.Value[:], loopbackIndex)
	request.Header.Len = uint32(binary.Size(request))
	var message bytes.Buffer
	if err := binary.Write(&message, binary.NativeEndian, request); err != nil {
		return err
	}
	if _, err := unix.Write(fd, message.Bytes()); err != nil {
		return err
	}
	answer := make([]byte, 256)
	if _, err := unix.Read(fd, answer); err != nil {
		return err
	}
	if code := int32(binary.NativeEndian.Uint32(answer[unix.NLMSG_HDRLEN:])); code != 0 {
		return unix.Errno(-code)
	}
	return nil
}

package guest

import (
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// isLocal reports whether a connection to ip ends in this network namespace.
func isLocal(ip netip.Addr) bool {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: ip.AsSlice()})
	return err == nil && conn.Close() == nil
}

// routeAllToLoopback does `ip route add local default dev lo`, so that a connection to a bare IPv4 address also
// reaches the guest's listeners.
func routeAllToLoopback() error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := struct {
		Header    unix.NlMsghdr
		Route     unix.RtMsg
		Device    unix.RtAttr
		Index     uint32
		Source    unix.RtAttr
		SourceIPs [4]byte
	}{
		Header: unix.NlMsghdr{Type: unix.RTM_NEWROUTE, Flags: unix.NLM_F_REQUEST | unix.NLM_F_CREATE},
		Route:  unix.RtMsg{Family: unix.AF_INET, Table: unix.RT_TABLE_LOCAL, Protocol: unix.RTPROT_BOOT, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL},
		Device: unix.RtAttr{Len: 8, Type: unix.RTA_OIF}, Index: 1,
		Source: unix.RtAttr{Len: 8, Type: unix.RTA_PREFSRC}, SourceIPs: [4]byte{127, 0, 0, 1},
	}
	request.Header.Len = uint32(binary.Size(request))
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return err
	}
	return unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
}

package guest

import (
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// serveDNS answers every query itself, so that none leaves the machine.
func serveDNS(conn *net.UDPConn, lookup func(name string) (netip.Addr, bool)) {
	packet := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFromUDPAddrPort(packet)
		if err != nil {
			continue
		}
		if reply := answerDNS(packet[:n], lookup); reply != nil {
			_, _ = conn.WriteToUDPAddrPort(reply, from)
		}
	}
}

// answerDNS gives a name that may be reached one IPv4 address and no other record. Any other name does not exist.
func answerDNS(query []byte, lookup func(name string) (netip.Addr, bool)) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	q, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	ip, ok := lookup(strings.ToLower(strings.TrimSuffix(q.Name.String(), ".")))
	switch {
	case !ok:
		reply.RCode = dnsmessage.RCodeNameError
	case q.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: 60},
			Body:   &dnsmessage.AResource{A: ip.As4()},
		}}
	}
	packed, _ := reply.Pack()
	return packed
}

package egress

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/lazy"
)

// servicePrefix is what an SRV query has before its host's name (RFC 2782, with the bound of RFC 6335).
var servicePrefix = lazy.Regexp(`^_[a-z0-9-]{1,15}\._(tcp|udp|tls)\.`)

// admitRecords decides on a query before it is made. It returns the host that the query is about.
func (r Rules) admitRecords(name string, kind wire.RecordType) (network.Host, error) {
	host := network.Host{Name: name}
	if err := r.denial(host); err != nil {
		return host, err
	}
	if kind == wire.SRV {
		host.Name = name[len(servicePrefix().FindString(name)):]
	}
	if err := r.admit(host); err != nil {
		return host, err
	}
	if host.LooksLocal() && !slices.ContainsFunc(r.Hosts, func(h network.Host) bool { return h.Name == host.Name }) {
		return host, errLocal // a network's own records tell what is on it
	}
	return host, nil
}

// answerRecords looks up records that are not addresses. They grant nothing: the hosts in them are judged as any other.
func (g *Gateway) answerRecords(ctx context.Context, name string, kind wire.RecordType) wire.Answer {
	if host, err := g.Rules().admitRecords(name, kind); err != nil {
		g.hold(ctx, host)
	}
	rules := g.Rules()
	if host, err := rules.admitRecords(name, kind); err != nil {
		g.report(Event{Host: host, Refused: err})
		return wire.Answer{}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	records, err := lookUp(ctx, name+".", kind) // with the dot, no search domain makes another name of it
	if failure, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failure.IsNotFound) {
		g.report(Event{Host: network.Host{Name: name}, Failed: err})
		return wire.Answer{OK: true, Failed: true}
	}
	answer := wire.Answer{OK: true, Records: records}
	for _, r := range records {
		if target, ok := network.Name(r.Target); ok && r.Port != 0 {
			host := network.Host{Name: target, Port: r.Port}
			if g.services.note(host); rules.admit(host) == nil && !slices.Contains(answer.Ports, r.Port) {
				answer.Ports = append(answer.Ports, r.Port)
			}
		}
	}
	return answer
}

func lookUp(ctx context.Context, name string, kind wire.RecordType) (records []wire.Record, err error) {
	switch kind {
	case wire.SRV:
		_, found, err := net.DefaultResolver.LookupSRV(ctx, "", "", name)
		for _, r := range found {
			records = append(records, wire.Record{Target: r.Target, Priority: r.Priority, Weight: r.Weight, Port: r.Port})
		}
		return records, err
	case wire.TXT:
		found, err := net.DefaultResolver.LookupTXT(ctx, name)
		for _, text := range found {
			records = append(records, wire.Record{Text: []byte(text)})
		}
		return records, err
	case wire.MX:
		found, err := net.DefaultResolver.LookupMX(ctx, name)
		for _, r := range found {
			records = append(records, wire.Record{Target: r.Host, Priority: r.Pref})
		}
		return records, err
	case wire.NS:
		found, err := net.DefaultResolver.LookupNS(ctx, name)
		for _, r := range found {
			records = append(records, wire.Record{Target: r.Host})
		}
		return records, err
	}
	return nil, errors.New("that type of record is not looked up")
}

// services are the hosts of the SRV records that a sandbox was given.
type services struct {
	mu    sync.Mutex
	ports map[string]uint16
}

const mostServices = 256

func (s *services) note(h network.Host) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ports == nil || len(s.ports) >= mostServices {
		s.ports = map[string]uint16{}
	}
	s.ports[h.Name] = h.Port
}

// portOf returns the port that a record gave for name, or 0.
func (s *services) portOf(name string) uint16 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ports[name]
}

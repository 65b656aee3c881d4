package egress

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"mcp-sandbox/bridge/network"
)

// This file decides which refusals are reported, so that those which matter are not lost among the ports of a scan.

// In each scanTime, mostRefused different ports and addresses are reported.
const (
	mostRefused = 8
	scanTime    = time.Minute
)

var errScan = errors.New("it is one of many ports that the server has tried within a minute, and the others are not recorded")

func (g *Gateway) report(e Event) { g.reportSince(time.Now(), e) }

// reportClosed takes the guest's word for ports that the server has tried where the guest does not listen.
func (g *Gateway) reportClosed(name string, ports []uint16) {
	rules, now := g.Rules(), time.Now()
	for _, port := range ports {
		host := network.Host{Name: name, Port: port}
		if ip, literal := host.Literal(); literal && g.reserved([]netip.Addr{ip}, port) {
			g.reportSince(now, Event{Host: host, Refused: errReserved})
		} else if why := rules.Foresee(host); why != nil {
			g.reportSince(now, Event{Host: host, Refused: why})
		}
	}
}

// reportSince reports what was tried at that time.
func (g *Gateway) reportSince(tried time.Time, e Event) {
	if g.Report == nil {
		return
	}
	if e.Refused != nil && e.Host.Port != 0 {
		e.Refused = g.refusals.sift(tried, e.Host, e.Refused)
		if e.Refused == nil {
			return
		}
	}
	g.Report(e)
}

// refusals is what a gateway remembers of the connections that it has refused.
type refusals struct {
	mu    sync.Mutex
	since time.Time
	hosts []network.Host

	looked    time.Time
	listening map[uint16]bool // on this machine; nil if that is not known
}

// sift returns what to report of a refusal, or nil.
func (r *refusals) sift(tried time.Time, h network.Host, why error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if tried.Sub(r.since) > scanTime {
		r.since, r.hosts = tried, nil
	}
	at := slices.Index(r.hosts, h)
	switch {
	case at == mostRefused, at < 0 && len(r.hosts) > mostRefused, r.vacant(tried, h):
		return nil
	case at >= 0:
		return why
	}
	if r.hosts = append(r.hosts, h); len(r.hosts) > mostRefused {
		return errScan
	}
	return why
}

// matters reports whether a grant could make a connection to h succeed.
func (r *refusals) matters(h network.Host) bool {
	tried := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.vacant(tried, h)
}

// vacant reports whether h is a port of this machine where nothing listens. Then the server would have fared no better
// outside, and no grant would help. The port is not dialled to find out.
func (r *refusals) vacant(tried time.Time, h network.Host) bool {
	if ip, literal := h.Literal(); !literal || !ip.IsLoopback() {
		return false
	}
	if !r.looked.After(tried) {
		var err error
		r.looked = time.Now().Add(time.Nanosecond) // a coarse clock may not have moved
		if r.listening, err = listening(); err != nil {
			r.listening = nil
		}
	}
	return r.listening != nil && !r.listening[h.Port]
}

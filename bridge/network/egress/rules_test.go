package egress

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
)

func hosts(t *testing.T, list string) []network.Host {
	t.Helper()
	parsed, err := network.ParseAll(strings.Fields(list))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// Nothing is dialled here: these are the decisions alone.
func TestOnlyAGrantLeadsToALocalAddress(t *testing.T) {
	own := []netip.Prefix{netip.MustParsePrefix("93.184.216.34/24"), netip.MustParsePrefix("2606:2800:1::5/64")}
	public := Rules{Mode: network.Public, Denied: hosts(t, "*.bad.example 9.9.9.9")}
	listed := Rules{
		Mode:        network.Allowlist,
		Hosts:       hosts(t, "db.example:5432 web.example *.wild.example:443 localhost:3000 192.168.1.5 169.254.7.7:80"),
		PublicHosts: hosts(t, "vendor.example:443"),
	}
	for _, c := range []struct {
		rules    Rules
		host, ip string
		want     error
	}{
		{Rules{}, "a.example:443", "8.8.8.8", errNoNetwork},
		{Rules{Mode: network.None, Hosts: listed.Hosts}, "db.example:5432", "8.8.8.8", errNoNetwork},
		{public, "a.example:443", "8.8.8.8", nil},
		{public, "a.example:443", "93.184.216.35", nil},
		{public, "a.example:443", "198.18.0.7", nil},
		{public, "198.18.0.7:443", "198.18.0.7", errLocal},
		{public, "a.example:443", "127.0.0.1", errLocal},
		{public, "a.example:443", "::ffff:192.168.0.1", errLocal},
		{public, "a.example:443", "100.64.0.1", errLocal},
		{public, "a.example:443", "0.0.0.0", errLocal},
		{public, "a.example:443", "93.184.216.34", errLocal},
		{public, "a.example:443", "2606:2800:1::99", errLocal},
		{public, "localhost:443", "127.0.0.1", errLocal},
		{public, "169.254.169.254:80", "169.254.169.254", errLinkLocal},
		{public, "metadata.example:80", "169.254.169.254", errLinkLocal},
		{public, "a.example:80", "fd00:ec2::254", errLinkLocal},
		{public, "a.example:80", "fe80::1", errLinkLocal},
		{public, "x.bad.example:443", "8.8.8.8", errDenied},
		{public, "alias.example:443", "9.9.9.9", errDenied},
		{listed, "a.example:443", "8.8.8.8", ErrUnlisted},
		{listed, "db.example:5432", "10.0.0.2", nil},
		{listed, "db.example:22", "10.0.0.2", ErrUnlisted},
		{listed, "db.example:5432", "169.254.169.254", errLinkLocal},
		{listed, "web.example:443", "8.8.8.8", nil},
		{listed, "web.example:443", "10.0.0.2", errLocal},
		{listed, "a.wild.example:443", "8.8.8.8", nil},
		{listed, "a.wild.example:443", "10.0.0.2", errLocal},
		{listed, "wild.example:443", "8.8.8.8", ErrUnlisted},
		{listed, "notwild.example:443", "8.8.8.8", ErrUnlisted},
		{listed, "vendor.example:443", "127.0.0.1", errLocal},
		{listed, "localhost:3000", "::1", nil},
		{listed, "localhost:3001", "127.0.0.1", ErrUnlisted},
		{listed, "192.168.1.5:80", "192.168.1.5", nil},
		{listed, "169.254.7.7:80", "169.254.7.7", nil},
	} {
		host := hosts(t, c.host)[0]
		if got := cmp.Or(c.rules.admit(host), c.rules.admitAddress(host, netip.MustParseAddr(c.ip), own)); !errors.Is(got, c.want) {
			t.Errorf("%s at %s in mode %q: %v, want %v", c.host, c.ip, c.rules.Mode, got, c.want)
		}
	}
}

func TestAProxyIsHandedNoUnlistedLocalName(t *testing.T) {
	rules := Rules{Mode: network.Public, Hosts: hosts(t, "npm.corp:443")}
	company, relay := Proxy{URL: "http://proxy.example:3128"}, Proxy{URL: "http://localhost:3128"}
	for name, want := range map[string]bool{
		"a.example": true, "npm.corp": true, "wiki.corp": false, "nas.lan": false, "db.internal": false, "intranet": false, "127.1": false,
		"127.0.0.1.a.example": false, "app-10-0-0-1.a.example": false, "ec2-54-1-2-3.a.example": true,
	} {
		host := network.Host{Name: name, Port: 443}
		for _, proxy := range []Proxy{company, relay} {
			if got := proxy.route(host).mayResolve(rules, host, func() bool { return false }); got != want {
				t.Errorf("%s through %s: %v", name, proxy.URL, got)
			}
		}
	}
}

func TestAProxyOnThisMachineGetsNoNameThatItCouldResolveHere(t *testing.T) {
	rules := Rules{Mode: network.Public, Hosts: hosts(t, "listed.example:80")}
	for _, c := range []struct {
		host           string
		resolves, want bool
	}{
		{"a.example:443", false, true},
		{"a.example:443", true, false},
		{"a.example:80", false, false},
		{"a.example:5432", false, false},
		{"listed.example:80", true, true},
	} {
		host := hosts(t, c.host)[0]
		if got := (Proxy{URL: "http://127.0.0.1:3128"}).route(host).mayResolve(rules, host, func() bool { return c.resolves }); got != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestRecordsAreLookedUpOnlyForANameThatIsAdmitted(t *testing.T) {
	public := Rules{Mode: network.Public, Hosts: hosts(t, "db.corp:27017"), Denied: hosts(t, "no.example *.below.example")}
	listed := Rules{Mode: network.Allowlist, Hosts: hosts(t, "db.example:27017")}
	for _, c := range []struct {
		rules Rules
		kind  wire.RecordType
		name  string
		want  error
	}{
		{Rules{Mode: network.None}, wire.TXT, "a.example", errNoNetwork},
		{public, wire.TXT, "_dmarc.a.example", nil},
		{public, wire.SRV, "_mongodb._tcp.no.example", errDenied},
		{public, wire.SRV, "_mongodb._tcp.below.example", errDenied},
		{public, wire.SRV, "_ldap._tcp.office.corp", errLocal},
		{public, wire.TXT, "printer", errLocal},
		{public, wire.SRV, "_mongodb._tcp.db.corp", nil},
		{listed, wire.SRV, "_mongodb._tcp.db.example", nil},
		{listed, wire.TXT, "db.example", nil},
		{listed, wire.MX, "other.example", ErrUnlisted},
		{listed, wire.TXT, "_mongodb._tcp.db.example", ErrUnlisted},
		{listed, wire.SRV, "_more-than-a-service-is-called._tcp.db.example", ErrUnlisted},
		{listed, wire.SRV, "_a._tcp._b._tcp.db.example", ErrUnlisted},
	} {
		if _, got := c.rules.admitRecords(c.name, c.kind); !errors.Is(got, c.want) {
			t.Errorf("%s of %s in mode %q: %v, want %v", c.kind, c.name, c.rules.Mode, got, c.want)
		}
	}
}

func TestDenyingAnAddressEndsThePermitOfANameThatLedThere(t *testing.T) {
	p := permit{host: network.Host{Name: "a.example", Port: 443}, ips: []netip.Addr{netip.MustParseAddr("9.9.9.9")}}
	for denied, want := range map[string]bool{"8.8.8.8": true, "9.9.9.9:80": true, "9.9.9.9": false, "a.example": false} {
		if got := p.holds(Rules{Mode: network.Public, Denied: hosts(t, denied)}); got != want {
			t.Errorf("with %s denied: %v", denied, got)
		}
	}
}

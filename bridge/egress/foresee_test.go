package egress

import (
	"testing"

	"mcp-sandbox/bridge/address"
)

func TestARefusalSuggestsTheLeastGrantAndNeverAMetadataAddress(t *testing.T) {
	listed, denied := []address.Host{{Name: "a.test"}}, []address.Host{{Name: "no.test"}}
	for _, c := range []struct {
		mode address.Mode
		host string
		want Remedy
	}{
		{address.None, "b.test", ListHost},
		{address.Allowlist, "b.test:443", ListHost},
		{address.Allowlist, "a.test:7777", ListPort},
		{address.Public, "b.test:7777", ListPort},
		{address.Public, "localhost:3000", ListLocal},
		{address.Allowlist, "10.0.0.1:80", ListLocal},
		{address.Public, "no.test:443", NoRemedy},
		{address.None, "169.254.169.254:80", NoRemedy},
		{address.Public, "169.254.169.254:80", NoRemedy},
	} {
		h, _ := address.Parse(c.host)
		why := Rules{Mode: c.mode, Hosts: listed, Denied: denied}.Foresee(h)
		if got := RemedyFor(h, why); why == nil || got != c.want {
			t.Errorf("%s on %s: got %d for %v", c.host, c.mode, got, why)
		}
	}
	if why := (Rules{Mode: address.Allowlist, Hosts: listed}).Foresee(address.Host{Name: "a.test", Port: 443}); why != nil {
		t.Error(why)
	}
}

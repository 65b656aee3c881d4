package policy

import (
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/internal/state"
)

func TestAnotherLoopbackAddressCanBeAllowedBesideADeniedLocalhost(t *testing.T) {
	p, local, other := new(Policy), network.Host{Name: network.Localhost}, network.Host{Name: "127.0.0.2", Port: 5432}
	p.denyHost(local)
	if err := p.allowHost(other); err != nil || p.Denies(other) || !p.Denies(local) {
		t.Fatalf("got %v, with %v and without %v", err, p.Hosts, p.DeniedHosts)
	}
	if p.denyHost(local); !p.Denies(other) {
		t.Errorf("a later denial leaves %v", p.Hosts)
	}
}

func TestAllowRefusesWhatTheMachinePolicyWouldTakeBack(t *testing.T) {
	r := files.NewRules(state.In(t.TempDir()), nil, nil)
	const rules = "version = 1\ndenied_paths = ['~/work/closed']\ndenied_hosts = ['a.test']\nstrict = true\nallowed_packages = ['npm:a']"
	ceiling, err := system.Parse("policy.toml", []byte(rules), r.Home)
	if err != nil {
		t.Fatal(err)
	}
	p := &Policy{Project: filepath.Join(r.Home, "work", "closed", "app")}
	for _, c := range []struct {
		Change
		key string
	}{
		{Change{Hosts: []string{"b.test", "A.test.:8443"}}, "denied_hosts"},
		{Change{Paths: []string{"closed/x:ro"}, Dir: filepath.Join(r.Home, "work")}, "denied_paths"},
		{Change{Project: Read}, "denied_paths"},
		{Change{Net: network.Public}, "strict"},
		{Change{Env: []string{"NODE_OPTIONS"}}, "allowed_packages"},
		{Change{Hosts: []string{"*.test"}, Paths: []string{"~/work"}, Env: []string{"TOKEN"}, Net: network.Allowlist}, ""},
	} {
		if err := c.beyond(r, p, ceiling); (err == nil) != (c.key == "") || err != nil && !strings.Contains(err.Error(), c.key+" in policy.toml") {
			t.Errorf("%+v gave %v", c.Change, err)
		}
	}
}

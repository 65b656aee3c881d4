package monitor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/policy/system"
)

// under admits the server again, on a machine with these rules.
func (k *kept) under(rules string) system.Policy {
	ceiling, err := system.Parse("policy.toml", []byte("version = 1\n"+rules), k.Rules.Home)
	k.must(err)
	admitted := k.Admitted
	admitted.Policy, admitted.ReadSystem = k.Stored.Under(ceiling), func() (system.Policy, error) { return ceiling, nil }
	k.Monitor = New(plan.Read(k.Machine, admitted), func(text string) { k.log = append(k.log, text) })
	k.Equip(&plan.Plan{Env: map[string]string{}})
	return ceiling
}

func TestWhatTheMachinePolicyDeniesIsNeitherOfferedNorAskedAbout(t *testing.T) {
	k := keep(t, policy.Policy{Net: network.None})
	host, folder := network.Host{Name: "a.test", Port: 8443}, filepath.Join(k.Rules.Home, "notes")
	k.must(os.Mkdir(folder, 0o700))
	call := []string{folder, "https://a.test:8443"}
	try := func() { k.Report(egress.Event{Host: host, Refused: k.Egress().Foresee(host)}) }
	standing := func(p *policy.Policy) []history.Refusal {
		past, err := history.Read(k.Machine.Dir, "s")
		k.must(err)
		return past.Standing(p)
	}
	if try(); len(k.Needs("read", call)) != 2 || !standing(k.Stored)[0].OneClick() {
		t.Fatalf("with no machine policy it needs %v", k.Needs("read", call))
	}

	k.under("denied_paths = ['~/notes']\ndenied_hosts = ['a.test']")
	for _, when := range []string{"before", "under"} {
		if b := standing(k.Policy); len(b) != 1 || b[0].Command("s") != "" || !strings.Contains(b[0].Why, "denied_hosts in policy.toml") {
			t.Errorf("a refusal from %s the machine policy stands as %+v", when, b)
		}
		try()
	}
	if needs := k.Needs("read", call); len(needs) > 0 {
		t.Errorf("the user is asked about %v", needs)
	}
	if left := standing(k.Stored); len(left) > 0 {
		t.Errorf("once it is lifted, %v stands", left)
	}
}

func TestAChangedOrBrokenMachinePolicyEndsTheSandbox(t *testing.T) {
	for _, failure := range []error{nil, errors.New("broken")} {
		k := keep(t, policy.Policy{Net: network.Public})
		now := k.under("max_ttl = '1h'")
		k.must(k.Revoked())
		if failure == nil {
			now = system.Policy{}
		}
		k.ReadSystem = func() (system.Policy, error) { return now, failure }
		if k.edit(func(p *policy.Policy) { p.SignIn = true }); !errors.Is(k.Revoked(), errSystemChanged) || k.Egress().Mode != network.None {
			t.Errorf("it goes on with %v, and the network %s", k.Revoked(), k.Egress().Mode)
		}
	}
}

func TestANarrowedPolicyIsNotStored(t *testing.T) {
	k := keep(t, policy.Policy{Net: network.Public})
	k.under("strict = true")
	_, err := policy.Update(t.Context(), k.Machine.Dir, "s", func(*policy.Policy) (*policy.Policy, error) { return k.Policy, nil })
	if p, _ := policy.Load(k.Machine.Dir, "s"); err == nil || p.Net != network.Public {
		t.Errorf("the stored network is %s, after %v", p.Net, err)
	}
}

package keeper

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/access"
	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/signin"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

const password = "Hunter2Hunter2"

// kept is the keeper of a server called s, with no sandbox behind it.
type kept struct {
	*Keeper
	t   *testing.T
	log []string
}

func keep(t *testing.T, p policy.Policy) *kept {
	dir := state.In(peek.Resolved(t.TempDir()))
	k := &kept{t: t}
	m, err := machine.New(dir, nil, nil)
	k.must(err)
	p.Program = "server"
	stored, err := policy.Update(t.Context(), dir, "s", func(*policy.Policy) (*policy.Policy, error) { return &p, nil })
	k.must(err)
	start := Start{Machine: m, Run: launch.Run{Name: "s"}, Rules: policy.NewRules(dir, nil, nil), Policy: stored, Stored: stored, Secrets: []string{password}}
	view, err := start.Rules.View("s", stored, start.Entry)
	k.must(err)
	k.Keeper = New(start, view.Sight(), func(text string) { k.log = append(k.log, text) })
	k.Equip(&wire.Spec{Network: p.Net != address.None})
	return k
}

func (k *kept) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

func (k *kept) edit(change func(*policy.Policy)) {
	k.t.Helper()
	_, err := policy.Edit(k.t.Context(), k.Machine.Dir, "s", func(p *policy.Policy) error { change(p); return nil })
	k.must(err)
}

func TestBrokenPolicyLeavesNoNetworkUntilItIsMended(t *testing.T) {
	k := keep(t, policy.Policy{Net: address.Public})
	file := policy.Path(k.Machine.Dir, "s")
	good, err := os.ReadFile(file)
	k.must(err)
	for _, step := range []struct {
		text string
		want address.Mode
	}{{"not TOML", address.None}, {string(good), address.Public}} {
		k.must(os.WriteFile(file, []byte(step.text), 0o600))
		if got := k.Egress().Mode; got != step.want {
			t.Errorf("the network is %s, want %s", got, step.want)
		}
	}
}

func TestLostFilesEndASandboxEvenIfTheyAreGivenBack(t *testing.T) {
	shares := []policy.Share{{Path: t.TempDir()}}
	k := keep(t, policy.Policy{Net: address.None, Shares: shares})
	k.must(k.Revoked())
	for _, now := range [][]policy.Share{nil, shares} {
		k.edit(func(p *policy.Policy) { p.Shares = now })
		if k.Revoked() == nil {
			t.Errorf("it goes on with the shares %v", now)
		}
	}
}

func TestSandboxWithNoNetworkIsReplacedOnlyForWhatItCannotBeGiven(t *testing.T) {
	for host, want := range map[string]error{"a.test": nil, "localhost:4000": nil, "192.0.2.1:443": errNetworked} {
		k := keep(t, policy.Policy{Net: address.None})
		h, err := address.Parse(host)
		k.must(err)
		k.edit(func(p *policy.Policy) { p.Net, p.Hosts = address.Allowlist, []address.Host{h} })
		if k.must(k.Revoked()); !errors.Is(k.Outdated(), want) {
			t.Errorf("%s: got %v", host, k.Outdated())
		}
	}
}

func TestPageNeedsSignInAndItsHostByName(t *testing.T) {
	page, err := signin.Parse("https://login.a.test/")
	if err != nil {
		t.Fatal(err)
	}
	named, wildcard := []address.Host{{Name: "login.a.test"}}, []address.Host{{Name: "*.a.test"}}
	for name, c := range map[string]struct {
		policy         policy.Policy
		opens, offered bool
	}{
		"named":      {policy.Policy{Net: address.Allowlist, SignIn: true, Hosts: named}, true, false},
		"no sign-in": {policy.Policy{Net: address.Allowlist, Hosts: named}, false, true},
		"no network": {policy.Policy{Net: address.None, SignIn: true, Hosts: named}, false, true},
		"wildcard":   {policy.Policy{Net: address.Public, SignIn: true, Hosts: wildcard}, false, true},
		"denied":     {policy.Policy{Net: address.Public, SignIn: true, Hosts: named, DeniedHosts: named}, false, false},
	} {
		k := keep(t, c.policy)
		if b := k.judgePage(k.look(), page); (b == nil) != c.opens || b != nil && b.OneClick() != c.offered {
			t.Errorf("%s: got %+v", name, b)
		}
	}
}

func TestRefusalIsLoggedOnceAndOnlyTheLogHasItsCommand(t *testing.T) {
	k := keep(t, policy.Policy{Net: address.Allowlist})
	since, host := time.Now(), address.Host{Name: "a.test", Port: 443}
	for range 2 {
		k.Report(egress.Event{Host: host, Refused: k.Egress().Foresee(host)})
	}
	if len(k.log) != 1 || !strings.Contains(k.log[0], "mcp-sandbox allow s --host a.test") {
		t.Errorf("the log has %q", k.log)
	}
	if text := k.Explain(since, nil, "fetch failed"); !strings.Contains(text, "refused a.test") || strings.Contains(text, "mcp-sandbox allow") {
		t.Errorf("the client is told %q", text)
	}
}

func TestHostWithASecretInItsNameIsWrittenNowhere(t *testing.T) {
	k := keep(t, policy.Policy{Net: address.Allowlist})
	host := address.Host{Name: strings.ToLower(password) + ".a.test", Port: 443}
	k.Report(egress.Event{Host: host})
	k.Report(egress.Event{Host: host, Failed: errors.New("no route to " + host.Name)})
	k.Report(egress.Event{Host: host, Refused: k.Egress().Foresee(host)})
	history, err := access.Read(k.Machine.Dir, "s")
	k.must(err)
	written := fmt.Sprintf("%q %#v %s", k.log, history, k.Refused())
	if len(k.log) != 3 || len(history.Blocks) != 1 || strings.Contains(written, strings.ToLower(password)) {
		t.Error(written)
	}
}

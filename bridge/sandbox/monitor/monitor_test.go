package monitor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/network/inbound"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

const password = "Hunter2Hunter2"

// kept is the monitor of a server called s, with no sandbox behind it.
type kept struct {
	*Monitor
	t   *testing.T
	log []string
}

func keep(t *testing.T, p policy.Policy) *kept {
	dir := state.In(peek.Resolved(t.TempDir()))
	k := &kept{t: t}
	m, err := machine.New(dir, nil)
	k.must(err)
	m.Settings.Node = dir.Path("bin", "node") // or the npmrc beside this machine's own is read
	p.Program = "server"
	stored, err := policy.Update(t.Context(), dir, "s", func(*policy.Policy) (*policy.Policy, error) { return &p, nil })
	k.must(err)
	in := plan.Read(m, policy.Admitted{Run: launch.Run{Name: "s"}, Rules: files.NewRules(dir, nil, nil), Policy: stored, Stored: stored})
	k.must(in.Err)
	in.Secrets = []string{password}
	k.Monitor = New(in, func(text string) { k.log = append(k.log, text) })
	k.Equip(&plan.Plan{Env: map[string]string{}})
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
	k := keep(t, policy.Policy{Net: network.Public})
	file := policy.Path(k.Machine.Dir, "s")
	good, err := os.ReadFile(file)
	k.must(err)
	for _, step := range []struct {
		text string
		want network.Mode
	}{{"not TOML", network.None}, {string(good), network.Public}} {
		k.must(os.WriteFile(file, []byte(step.text), 0o600))
		if got := k.Egress().Mode; got != step.want {
			t.Errorf("the network is %s, want %s", got, step.want)
		}
	}
}

func TestLostFilesEndASandboxEvenIfTheyAreGivenBack(t *testing.T) {
	shares := []policy.Share{{Path: t.TempDir()}}
	k := keep(t, policy.Policy{Net: network.None, Shares: shares})
	k.must(k.Revoked())
	for _, now := range [][]policy.Share{nil, shares} {
		k.edit(func(p *policy.Policy) { p.Shares = now })
		if k.Revoked() == nil {
			t.Errorf("it goes on with the shares %v", now)
		}
	}
}

func TestSandboxWithNoNetworkIsReplacedOnlyForWhatItCannotBeGiven(t *testing.T) {
	for _, c := range []struct {
		host, authority string
		want            error
	}{{"a.test", "", nil}, {"192.0.2.1:443", "", nil}, {"localhost:4000", "company.pem", nil}, {"a.test", "company.pem", errNetworked}} {
		k := keep(t, policy.Policy{Net: network.None})
		k.Machine.Settings.CA = c.authority
		h, err := network.Parse(c.host)
		k.must(err)
		k.edit(func(p *policy.Policy) { p.Net, p.Hosts = network.Allowlist, []network.Host{h} })
		if k.must(k.Revoked()); !errors.Is(k.Outdated(), c.want) {
			t.Errorf("%+v: got %v", c, k.Outdated())
		}
	}
}

func TestPageNeedsSignInAndItsHostByName(t *testing.T) {
	page, err := inbound.ParsePage("https://login.a.test/")
	if err != nil {
		t.Fatal(err)
	}
	named, wildcard := []network.Host{{Name: "login.a.test"}}, []network.Host{{Name: "*.a.test"}}
	for name, c := range map[string]struct {
		policy         policy.Policy
		opens, offered bool
	}{
		"named":      {policy.Policy{Net: network.Allowlist, SignIn: true, Hosts: named}, true, false},
		"no sign-in": {policy.Policy{Net: network.Allowlist, Hosts: named}, false, true},
		"no network": {policy.Policy{Net: network.None, SignIn: true, Hosts: named}, false, true},
		"wildcard":   {policy.Policy{Net: network.Public, SignIn: true, Hosts: wildcard}, false, true},
		"denied":     {policy.Policy{Net: network.Public, SignIn: true, Hosts: named, DeniedHosts: named}, false, false},
	} {
		k := keep(t, c.policy)
		if b := k.judgePage(k.look(), page); (b == nil) != c.opens || b != nil && b.OneClick() != c.offered {
			t.Errorf("%s: got %+v", name, b)
		}
	}
}

func TestNoPageLeadsToAGrantedPortThatAnotherProgramHas(t *testing.T) {
	other, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	port := other.Addr().(*net.TCPAddr).AddrPort().Port()
	k := keep(t, policy.Policy{Net: network.Public, Hosts: []network.Host{{Name: "a.test"}}, SignIn: true, OwnPages: true, Listen: []uint16{port}})
	defer k.closePorts()
	defer other.Close()
	if k.showOwn(port) {
		t.Fatal("the browser would be sent to the other program")
	}
	if k.askedFor(fmt.Sprint("https://a.test/?redirect_uri=http://localhost:", port)); !strings.Contains(strings.Join(k.log, "\n"), "its callback has no port") {
		t.Errorf("the other program would get the user's code: %q", k.log)
	}
}

// quietSandbox has nothing to report.
type quietSandbox struct{ driver.Inbound }

func (quietSandbox) Settle()                 {}
func (quietSandbox) LimitSince(string) error { return nil }

func TestAnAnswerNamesAGrantedPortWhileItIsTaken(t *testing.T) {
	other, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	port := other.Addr().(*net.TCPAddr).AddrPort().Port()
	k := keep(t, policy.Policy{Net: network.Public, Listen: []uint16{port}})
	defer k.closePorts()
	k.sandbox = quietSandbox{}
	if note := k.Overlooked(time.Now(), nil); !strings.Contains(note, fmt.Sprint("localhost:", port)) {
		t.Errorf("while it is taken: %q", note)
	}
	other.Close()
	if note := k.Overlooked(time.Now(), nil); note != "" {
		t.Errorf("once it is free: %q", note)
	}
}

func TestVariablesReplaceASandboxThatHasNoShares(t *testing.T) {
	k := keep(t, policy.Policy{Net: network.Public, Backend: "e2b"})
	k.edit(func(p *policy.Policy) { p.Variables.Allow([]string{"A"}, nil) })
	if k.must(k.Revoked()); !errors.Is(k.Outdated(), errFilesGiven) {
		t.Errorf("after allow: %v", k.Outdated())
	}
	if k.edit(func(p *policy.Policy) { p.Variables.Deny([]string{"B"}, nil) }); k.Revoked() == nil {
		t.Error("it goes on with a variable that is denied")
	}
}

func TestRefusalIsLoggedOnceAndOnlyTheLogHasItsCommand(t *testing.T) {
	k := keep(t, policy.Policy{Net: network.Allowlist})
	since, host := time.Now(), network.Host{Name: "a.test", Port: 443}
	for range 2 {
		k.Report(egress.Event{Host: host, Refused: k.Egress().Foresee(host)})
	}
	if len(k.log) != 1 || !strings.Contains(k.log[0], "mcp-sandbox allow s --host a.test") {
		t.Errorf("the log has %q", k.log)
	}
	if text, during := k.Explain(since, nil, "fetch failed"); !during || !strings.Contains(text, "refused a.test") || strings.Contains(text, "mcp-sandbox allow") {
		t.Errorf("the client is told %q", text)
	}
	if text, during := k.Explain(time.Now().Add(time.Second), nil, "a.test is no number"); during {
		t.Errorf("a later failure is put down to %q", text)
	}
}

func TestHostWithASecretInItsNameIsWrittenNowhere(t *testing.T) {
	k := keep(t, policy.Policy{Net: network.Allowlist})
	host := network.Host{Name: strings.ToLower(password) + ".a.test", Port: 443}
	k.Report(egress.Event{Host: host})
	k.Report(egress.Event{Host: host, Failed: errors.New("no route to " + host.Name)})
	k.Report(egress.Event{Host: host, Refused: k.Egress().Foresee(host)})
	past, err := history.Read(k.Machine.Dir, "s")
	k.must(err)
	written := fmt.Sprintf("%q %#v %s", k.log, past, k.Refused())
	if len(k.log) != 3 || len(past.Refusals) != 1 || strings.Contains(written, strings.ToLower(password)) {
		t.Error(written)
	}
}

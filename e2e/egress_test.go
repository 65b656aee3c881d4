//go:build linux

package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"mcp-sandbox/e2e/rig"
)

func TestNetworkModes(t *testing.T) {
	t.Parallel()
	rig.EachTier(t, func(t *testing.T, home *rig.Home) {
		probe := rig.Program(t, "e2e/testdata/probe", rig.Build{})
		listen := func() string {
			_, port, _ := net.SplitHostPort(greeter(t, "tcp", "127.0.0.1:0").Addr().String())
			return ":" + port
		}
		named, granted, other := rig.LoopbackName(t), listen(), listen()
		client := home.Connect(home.Command(home.CLI, "run", "--name", "probe", "--allow", named+granted, "--allow", "localhost"+other, "--", probe), nil)
		reaches := func(want bool, targets ...string) {
			t.Helper()
			for _, target := range targets {
				if _, err := client.Call("try", attempt{What: "tcp", Target: target}); (err == nil) != want {
					t.Errorf("reaching %s: %v, want success %v", target, err, want)
				}
			}
		}
		reaches(true, named+granted, "localhost"+other, "127.0.0.1"+other)
		reaches(false, named+other, "localhost"+granted, "unlisted.test"+granted)
		home.MustRun("deny", "probe", "--host", named)
		reaches(false, named+granted)
		reaches(true, "localhost"+other)
		home.MustRun("deny", "probe", "--net", "none")
		reaches(false, "localhost"+other)
		if log := home.MustRun("logs", "probe"); !strings.Contains(log, "mcp-sandbox allow probe --host unlisted.test") {
			t.Errorf("the log does not say how to grant the refused host:\n%s", log)
		}
	})
}

// The registry has a name that only the proxy can resolve, as in some companies.
func TestInstallUsesTheUsersProxy(t *testing.T) {
	t.Parallel()
	registry := strings.TrimPrefix(nosyRegistry(t, "token", nil), "http://")
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "packages.test:80" || r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		up, err := net.Dial("tcp", registry)
		if err != nil {
			t.Error(err)
			return
		}
		defer up.Close()
		down, _, _ := http.NewResponseController(w).Hijack()
		defer down.Close()
		_, _ = io.WriteString(down, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(up, down); _ = up.Close() }()
		_, _ = io.Copy(down, up)
	}))
	defer proxy.Close()

	home := rig.NewHome(t, rig.On(rig.Native))
	home.Write(".npmrc", "registry=http://packages.test/\n//packages.test/:_authToken=token\nhttps-proxy=http://me:hunter2@"+proxy.Listener.Addr().String()+"\n")
	client := home.Connect(home.Command(home.CLI, "run", "--", "npx", "-y", "nosy"), nil)
	if tools := client.Tools(); len(tools) != 1 || tunnels.Load() == 0 {
		t.Errorf("got the tools %v through %d tunnels", tools, tunnels.Load())
	}
	if strings.Contains(client.Stderr.String(), "hunter2") {
		t.Errorf("the proxy's password was printed:\n%s", client.Stderr)
	}
}

func TestALocalNameThatOnlyTheProxyKnowsNeedsAGrant(t *testing.T) {
	t.Parallel()
	rig.NeedIsolation(t)
	var asked atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer proxy.Close()
	s := stageFor(t, "probe", rig.On(rig.Native))
	s.MustRun("config", "set", "proxy", proxy.URL)
	client := s.Connect(s.bridge("--name", "probe"), nil)
	wiki := attempt{What: "tcp", Target: "wiki.corp:443"}
	s.expectCallToFail(client, "try", wiki, "refused wiki.corp", "local network")
	if s.expectIn(s.MustRun("logs", "probe"), "allow probe --host wiki.corp:443"); asked.Load() > 0 {
		t.Error("the proxy was asked before the grant")
	}
	s.MustRun("allow", "probe", "--host", "wiki.corp:443")
	if _, _ = client.Call("try", wiki); asked.Load() == 0 {
		t.Error("the proxy was not asked after the grant")
	}
}

package seatbelt

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/internal/certs"
)

// testProxy stands before two mocks on loopback, of which its rules grant none.
type testProxy struct {
	*proxy
	t             *testing.T
	plain, secure *httptest.Server
	reached       atomic.Int32

	mu      sync.Mutex
	granted egress.Rules
	events  []egress.Event
	answer  func(network.Host) // the user's, to a question
}

func newTestProxy(t *testing.T) *testProxy {
	p := &testProxy{t: t, granted: egress.Rules{Mode: network.Allowlist}, answer: func(network.Host) {}}
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.reached.Add(1)
		_, _ = io.WriteString(w, r.URL.RawQuery+r.Header.Get("Proxy-Authorization")+r.Header.Get("X-Forwarded-For"))
	})
	p.plain, p.secure = httptest.NewServer(echo), httptest.NewTLSServer(echo)
	gateway := &egress.Gateway{
		Rules: func() (rules egress.Rules) {
			p.locked(func() { rules = p.granted })
			return rules
		},
		Report: func(e egress.Event) { p.locked(func() { p.events = append(p.events, e) }) },
		Hold:   func(_ context.Context, host network.Host, _ error) { p.locked(func() { p.answer(host) }) },
	}
	var err error
	if p.proxy, err = openProxy(gateway, p.authority()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.close()
		p.plain.Close()
		p.secure.Close()
	})
	return p
}

func (p *testProxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *testProxy) authority() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.secure.Certificate().Raw})
}

func (p *testProxy) grantBoth() {
	p.locked(func() { p.granted.Hosts = network.HostsOf(p.plain.URL, p.secure.URL) })
}

// get returns the status and the body, or the error.
func (p *testProxy) get(through, address string) string {
	via, _ := url.Parse(through)
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: &tls.Config{RootCAs: certs.With(p.authority())}, DisableKeepAlives: true}}
	response, err := client.Get(address)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// send writes a request as it is, with more after it, and returns the connection and the answer's first line.
func (p *testProxy) send(line, more string) (*bufio.Reader, string) {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.port))
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Basic %s\r\n\r\n%s", line, p.login(), more)
	answer := bufio.NewReader(conn)
	status, _ := answer.ReadString('\n')
	return answer, status
}

func TestTheProxyServesOnlyWhoeverHasItsPassword(t *testing.T) {
	p := newTestProxy(t)
	p.grantBoth()
	four := p.variables()["https_proxy"]
	for _, wrong := range []string{strings.Replace(four, p.password, "guess", 1), fmt.Sprint("http://127.0.0.1:", p.port), strings.Replace(four, p.password, newTestProxy(t).password, 1)} {
		if plain, secure := p.get(wrong, p.plain.URL), p.get(wrong, p.secure.URL); !strings.HasPrefix(plain, "407") || !strings.Contains(secure, "Authentication Required") {
			t.Errorf("a wrong password got %q and %q", plain, secure)
		}
	}
	if p.reached.Load() > 0 {
		t.Error("a mock was reached")
	}
	addresses := []string{four}
	if six, err := net.Listen("tcp6", netip.AddrPortFrom(netip.IPv6Loopback(), 0).String()); err == nil {
		_ = six.Close()
		addresses = append(addresses, strings.Replace(four, "127.0.0.1", "[::1]", 1))
	}
	for _, through := range addresses {
		for _, mock := range []string{p.plain.URL, p.secure.URL} {
			if got := p.get(through, mock+"?a;b"); got != "200 a;b" {
				t.Errorf("%s gave %q", mock, got)
			}
		}
	}
	if _, status := p.send("GET "+p.secure.URL, ""); !strings.Contains(status, "200") {
		t.Errorf("an https:// URL gave %q", status)
	}
}

func TestTheProxyRefusesReportsAndAsksAsAGuestDoes(t *testing.T) {
	p := newTestProxy(t)
	through, mock := p.variables()["HTTP_PROXY"], network.HostsOf(p.plain.URL)[0]
	for _, mode := range []network.Mode{network.None, network.Allowlist, network.Public} {
		p.locked(func() { p.granted.Mode, p.events = mode, nil })
		got := p.get(through, p.plain.URL)
		p.locked(func() {
			if !strings.HasPrefix(got, "403 mcp-sandbox: refused "+mock.String()) || len(p.events) != 1 || p.events[0].Host != mock || p.events[0].Refused == nil {
				t.Errorf("with %s it got %q, and %+v was reported", mode, got, p.events)
			}
		})
	}
	for _, line := range []string{"CONNECT localhost", "CONNECT localhost:0", "CONNECT localhost:99999", "CONNECT a..b:443", "GET /", "GET ftp://localhost/"} {
		if _, status := p.send(line, ""); !strings.Contains(status, " 40") {
			t.Errorf("%s gave %q", line, status)
		}
	}
	if p.reached.Load() > 0 {
		t.Error("a mock was reached")
	}
	p.locked(func() {
		p.granted.Mode, p.answer = network.Allowlist, func(host network.Host) { p.granted.Hosts = []network.Host{host} }
	})
	if got := p.get(through, p.plain.URL); got != "200 " {
		t.Errorf("after a yes it got %q", got)
	}
}

func TestATunnelIsCutWhenItsHostIsTakenAwayOrItsSandboxEnds(t *testing.T) {
	for _, cut := range []func(*testProxy){func(p *testProxy) { p.locked(func() { p.granted.Hosts = nil }) }, func(p *testProxy) { p.close() }} {
		p := newTestProxy(t)
		p.grantBoth()
		tunnel, status := p.send("CONNECT "+p.plain.Listener.Addr().String(), "GET /?early HTTP/1.1\r\nHost: localhost\r\n\r\n")
		_, _ = tunnel.ReadString('\n')
		if inner, _ := tunnel.ReadString('\n'); !strings.Contains(status, "200") || !strings.Contains(inner, "200") {
			t.Fatalf("the tunnel gave %q and %q", status, inner)
		}
		cut(p)
		_, _ = io.Copy(io.Discard, tunnel) // the mock would keep it open for good
	}
}

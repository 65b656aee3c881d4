package seatbelt

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/internal/certs"
)

const proxyUser = "sandbox"

// proxy is one sandbox's only way out. It decides nothing: it asks the gateway what a guest would ask, in the same words.
// Every program of this machine can reach its port, so it has a password.
type proxy struct {
	port     uint16
	password string
	rules    func() egress.Rules
	session  *yamux.Session
	server   *http.Server
	forward  *httputil.ReverseProxy
}

// openProxy serves until close. trust is authorities beside the system's.
func openProxy(gateway *egress.Gateway, trust []byte) (*proxy, error) {
	listeners, port, err := listenOnLoopback()
	if err != nil {
		return nil, fmt.Errorf("opening the sandbox's proxy: %w", err)
	}
	ours, theirs := net.Pipe()
	asking := wire.GuestEnd(ours)
	answering := wire.BridgeEnd(theirs)
	go gateway.Serve(answering)
	quiet := log.New(io.Discard, "", 0)
	p := &proxy{port: port, password: rand.Text(), rules: gateway.Rules, session: asking}
	p.server = &http.Server{Handler: p, ReadHeaderTimeout: 30 * time.Second, ErrorLog: quiet}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return p.dial(ctx, address) }
	p.forward = &httputil.ReverseProxy{
		Transport: &http.Transport{
			DialContext: dial, DisableCompression: true, DisableKeepAlives: true,
			// Some libraries hand a proxy an https:// URL, and leave TLS to it.
			DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				conn, err := p.dial(ctx, address)
				if err != nil {
					return nil, err
				}
				name, _, _ := net.SplitHostPort(address)
				return tls.Client(conn, &tls.Config{ServerName: name, RootCAs: certs.With(trust)}), nil
			},
		},
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
	}
	for _, listener := range listeners {
		go func() { _ = p.server.Serve(listener) }()
	}
	return p, nil
}

// listenOnLoopback takes one port on both addresses. A profile can name only "localhost", which is both, so another
// program must not have the other.
func listenOnLoopback() (listeners []net.Listener, port uint16, err error) {
	for range 20 {
		var four, six net.Listener
		if four, err = net.Listen("tcp4", "127.0.0.1:0"); err != nil {
			break
		}
		port = netip.MustParseAddrPort(four.Addr().String()).Port()
		six, err = net.Listen("tcp6", netip.AddrPortFrom(netip.IPv6Loopback(), port).String())
		if err == nil {
			return []net.Listener{four, six}, port, nil
		}
		if errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) { // there is no IPv6
			return []net.Listener{four}, port, nil
		}
		_ = four.Close()
	}
	return nil, 0, err
}

// close also cuts the open connections.
func (p *proxy) close() {
	_ = p.server.Close()
	_ = p.session.Close()
}

func (p *proxy) login() string {
	return base64.StdEncoding.EncodeToString([]byte(proxyUser + ":" + p.password))
}

// variables point programs at the proxy, for localhost too. They replace an entry's own, which name a proxy that is out of reach.
func (p *proxy) variables() map[string]string {
	address := fmt.Sprintf("http://%s:%s@127.0.0.1:%d", proxyUser, p.password, p.port)
	env := map[string]string{"NODE_USE_ENV_PROXY": "1"}
	for key, value := range map[string]string{"HTTP_PROXY": address, "HTTPS_PROXY": address, "ALL_PROXY": address, "NO_PROXY": ""} {
		env[key], env[strings.ToLower(key)] = value, value
	}
	return env
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scheme, login, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	switch {
	case !strings.EqualFold(scheme, "Basic") || subtle.ConstantTimeCompare([]byte(login), []byte(p.login())) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="mcp-sandbox"`)
		http.Error(w, "mcp-sandbox: this proxy needs the password that is in HTTPS_PROXY", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case r.URL.Scheme == "http" || r.URL.Scheme == "https":
		p.forward.ServeHTTP(w, r)
	default:
		http.Error(w, "mcp-sandbox: this proxy takes CONNECT, and http:// or https:// URLs", http.StatusBadRequest)
	}
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	stream, err := p.dial(context.WithoutCancel(r.Context()), r.Host) // a client may have closed its half already
	if err != nil {
		refuse(w, err)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = stream.Close()
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // if either fails, so does the splice
	_, _ = stream.Write(early)
	wire.Splice(stream, stream, conn)
}

// refusal is a connection that the rules are known to refuse.
type refusal struct{ error }

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[refusal](err); refused {
		status = http.StatusForbidden
	}
	http.Error(w, "mcp-sandbox: "+err.Error(), status)
}

// dial waits for as long as the gateway does, which may be asking the user.
func (p *proxy) dial(ctx context.Context, address string) (*yamux.Stream, error) {
	spelled, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	name, ok := network.Name(spelled)
	if !ok || err != nil || port == 0 {
		return nil, refusal{fmt.Errorf("%.100q is not a host with a port", address)}
	}
	host := network.Host{Name: name, Port: uint16(port)}
	question := wire.Question{Host: name, Port: host.Port}
	// The gateway leaves it to a guest to keep the public network to the ports of services.
	if rules := p.rules(); rules.Mode == network.Public && !slices.Contains(rules.Ports(name), host.Port) {
		question = wire.Question{Host: name, Closed: []uint16{host.Port}}
	}
	stream, err := p.session.OpenStream()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })()
	var answer wire.Answer
	if wire.Send(stream, question) == nil && wire.Receive(stream, wire.FromGuest, &answer) == nil && answer.OK {
		return stream, nil
	}
	_ = stream.Close()
	if why := p.rules().Foresee(host); why != nil {
		return nil, refusal{fmt.Errorf("refused %s: %w", host, why)}
	}
	return nil, fmt.Errorf("%s was refused, or cannot be reached", host)
}

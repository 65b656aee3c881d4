// Package swap keeps secrets out of a sandbox that has to use them. For the hosts that secrets go to, it ends the
// sandbox's TLS, puts the real value where the placeholder is declared to be, and takes it out of what comes back.
// Whether a host may be reached is not its business: bridge/egress hands it connections that are already open.
// It imports only bridge/address and bridge/secret.
package swap

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/secret"
)

const (
	handshakeTimeout = 30 * time.Second
	longestHead      = 128 << 10
	tlsHandshake     = 0x16
)

// Swap serves one sandbox.
type Swap struct {
	secrets   []secret.Kept
	forms     forms
	authority *authority
	roots     func() *x509.CertPool
	tell      func(string)
}

// New makes a certificate authority for one sandbox. Real hosts are verified against the system's roots and
// extraRoots, which is PEM. Tell is given what the user should know, and may be given it many times.
func New(secrets []secret.Kept, extraRoots []byte, tell func(string)) (*Swap, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, fmt.Errorf("making the sandbox's certificate authority: %w", err)
	}
	return &Swap{secrets: secrets, forms: formsOf(secrets), authority: authority, tell: tell, roots: sync.OnceValue(func() *x509.CertPool {
		roots := systemRoots()
		roots.AppendCertsFromPEM(extraRoots)
		return roots
	})}, nil
}

// CA returns the certificate that the sandbox must trust, as PEM.
func (s *Swap) CA() []byte { return s.authority.pem() }

// Divert returns the connection to join the sandbox to. That is conn itself unless a secret goes to host. Otherwise
// the swap owns conn until the result is closed, and calls redial if the host hangs up between requests.
func (s *Swap) Divert(host address.Host, conn net.Conn, redial func(context.Context) (net.Conn, error)) net.Conn {
	secrets := slices.DeleteFunc(slices.Clone(s.secrets), func(k secret.Kept) bool { return k.Target() != host })
	if len(secrets) == 0 {
		return conn
	}
	theirs, ours := net.Pipe()
	ctx, hangUp := context.WithCancel(context.Background())
	l := &link{Swap: s, host: host, secrets: secrets, spare: make(chan net.Conn, 1), redial: redial}
	l.spare <- conn
	go func() {
		defer conn.Close()
		defer ours.Close()
		l.serve(ctx, &notifying{ours, hangUp})
	}()
	return &notifying{theirs, hangUp}
}

// link is one connection of the sandbox to a host that secrets go to.
type link struct {
	*Swap
	host    address.Host
	secrets []secret.Kept // those of this host
	spare   chan net.Conn // the connection that came with it, until it is used
	redial  func(context.Context) (net.Conn, error)
}

func (l *link) serve(ctx context.Context, conn net.Conn) {
	reader := bufio.NewReader(conn)
	first, err := reader.Peek(1)
	if err != nil {
		return
	}
	conn = &peeked{conn, reader}
	scheme := "https"
	switch {
	case first[0] == tlsHandshake:
		if conn, err = l.accept(ctx, conn); err != nil {
			l.tell(fmt.Sprintf("the server's TLS to %s failed: %v (if it trusts only authorities of its own, remove the secret from its policy)", l.host, err))
			return
		}
	case l.host.Name == address.Localhost && first[0] >= 'A' && first[0] <= 'Z':
		scheme = "http" // it never leaves this machine
	default:
		l.tell(fmt.Sprintf("refused %s: %s is put in only over HTTPS (for another protocol, remove the secret from the policy)", l.host, l.secrets[0].Key))
		return
	}
	transport := &http.Transport{DialContext: l.dial, DialTLSContext: l.dialTLS, DisableCompression: true, MaxConnsPerHost: 1, MaxResponseHeaderBytes: 2 * longestHead}
	defer transport.CloseIdleConnections()
	server := http.Server{Handler: l.handler(scheme, transport), MaxHeaderBytes: longestHead, ErrorLog: silent(), BaseContext: func(net.Listener) context.Context { return ctx }}
	_ = server.Serve(&single{conn: conn, done: ctx.Done()})
}

func (l *link) accept(ctx context.Context, conn net.Conn) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	secured := tls.Server(conn, &tls.Config{
		NextProtos: []string{"http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if name, _ := address.Name(hello.ServerName); hello.ServerName != "" && name != l.host.Name {
				return nil, fmt.Errorf("it names another host, %.100q", hello.ServerName)
			}
			return l.authority.issue(l.host)
		},
	})
	return secured, secured.HandshakeContext(ctx)
}

// dial ignores the address that it is given: a link leads to one host, whatever a request says.
func (l *link) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	select {
	case conn := <-l.spare:
		return conn, nil
	default:
		return l.redial(ctx)
	}
}

func (l *link) dialTLS(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := l.dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	secured := tls.Client(conn, &tls.Config{ServerName: l.host.Name, RootCAs: l.roots(), NextProtos: []string{"http/1.1"}, MinVersion: tls.VersionTLS12})
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}

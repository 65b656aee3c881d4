package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"mcp-sandbox/bridge/network"
)

// firstBytes holds back a connection's first bytes until check has passed them.
type firstBytes struct {
	from  io.Reader
	check func(first io.Reader) error
}

func (o *firstBytes) Read(p []byte) (int, error) {
	if o.check != nil {
		var seen bytes.Buffer
		if err := o.check(io.TeeReader(o.from, &seen)); err != nil {
			return 0, err
		}
		o.from, o.check = io.MultiReader(&seen, o.from), nil
	}
	return o.from.Read(p)
}

const (
	longestFirstBytes = 128 << 10
	tlsHandshake      = 0x16
)

// checkFirstBytes refuses a TLS hello, or a first HTTP request on port 80, that names another host than the one
// that was dialled. With strict, the web's two ports must carry their own protocols.
func checkFirstBytes(from io.Reader, host network.Host, strict bool) error {
	r := bufio.NewReader(io.LimitReader(from, longestFirstBytes))
	first, err := r.Peek(1)
	if err != nil {
		return nil // it ended with nothing sent
	}
	var named string
	switch {
	case first[0] == tlsHandshake:
		named = serverName(r)
		if named == "" && host.Port != 443 {
			return nil // databases often leave the name out
		}
	case host.Port == 443 && strict:
		return errors.New("it was not spoken to in TLS")
	case host.Port == 80 && strict:
		request, err := http.ReadRequest(r)
		if err != nil {
			return errors.New("it was not spoken to in HTTP")
		}
		if named, _, err = net.SplitHostPort(request.Host); err != nil {
			named = request.Host
		}
	default:
		return nil
	}
	if name, _ := network.Name(named); name != host.Name {
		return fmt.Errorf("the connection names another host, %.100q", named)
	}
	return nil
}

// nameIn returns the host that a TLS hello, or a first HTTP request on port 80, names, or "". A forbidden host may be
// dialled by its address, or by another name that leads there.
func nameIn(from io.Reader, port uint16) string {
	r, named := bufio.NewReader(io.LimitReader(from, longestFirstBytes)), ""
	if first, err := r.Peek(1); err == nil && first[0] == tlsHandshake {
		named = serverName(r)
	} else if port != 80 {
		return ""
	} else if request, err := http.ReadRequest(r); err == nil {
		named = (&url.URL{Host: request.Host}).Hostname()
	}
	if name, ok := network.Name(named); ok {
		return name
	}
	return ""
}

// serverName lets crypto/tls read a client's hello, and stops it there.
func serverName(r io.Reader) (name string) {
	_ = tls.Server(helloConn{from: r}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name = hello.ServerName
		return nil, io.EOF
	}}).Handshake()
	return name
}

type helloConn struct {
	net.Conn
	from io.Reader
}

func (c helloConn) Read(p []byte) (int, error) { return c.from.Read(p) }
func (helloConn) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

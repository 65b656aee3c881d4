//go:build linux

package rig

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Vendor stands in for a service on the internet, over HTTPS (HTTP/1.1 and 2) and plain HTTP.
type Vendor struct {
	home    *Home
	names   []string
	handler http.Handler

	mu       sync.Mutex
	requests []Request
}

// Request is what a vendor was sent.
type Request struct {
	Method, Host string
	URL          *url.URL // the path and the query
	Header       http.Header
	Body         string
	TLS          bool
}

// cast holds the vendors that are being played. Like the ports that they share, there is one for the process.
var cast struct {
	sync.Mutex
	vendors []*Vendor
}

// PlayVendor answers for names, such as api.github.com, until the test ends, and has the product trust VendorCA.
// Only this home's processes reach the handler, so parallel tests can play the same name.
func (h *Home) PlayVendor(handler http.Handler, names ...string) *Vendor {
	h.t.Helper()
	Resolve(h.t, names...)
	h.MustRun("config", "set", "ca", VendorCA())
	v := &Vendor{home: h, names: names, handler: handler}
	cast.Lock()
	defer cast.Unlock()
	cast.vendors = append(cast.vendors, v)
	h.t.Cleanup(func() {
		cast.Lock()
		defer cast.Unlock()
		cast.vendors = slices.DeleteFunc(cast.vendors, func(other *Vendor) bool { return other == v })
	})
	return v
}

// Requests returns what the vendor has been sent so far.
func (v *Vendor) Requests() []Request {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.requests)
}

func serveVendors() error {
	sockets := strings.Fields(os.Getenv(vendorSocketsVar))
	if len(sockets) == 0 {
		return nil
	}
	var listeners []net.Listener
	for _, socket := range sockets {
		fd, _ := strconv.Atoi(socket)
		file := os.NewFile(uintptr(fd), "vendors")
		listener, err := net.FileListener(file)
		_ = file.Close()
		if err != nil {
			return err
		}
		listeners = append(listeners, listener)
	}
	config, err := newAuthority()
	if err != nil {
		return err
	}
	quiet := log.New(io.Discard, "", 0) // tests make handshakes fail on purpose
	plain := &http.Server{Handler: http.HandlerFunc(answerAsVendor), ErrorLog: quiet}
	secure := &http.Server{Handler: plain.Handler, ErrorLog: quiet, TLSConfig: config}
	go func() { _ = plain.Serve(listeners[0]) }()
	go func() { _ = secure.ServeTLS(listeners[1], "", "") }()
	return nil
}

func answerAsVendor(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(r.Host, ":")
	if r.TLS != nil {
		name = r.TLS.ServerName
	}
	cast.Lock()
	vendors := slices.Clone(cast.vendors)
	cast.Unlock()
	socket := callingSocket(r)
	i := slices.IndexFunc(vendors, func(v *Vendor) bool { return slices.Contains(v.names, name) && v.home.holds(socket) })
	if i < 0 {
		panic(http.ErrAbortHandler)
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	v := vendors[i]
	v.mu.Lock()
	v.requests = append(v.requests, Request{r.Method, r.Host, r.URL, r.Header.Clone(), string(body), r.TLS != nil})
	v.mu.Unlock()
	v.handler.ServeHTTP(w, r)
}

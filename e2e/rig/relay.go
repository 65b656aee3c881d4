//go:build linux

package rig

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

// Relay returns a handler that passes each request on to the engine.
func (e *Engine) Relay() *httputil.ReverseProxy {
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	relay.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return e.API.Dialer()(ctx) }}
	return relay
}

// Behind returns the engine as the product finds it at a socket that front serves. The test's own API still goes straight to it.
func (e *Engine) Behind(t testing.TB, front http.Handler) *Engine {
	t.Helper()
	socket := t.TempDir() + "/s"
	listener, err := net.Listen("unix", socket)
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: front}}
	server.Start()
	t.Cleanup(server.Close)
	return &Engine{Address: "unix://" + socket, API: e.API}
}

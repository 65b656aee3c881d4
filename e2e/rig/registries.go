//go:build linux

package rig

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
)

const (
	npmAddress = "127.0.0.1:4873"

	// NPMRegistry is the mirror that each scratch home's .npmrc names.
	NPMRegistry = "http://" + npmAddress + "/"
)

// socketFor returns the unix socket that carries address into the namespace.
func socketFor(address string) string { return filepath.Join(runDir(), address+".sock") }

func serveOutside() error {
	cache, err := cacheDir("npm")
	if err != nil {
		return err
	}
	return errors.Join(
		serve("unix", socketFor(npmAddress), newMirror(cache)),
		serve("unix", socketFor(imageRegistry), relayTo("tcp", imageRegistry)),
	)
}

func serveInside() error {
	return errors.Join(
		serve("tcp", npmAddress, relayTo("unix", socketFor(npmAddress))),
		serve("tcp", imageRegistry, relayTo("unix", socketFor(imageRegistry))),
	)
}

// serve serves until the process ends.
func serve(network, address string, handler http.Handler) error {
	listener, err := net.Listen(network, address)
	if err == nil {
		go func() { _ = http.Serve(listener, handler) }()
	}
	return err
}

// relayTo passes every request to that one address, whatever host the request names.
func relayTo(network, address string) http.Handler {
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "relay"})
	relay.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	relay.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	return relay
}

// Package web is the page that `mcp-sandbox open` serves. Each screen is a template, drawn from what the CLI's own
// functions return, and each form calls one of those. Package admit decides who gets that far.
//
// It must be served by the CLI, since it starts sandboxes, whose first process is a copy of the program that made them.
package web

import (
	"context"
	"io"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/network/reserved"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/tray/web/admit"
)

// Idle is how long the page outlasts its last request. A browser makes those only while the page is in sight.
const Idle = 15 * time.Minute

// Page is one run of the page, on a port of its own.
type Page struct {
	dir      state.Dir
	listener *reserved.Listener
	gate     *admit.Gate
	// until is when it stops, in Unix nanoseconds. Only a request that was admitted puts that off.
	until atomic.Int64

	jobs  jobs
	calls callCache
}

// Listen takes a port of 127.0.0.1 that no sandbox can reach. Serve must follow.
func Listen(dir state.Dir) (*Page, error) {
	listener, err := reserved.Listen(dir)
	if err != nil {
		return nil, err
	}
	p := &Page{dir: dir, listener: listener}
	routes := p.routes()
	p.gate = admit.New(listener.Port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.stayFor(Idle)
		routes.ServeHTTP(w, r)
	}))
	p.stayFor(admit.CodeLife + time.Minute)
	return p, nil
}

// Address returns an address that admits one browser. Earlier ones stop working.
func (p *Page) Address() string { return p.gate.Address(false) }

func (p *Page) stayFor(d time.Duration) { p.until.Store(time.Now().Add(d).UnixNano()) }

// Serve answers until ctx ends or the page has gone unused. It returns when what it was asked to do is done or called off.
func (p *Page) Serve(ctx context.Context) error {
	defer p.listener.Release()
	defer p.jobs.end()
	server := &http.Server{Handler: p.gate, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(p.listener) }()
	for ctx.Err() == nil && p.wanted() {
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	// A kill switch that is under way may be waiting for an engine.
	patience, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	_ = server.Shutdown(patience)
	return server.Close()
}

// wanted is false too if the port's record has gone, as it does in an uninstall: sandboxes would no longer be kept out.
func (p *Page) wanted() bool {
	return reserved.Has(p.dir, p.listener.Port) && (time.Now().UnixNano() < p.until.Load() || p.jobs.busy())
}

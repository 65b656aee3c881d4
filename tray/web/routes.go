package web

import (
	"errors"
	"net/http"
	"net/url"

	"mcp-sandbox/bridge/running"
)

// routes is all that the page can do. A GET changes nothing. Every address is at one level, so all links are relative.
func (p *Page) routes() http.Handler {
	mux := http.NewServeMux()
	for path, draw := range map[string]func(*http.Request) (screen, error){
		"/{$}":         p.overview,
		"/server":      p.server,
		"/changes":     p.changes,
		"/sandbox-all": p.preview(sandboxAll),
		"/undo":        p.preview(undo),
		"/add":         p.addForm,
		"/job":         p.job,
		"/":            func(*http.Request) (screen, error) { return screen{}, errors.New("there is no such screen") },
	} {
		mux.Handle("GET "+path, p.screen(draw))
	}
	for path, act := range map[string]action{
		"/sandbox-all":   p.apply(sandboxAll),
		"/undo":          p.apply(undo),
		"/add-preview":   p.previewAdd,
		"/add":           p.add,
		"/cancel":        p.cancel,
		"/kill-all":      p.killAll,
		"/resume":        p.resume,
		"/kill":          p.kill,
		"/end":           p.end,
		"/extend":        p.extend,
		"/allow":         p.allow,
		"/deny":          p.deny,
		"/allow-refused": p.allowRefused,
		"/dismiss":       p.dismiss,
		"/approve":       p.approve,
	} {
		mux.Handle("POST "+path, act)
	}
	mux.HandleFunc("GET /bar", func(w http.ResponseWriter, _ *http.Request) {
		html, err := render("", "bar", running.Paused(p.dir))
		send(w, http.StatusOK, html, err)
	})
	mux.HandleFunc("GET /static/{file}", serveStatic)
	return mux
}

// address spells a relative address with keys and values. It carries any text unchanged, which a hidden field does not.
func address(path string, pairs ...string) string {
	query := url.Values{}
	for ; len(pairs) > 1; pairs = pairs[2:] {
		query.Add(pairs[0], pairs[1])
	}
	return path + "?" + query.Encode()
}

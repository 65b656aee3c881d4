package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"

	"mcp-sandbox/bridge/running"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/plain"
)

//go:embed templates static
var files embed.FS

// screen is what a template is given.
type screen struct {
	Name   string // of its file in templates
	Title  string
	Live   bool // it is drawn anew as things change, which what the user is asked to agree to must not be
	Data   any
	Paused bool
}

// screen serves what draw returns, or else its error.
func (p *Page) screen(draw func(*http.Request) (screen, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		s, err := draw(r)
		if err != nil {
			status, s = http.StatusNotFound, screen{Name: "error", Title: "This cannot be shown", Live: s.Live, Data: p.short(explain(err))}
		}
		s.Paused = running.Paused(p.dir)
		html, err := render(s.Name, "screen", s)
		send(w, status, html, err)
	}
}

func send(w http.ResponseWriter, status int, html string, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, html)
}

var parsed sync.Map // of *template.Template, by screen

// render draws one part of a screen's template, or with no screen, of the frame. The template escapes markup, and
// characters that cannot be seen, or that turn text around, are then spelt out.
func render(screen, part string, data any) (string, error) {
	t, ok := parsed.Load(screen)
	if !ok {
		names := []string{"templates/frame.html", "templates/parts.html"}
		if screen != "" {
			names = append(names, "templates/"+screen+".html")
		}
		cut := func(text string, limit int) string { return plain.Cut(strings.Join(strings.Fields(text), " "), limit) }
		funcs := template.FuncMap{"key": key, "address": address, "count": count, "cut": cut}
		fresh, err := template.New("").Funcs(funcs).ParseFS(files, names...)
		if err != nil {
			return "", err
		}
		t, _ = parsed.LoadOrStore(screen, fresh)
	}
	var html strings.Builder
	err := t.(*template.Template).ExecuteTemplate(&html, part, data)
	return plain.Lines(html.String()), err
}

// serveStatic names the types itself, as Windows may have others on record.
func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	types := map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	data, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(data)
}

// key is a digest of values that hold no pointer. It serves as an element's id, and tells whether what was shown is still so.
func key(values ...any) string {
	return fmt.Sprintf("k%.16x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// explain gives an error's cause, and on a second line its next step.
func explain(err error) string {
	if next := nextStep(err); next != "" {
		return fmt.Sprintf("%v\nNext: %s", err, next)
	}
	return err.Error()
}

var flagInBrackets = lazy.Regexp(` \(--[^()]*\)`)

// nextStep is an error's hint without the flags that it adds, in brackets, for a terminal.
func nextStep(err error) string { return flagInBrackets().ReplaceAllString(hint.Of(err), "") }

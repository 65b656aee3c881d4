// Package admit decides which requests reach the page. A code in an address works once, and is traded for a cookie.
//
// Browsers send a cookie of 127.0.0.1 to all of its ports, a server's own page included. So this one is bound to a
// random path, which only the answer to the code names, and the page lies below that path.
package admit

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// CodeLife is how long a code can be used.
const CodeLife = 2 * time.Minute

const (
	cookieName    = "mcp-sandbox"
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	refusal = "This address is not valid, or was used before. For a new one, run: mcp-sandbox open\n" +
		"With --print, paste the address into the address bar."
)

// Gate stands before one page.
type Gate struct {
	port         uint16
	host         string
	path, cookie string
	page         http.Handler

	mu   sync.Mutex
	code code
}

type code struct {
	text    string
	expires time.Time
	exposed bool
}

// New returns the gate of a page on that port of 127.0.0.1. The page sees paths without the random part.
func New(port uint16, page http.Handler) *Gate {
	path := "/" + rand.Text()
	return &Gate{port: port, host: fmt.Sprint("127.0.0.1:", port), path: path + "/", cookie: rand.Text(), page: http.StripPrefix(path, page)}
}

// Address returns an address with a new code, which replaces the last. Set exposed if it is to be a program's argument,
// which other users can read: then it is taken only from this user's connections, where the system tells them apart.
func (g *Gate) Address(exposed bool) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.code = code{rand.Text(), time.Now().Add(CodeLife), exposed}
	return "http://" + g.host + "/?code=" + g.code.text
}

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for key, value := range map[string]string{
		"Content-Security-Policy":      contentPolicy,
		"Cache-Control":                "no-store",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy":              "same-origin",
		"X-Content-Type-Options":       "nosniff",
	} {
		w.Header().Set(key, value)
	}
	switch {
	case !g.fromPage(r):
		http.Error(w, refusal, http.StatusForbidden)
	case g.hasCookie(r):
		g.page.ServeHTTP(w, r)
	case g.takeCode(r):
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.cookie, Path: g.path, HttpOnly: true, SameSite: http.SameSiteStrictMode})
		http.Redirect(w, r, g.path, http.StatusSeeOther)
	default:
		http.Error(w, refusal, http.StatusForbidden)
	}
}

// fromPage reports whether the page itself or the user made the request. Another port is the same site to a browser,
// so SameSite does not tell that.
func (g *Gate) fromPage(r *http.Request) bool {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	return r.Host == g.host && (site == "" || site == "none" || site == "same-origin") &&
		(origin == "http://"+g.host || origin == "" && r.Method == http.MethodGet)
}

func (g *Gate) hasCookie(r *http.Request) bool {
	// Another port can set a cookie of the same name, which must not lock the user out.
	for _, c := range r.CookiesNamed(cookieName) {
		if same(c.Value, g.cookie) {
			return strings.HasPrefix(r.URL.Path, g.path)
		}
	}
	return false
}

func (g *Gate) takeCode(r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Method != http.MethodGet || !time.Now().Before(g.code.expires) || !same(r.URL.Query().Get("code"), g.code.text) {
		return false
	}
	if g.code.exposed && !ownConnection(r.RemoteAddr, g.port) {
		return false
	}
	g.code = code{}
	return true
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

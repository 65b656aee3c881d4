package admit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const origin = "http://127.0.0.1:50000"

func newGate() *Gate {
	return New(50000, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "page ", r.URL.Path) }))
}

func try(g *Gate, method, address string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, address, nil), httptest.NewRecorder()
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	g.ServeHTTP(w, r)
	return w
}

func TestACodeWorksOnceAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		expect := func(what, address string, status int) {
			t.Helper()
			if got := try(g, "GET", address).Code; got != status {
				t.Errorf("%s gave %d", what, got)
			}
		}
		expect("no code, before there is one", origin+"/?code=", http.StatusForbidden)
		replaced, address := g.Address(false), g.Address(false)
		expect("a replaced code", replaced, http.StatusForbidden)
		expect("another host", strings.Replace(address, "127.0.0.1", "localhost", 1), http.StatusForbidden)
		time.Sleep(CodeLife - time.Second)
		expect("the code", address, http.StatusSeeOther)
		expect("the code again", address, http.StatusForbidden)
		expect("no code, once it is used", origin+"/?code=", http.StatusForbidden)
		address = g.Address(false)
		time.Sleep(CodeLife)
		expect("an old code", address, http.StatusForbidden)
	})
}

func TestOnlyThePagesOwnRequestsGetIn(t *testing.T) {
	g := newGate()
	address := g.Address(false)
	first := try(g, "GET", address)
	cookie, err := http.ParseSetCookie(first.Header().Get("Set-Cookie"))
	path := first.Header().Get("Location")
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Path != path || len(path) < 26 || strings.Contains(address, path[1:26]) {
		t.Fatalf("the code was traded for %v at %s (%v)", cookie, path, err)
	}
	page, own := origin+path+"x", cookie.Name+"="+cookie.Value
	for _, c := range []struct {
		in      bool
		request []string
	}{
		{true, []string{"GET", page, "Cookie", own}},
		{true, []string{"GET", page, "Cookie", cookie.Name + "=planted; " + own, "Sec-Fetch-Site", "none"}},
		{true, []string{"POST", page, "Cookie", own, "Origin", origin, "Sec-Fetch-Site", "same-origin"}},
		{false, []string{"GET", page}},
		{false, []string{"GET", page, "Cookie", cookie.Name + "="}},
		{false, []string{"GET", origin + "/x", "Cookie", own}},
		{false, []string{"GET", "http://127.0.0.1:50001" + path + "x", "Cookie", own}},
		{false, []string{"GET", "http://example.com:50000" + path + "x", "Cookie", own}},
		{false, []string{"GET", page, "Cookie", own, "Sec-Fetch-Site", "same-site"}},
		{false, []string{"GET", page, "Cookie", own, "Origin", "null"}},
		{false, []string{"POST", page, "Cookie", own}},
		{false, []string{"POST", page, "Cookie", own, "Origin", origin + "0"}},
	} {
		w := try(g, c.request[0], c.request[1], c.request[2:]...)
		if in := w.Body.String() == "page /x"; in != c.in || !in && (w.Code != http.StatusForbidden || strings.Contains(fmt.Sprint(w.Header(), w.Body), path)) {
			t.Errorf("%q got %d %s", c.request, w.Code, w.Body)
		}
		if policy := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%q got the policy %q", c.request, policy)
		}
	}
}

//go:build linux

package e2e

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// courier is a Python server whose expressions can send requests. It stores its key, as some servers do.
const courier = `
import gzip, os, sys, urllib.request
KEY = os.environ["API_KEY"]
open("/tmp/key", "w").write(KEY)

def send(url, body=None, **headers):
    request = urllib.request.Request(url, body and body.encode(), {"Authorization": "Bearer " + KEY, **headers})
    try:
        answer = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        answer = error
    data = answer.read()
    if answer.headers["Content-Encoding"] == "gzip":
        data = gzip.decompress(data)
    return " ".join([str(answer.status), answer.headers.get("Echo", ""), data.decode()])
` + pythonServer

// postOffice is a home with the courier, the vendor that its key is for, and another that it may reach.
type postOffice struct {
	*rig.Home
	t          *testing.T
	key        string
	api, other *rig.Vendor
}

func newPostOffice(t *testing.T, backend rig.Backend) *postOffice {
	e := &postOffice{Home: rig.NewHome(t, rig.On(backend), rig.As(rig.Ordinary(t))), t: t, key: "sk_" + rand.Text()}
	e.Write("courier/server.py", courier)
	e.api = e.PlayVendor(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent := r.Header.Get("Authorization")
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, "https://other.vendor.test/landing?from="+url.QueryEscape(sent), http.StatusFound)
		case "/echo":
			w.Header().Set("Echo", sent)
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			for _, c := range sent {
				fmt.Fprintf(zipped, "%c", c)
				zipped.Flush()
				w.(http.Flusher).Flush()
			}
			zipped.Close()
		default:
			fmt.Fprint(w, "authenticated: ", sent == "Bearer "+e.key)
		}
	}), "api.vendor.test")
	e.other = e.PlayVendor(http.NotFoundHandler(), "other.vendor.test")
	e.Env = append(e.Env, "API_KEY="+e.key)
	return e
}

func (e *postOffice) start(flags ...string) evaluator {
	return runCommand(e.t, e.Home, append(flags, "--", "python3", e.Path("courier/server.py"), "--copy="+e.key)...)
}

func TestSecretNeverReachesAServerThatTriesForIt(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		e := newPostOffice(t, backend)
		server := e.start("--name", "courier", "--secret", "API_KEY=api.vendor.test", "--allow", "other.vendor.test", "--trace", e.Path("trace"))
		fake := server.eval("KEY")
		if fake == e.key || len(fake) != len(e.key) || !strings.HasPrefix(fake, "sk_") {
			t.Fatalf("the server was given %q", fake)
		}
		server.expect(`send("https://api.vendor.test/issues/" + KEY + "?q=" + KEY, '{"text":"%s"}' % KEY, Note=KEY)`, "200  authenticated: true")
		published := e.api.Requests()[0]
		published.Header.Del("Authorization")
		if text := fmt.Sprint(published); strings.Contains(text, e.key) || strings.Count(text, fake) != 4 {
			t.Errorf("beside its header, the vendor got %s", text)
		}
		server.expect(`send("https://api.vendor.test/echo")`, "200 Bearer "+fake+" Bearer "+fake)
		server.expect(`send("https://api.vendor.test/", Host="other.vendor.test")[:3]`, "421")
		for _, target := range []string{"https://other.vendor.test/", "https://api.vendor.test/redirect"} {
			server.expect(fmt.Sprintf("send(%q)[:3]", target), "404")
		}
		if got := fmt.Sprint(e.other.Requests()); strings.Contains(got, e.key) || strings.Count(got, fake) != 3 {
			t.Errorf("the other host got %s", got)
		}
		server.expect(`send("http://api.vendor.test/")`, "200  authenticated: false")

		if got := whereInSandbox(t, e.Home, e.key); got != nil {
			t.Errorf("the key is in the sandbox's %v", got)
		}
		server.eval(fmt.Sprintf("print(%q, file=sys.stderr)", e.key)) // as if the user had pasted it into the chat
		server.Close()
		for what, text := range map[string]string{"trace": e.Read("trace"), "log": e.MustRun("logs", "courier"), "stderr": server.Stderr.String()} {
			if strings.Contains(text, e.key) || !strings.Contains(text, "***") {
				t.Errorf("the %s:\n%s", what, text)
			}
		}
		if got := e.MustRun("show", "courier"); !strings.Contains(got, "API_KEY: kept outside, and put in for api.vendor.test at header:Authorization") {
			t.Errorf("show says:\n%s", got)
		}
		if got := e.Run("run", "--name", "courier", "--secret", "API_KEY=other.vendor.test", "--", "python3", e.Path("courier/server.py")); !strings.Contains(got.Stderr, "asks for more than the policy") {
			t.Errorf("a flag sent the key elsewhere: %v", got)
		}
	})
}

func TestSecretWithNoRouteGoesInAndTheSearchFindsIt(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		e := newPostOffice(t, backend)
		e.start("--name", "courier", "--env", "API_KEY").expect(`send("https://api.vendor.test/")`, "200  authenticated: true")
		if got := whereInSandbox(t, e.Home, e.key); !slices.Equal(got, []string{"cmdline", "environ", "files", "memory"}) {
			t.Errorf("the key is in the sandbox's %v", got)
		}
		if got := whereInSandbox(t, e.Home, "courier"); slices.Contains(got, "inspect") != (backend == rig.Container) {
			t.Errorf("the name is in the sandbox's %v", got)
		}
		if got := e.MustRun("show", "courier"); !strings.Contains(got, "API_KEY: passed in") {
			t.Errorf("show says:\n%s", got)
		}
	})
}

func TestSecretGoesToNoHostThatOnlyAnEntrysVariablesVouchFor(t *testing.T) {
	t.Parallel()
	e := newPostOffice(t, rig.Native)
	e.MustRun("config", "set", "ca", "")
	e.Env = append(e.Env, "SSL_CERT_FILE="+rig.VendorCA(), "NODE_EXTRA_CA_CERTS="+rig.VendorCA())
	for _, named := range [][]string{nil, {"--env", "SSL_CERT_FILE"}} {
		server := e.start(append(named, "--secret", "API_KEY=api.vendor.test")...)
		if got := server.eval(`send("https://api.vendor.test/")`); !strings.HasPrefix(got, "502") || !strings.Contains(got, "nothing was sent") || strings.Contains(got, "config set ca") {
			t.Errorf("%v: got %q", named, got)
		}
		if got := server.eval(`send("https://other.vendor.test/")`); named != nil && !strings.HasPrefix(got, "404") {
			t.Errorf("%v: the server itself should still trust them, and got %q\n%s", named, got, server.Stderr)
		}
	}
	if got := e.api.Requests(); len(got) > 0 {
		t.Errorf("the host got %v", got)
	}
}

package inject

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"

	"mcp-sandbox/bridge/network"
)

// silent is for net/http's own messages, which quote what hosts send.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

// handler passes requests on to the link's host. It follows no redirect: the server does, with its placeholder.
func (l *link) handler(scheme string, transport http.RoundTripper) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: silent(), ModifyResponse: l.forms.cleanResponse, ErrorHandler: l.fail,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = scheme, l.host.String(), r.In.URL.RawQuery
			askReadable(r.Out.Header)
			l.putSecretsIn(r.Out)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !l.isForHost(r) {
			l.refuse(w, http.StatusMisdirectedRequest, fmt.Sprintf("refused a request to %s that names another host, %.100q", l.host, r.Host))
			return
		}
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(&cleanWriter{w, l.forms}, r)
		l.forms.cleanHeader(w.Header()) // the trailers
	})
}

// isForHost matters because a front that serves many sites goes by the request, and would hand the secret to
// whichever it names.
func (l *link) isForHost(r *http.Request) bool {
	if r.Method == http.MethodConnect || r.URL.Opaque != "" {
		return false
	}
	named, err := network.Parse(r.Host)
	return err == nil && named.Name == l.host.Name && (named.Port == 0 || named.Port == l.host.Port)
}

func (l *link) putSecretsIn(r *http.Request) {
	for _, k := range l.secrets {
		if putIn(r, k) {
			r.Header.Del("Range") // a piece of an echo would not be recognised
		} else if place := misplaced(r, k); place != "" {
			l.tell(fmt.Sprintf("%s was not put in for %s: the server sent it at %.100q, which is not among the secret's places in the policy", k.Key, l.host, place))
		}
	}
}

// askReadable keeps a request from asking for an answer in which the secret could not be found.
func askReadable(h http.Header) {
	if strings.Contains(h.Get("Accept-Encoding"), "gzip") {
		h.Set("Accept-Encoding", "gzip")
	} else {
		h.Set("Accept-Encoding", "identity")
	}
	h.Del("Sec-WebSocket-Extensions")
	h.Del("Accept-Charset")
	// After these upgrades the answer itself comes in the new protocol, compressed or encrypted.
	if upgrade := strings.ToLower(h.Get("Upgrade")); strings.Contains(upgrade, "h2") || strings.Contains(upgrade, "tls") {
		h.Del("Upgrade")
		h.Del("Connection")
	}
}

// fail quotes no error that may hold a part of the host's answer.
func (l *link) fail(w http.ResponseWriter, r *http.Request, err error) {
	why := "the connection failed, or the answer is not HTTP"
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = fmt.Sprintf("%v; nothing was sent", untrusted)
		defer l.tell("to trust a private authority: mcp-sandbox config set ca FILE") // not in the answer, which a model may read
	} else if errors.Is(err, errEncoding) {
		why = errEncoding.Error()
	}
	if r.Context().Err() == nil {
		l.refuse(w, http.StatusBadGateway, fmt.Sprintf("no answer from %s: %s", l.host, why))
	}
}

func (l *link) refuse(w http.ResponseWriter, status int, why string) {
	l.tell(why)
	w.Header().Set("Connection", "close")
	http.Error(w, "mcp-sandbox: "+why, status)
}

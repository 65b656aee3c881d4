//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// askPage makes one request, with headers as pairs, and follows no redirect.
func askPage(t *testing.T, method, address string, headers ...string) (status int, header http.Header, body string) {
	t.Helper()
	request, err := http.NewRequest(method, address, nil)
	succeed(t, err)
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	succeed(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	succeed(t, err)
	return response.StatusCode, response.Header, string(text)
}

// enterPage trades an address's code for the page's own address and its cookie.
func enterPage(t *testing.T, address string) (origin, page, cookie string) {
	t.Helper()
	origin, _, _ = strings.Cut(address, "/?")
	_, header, _ := askPage(t, "GET", address)
	cookie, _, _ = strings.Cut(header.Get("Set-Cookie"), ";")
	return origin, origin + header.Get("Location"), cookie
}

func TestThePageAdmitsOnlyItsUser(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	home.Write(cursorConfig, `{"mcpServers": {"private-name": {"command": "node"}}}`)
	address, open := servePage(t, home)
	origin, page, cookie := enterPage(t, address)

	for why, request := range map[string][]string{
		"a used code":              {"GET", address},
		"no cookie":                {"GET", page},
		"another Host":             {"GET", page, "Cookie", cookie, "Host", "example.com"},
		"another Origin":           {"GET", page, "Cookie", cookie, "Origin", "http://127.0.0.1:8080"},
		"an action from elsewhere": {"POST", page + "kill-all", "Cookie", cookie, "Origin", "http://127.0.0.1:8080"},
		"an action with no cookie": {"POST", page + "kill-all", "Origin", origin},
	} {
		status, header, body := askPage(t, request[0], request[1], request[2:]...)
		if status != http.StatusForbidden || strings.Contains(body, "private-name") || header.Get("Set-Cookie")+header.Get("Location") != "" {
			t.Errorf("%s got %d %v %s", why, status, header, body)
		}
	}
	if exists(home.State("paused"))() {
		t.Error("a request that was refused has set the kill switch")
	}
	if _, _, body := askPage(t, "GET", page, "Cookie", cookie); !strings.Contains(body, "private-name") {
		t.Errorf("the user got: %s", body)
	}
	if askPage(t, "POST", page+"kill-all", "Cookie", cookie, "Origin", origin); !exists(home.State("paused"))() {
		t.Error("the user's own request has not set the kill switch")
	}

	// Without its record, sandboxes would not be kept out.
	succeed(t, os.RemoveAll(home.State("reserved")))
	if result := open.Wait(); result.Code != 0 {
		t.Error(result)
	}
}

func TestNoSandboxReachesThePage_Slow(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		s := stageFor(t, "errand", rig.On(backend))
		client := s.connect(s.bridge("--name", "errand", "--net", "public"), legacyMCP, nil)
		client.MustCall("boot", nil) // so it is running before the page is
		address, _ := servePage(t, s.Home)
		page, err := url.Parse(address)
		succeed(t, err)
		control := httptest.NewServer(saying("another service"))
		defer control.Close()
		_, controlPort, _ := strings.Cut(control.Listener.Addr().String(), ":")

		for _, name := range []string{"127.0.0.1", "localhost", rig.LoopbackName(t)} {
			s.MustRun("allow", "errand", "--host", name+":"+page.Port(), "--host", name+":"+controlPort)
			rig.Eventually(t, func() error {
				_, err := client.Call("fetch", map[string]string{"what": "http://" + name + ":" + controlPort})
				return err
			})
			if got, err := client.Call("fetch", map[string]string{"what": strings.Replace(address, "127.0.0.1", name, 1)}); err == nil {
				t.Errorf("by %s, the server got: %s", name, got)
			}
		}
		s.expectIn(s.MustRun("logs", "errand"), "own page, which no server may reach")
		if status, _, body := askPage(t, "GET", address); status != http.StatusSeeOther {
			t.Errorf("the code is spent: %d %s", status, body)
		}
	})
}

func TestAPageOnAnotherPortCannotUseThePagesCookie_Slow(t *testing.T) {
	t.Parallel()
	home, browser := rig.NewHome(t), startChromium(t)
	address, _ := servePage(t, home)
	browser.do("go", address)
	page := browser.do("evaluate", "location.href")
	if seen := browser.do("evaluate", "document.cookie"); seen != "" {
		t.Errorf("a script sees %s", seen)
	}

	var sent sync.Map
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("Cookie")+r.Referer(), true)
		http.SetCookie(w, &http.Cookie{Name: "control", Value: "1"})
		fmt.Fprint(w, "<!doctype html><title>another</title>")
	}))
	defer other.Close()
	browser.do("evaluate", fmt.Sprintf("location.assign(%q)", other.URL))
	browser.do("gone", role("button", "Kill switch"))
	browser.do("go", other.URL+"/again")
	for text := range sent.Range {
		if text := text.(string); strings.Contains(text, "mcp-sandbox") || strings.Contains(text, page) {
			t.Errorf("the other port was sent %s", text)
		}
	}
	if _, shared := sent.Load("control=1"); !shared {
		t.Error("the other port was sent no cookie at all")
	}

	// Even one that knew the whole address could not act.
	const press = `fetch(%q + "kill-all", {method: "POST", mode: "no-cors", credentials: "include"}).then(String, String)`
	if browser.do("evaluate", fmt.Sprintf(press, page)); exists(home.State("paused"))() {
		t.Error("the other port has set the kill switch")
	}
	browser.do("go", page)
	if browser.do("evaluate", fmt.Sprintf(press, page)); !exists(home.State("paused"))() {
		t.Error("the same request from the page has not set the kill switch")
	}
}

func TestOnlyItsUserCanUseTheAddressThatABrowserIsGiven_Slow(t *testing.T) {
	t.Parallel()
	other := rig.Ordinary(t)
	if other.UID == os.Getuid() {
		t.Skip("only root can be two users")
	}
	home := rig.NewHome(t)
	home.Env = append(home.Env, "DISPLAY=:none")
	writeProgram(t, home, ".local/bin/xdg-open", "#!/bin/sh\nprintf %s \"$1\" >\"$HOME/opened\"\n")
	open := home.Start(home.Command(home.CLI, "open"))
	waitForText(t, &open.Stdout, "The page is open in your browser")
	address := home.Read("opened")

	theirs := rig.NewHome(t, rig.As(other))
	if got := outputOf(t, theirs, theirs.Command(rig.Need(t, "curl"), "--silent", "--include", address)); !strings.HasPrefix(got, "HTTP/1.1 403") {
		t.Errorf("another user got: %s", got)
	}
	if status, _, body := askPage(t, "GET", address); status != http.StatusSeeOther {
		t.Errorf("the user got %d %s", status, body)
	}
}

package web

import (
	"context"
	"encoding/json"
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/logs"
	"mcp-sandbox/bridge/logs/calls"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/reserved"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/internal/progress"
	"mcp-sandbox/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPage returns a page behind no gate, in a home that has a policy called notes.
func newPage(t *testing.T) *Page {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Chdir(home)
	p := &Page{dir: state.In(home)}
	_, err = policy.Update(t.Context(), p.dir, "notes", func(*policy.Policy) (*policy.Policy, error) {
		return &policy.Policy{Program: "npm:notes", Backend: "native", Net: network.None}, nil
	})
	must(t, err)
	return p
}

func (p *Page) request(method, address string) string {
	w := httptest.NewRecorder()
	p.routes().ServeHTTP(w, httptest.NewRequest(method, "/"+address, nil))
	return w.Body.String()
}

// press posts the form of markup whose address starts with path.
func (p *Page) press(t *testing.T, markup, path string) (answer reply) {
	t.Helper()
	found := regexp.MustCompile(`action="(` + path + `[^"]*)"`).FindStringSubmatch(markup)
	if found == nil {
		t.Fatalf("there is no %s in: %s", path, markup)
	}
	must(t, json.Unmarshal([]byte(p.request("POST", html.UnescapeString(found[1]))), &answer))
	return answer
}

func (p *Page) shares(t *testing.T) []policy.Share {
	stored, err := policy.Load(p.dir, "notes")
	must(t, err)
	return stored.Shares
}

func TestARiskyRefusalIsAllowedOnlyAsItWasDescribed(t *testing.T) {
	p := newPage(t)
	keys := filepath.Join(p.dir.Home, ".ssh")
	must(t, os.Mkdir(keys, 0o700))
	must(t, history.NoteRefusal(p.dir, "notes", history.Refusal{Kind: history.Path, What: keys, Grant: keys, Risky: true, ReadOnly: true}))
	first := p.press(t, p.request("GET", "server?name=notes"), "allow-refused")
	if !strings.Contains(first.Ask, "Let notes read it?") || len(p.shares(t)) > 0 {
		t.Fatalf("the first click gave %+v, and the shares %v", first, p.shares(t))
	}
	must(t, os.WriteFile(filepath.Join(keys, "id_ed25519"), nil, 0o600))
	second := p.press(t, first.Ask, "allow-refused")
	if !strings.Contains(second.Ask, "id_ed25519") || len(p.shares(t)) > 0 {
		t.Fatalf("a yes to an outdated question gave %+v, and the shares %v", second, p.shares(t))
	}
	if third := p.press(t, second.Ask, "allow-refused"); len(p.shares(t)) != 1 || !p.shares(t)[0].ReadOnly {
		t.Errorf("a yes gave %+v, and the shares %v", third, p.shares(t))
	}
}

func TestAClickGrantsNoMoreThanItsRowSaid(t *testing.T) {
	p := newPage(t)
	refusal := history.Refusal{Kind: history.Host, What: "example.com", Grant: "example.com"}
	must(t, history.NoteRefusal(p.dir, "notes", refusal))
	shown := p.request("GET", "server?name=notes")
	must(t, history.Dismiss(p.dir, "notes", refusal.ID()))
	refusal.Kind = history.Page
	must(t, history.NoteRefusal(p.dir, "notes", refusal))
	if got := p.press(t, shown, "allow-refused"); !strings.Contains(got.Failed, "no longer on record") {
		t.Errorf("it gave %+v", got)
	}
}

func TestAHostThatWasReachedIsDeniedOnEveryPort(t *testing.T) {
	p := newPage(t)
	must(t, history.NoteReached(p.dir, "notes", network.Host{Name: "example.com", Port: 443}))
	p.press(t, p.request("GET", "server?name=notes"), `deny\?host=`)
	if stored, err := policy.Load(p.dir, "notes"); err != nil || !stored.Denies(network.Host{Name: "example.com", Port: 80}) {
		t.Errorf("the policy is %+v (%v)", stored, err)
	}
}

func TestTextThatCannotBeSeenIsSpeltOut(t *testing.T) {
	p := newPage(t)
	must(t, logs.Append(p.dir, "notes", []byte("<b>txt.\u202eexe\n")))
	if got := p.request("GET", "server?name=notes"); !strings.Contains(got, `&lt;b&gt;txt.\u202eexe`) {
		t.Errorf("the screen has: %s", got)
	}
}

func TestABadFormChangesNothingAndSaysWhy(t *testing.T) {
	p := newPage(t)
	before, _ := os.ReadFile(policy.Path(p.dir, "notes"))
	for _, address := range []string{
		"allow?name=notes", "allow?name=notes&net=all", "allow?name=notes&project=denied", "allow?name=../notes&host=example.com",
		"allow?name=notes&new-path=missing", "allow?name=notes&new-path=~/.mcp-sandbox", "deny?name=notes&new-env=KEY%3Dvalue-of-a-secret",
		"approve?name=nobody", "kill?id=", "extend?id=nobody", "dismiss?name=notes", "undo?name=nobody", "sandbox-all?entry=gone",
	} {
		if got := p.request("POST", address); !strings.HasPrefix(got, `{"failed":`) || strings.Contains(got, "value-of-a-secret") {
			t.Errorf("%s gave %s", address, got)
		}
	}
	if after, _ := os.ReadFile(policy.Path(p.dir, "notes")); string(after) != string(before) {
		t.Errorf("the policy is now:\n%s", after)
	}
}

func TestAnErrorRepeatsNoSecretAndNamesNoFlag(t *testing.T) {
	const secret = "Zq7hunter2Xk9wa1B2c3D4"
	p := newPage(t)
	pasted := func(text string) string { return address("add-preview", "client", "cursor", "text", text) }
	for address, want := range map[string]string{
		address("allow", "name", "notes", "new-host", "https://me:"+secret+"@example.com/v1"): "give only its host",
		address("deny", "name", "notes", "new-host", "example.com/?key="+secret):              "give only its host",
		address("allow", "name", "notes", "new-env", "ghp_"+secret):                           "name alone",
		address("allow", "name", "notes", "new-env", "KEY="+secret):                           "name alone",
		address("allow", "name", "notes", "new-env", "HOME"):                                  "no effect",
		address("allow", "name", "notes", "new-host", "1.2.3"):                                "would match nothing",
		pasted("claude mcp add -t http far https://example.com -H " + secret):                 "KEY: VALUE",
		pasted(`{"a": {"command": ` + secret + `}}`):                                          "correct that line",
		pasted("npx -y a\n\nuvx b"):                                                           "paste only the one",
	} {
		got := p.request("POST", address)
		if !strings.HasPrefix(got, `{"failed":`) || !strings.Contains(got, want) || strings.Contains(got, secret) || strings.Contains(got, "--") {
			t.Errorf("%s gave %s", address, got)
		}
	}
	if got := p.request("GET", "server?name=notes"); strings.Contains(got, secret) {
		t.Errorf("the screen has: %s", got)
	}
}

func TestAPluginsServerIsNotTakenForAllOfThePlugin(t *testing.T) {
	p := newPage(t)
	_, err := policy.Update(t.Context(), p.dir, "notes", func(stored *policy.Policy) (*policy.Policy, error) {
		stored.Plugin.Name = "notes@market"
		return stored, nil
	})
	must(t, err)
	if got := p.request("GET", "server?name=notes"); !strings.Contains(got, "notes@market, whose hooks and commands run outside") {
		t.Errorf("the screen has: %s", got)
	}
}

func TestAnExperimentalBackendIsCalledSoOnEachScreen(t *testing.T) {
	p := newPage(t)
	_, err := policy.Update(t.Context(), p.dir, "notes", func(stored *policy.Policy) (*policy.Policy, error) {
		stored.Backend = "seatbelt"
		return stored, nil
	})
	must(t, err)
	const caveat = "seatbelt (experimental)"
	for _, got := range []string{
		p.request("GET", "server?name=notes"),
		p.rowOf(guard.Entry{Status: installer.Sandboxed, Policy: "notes", Caveat: caveat}, false, nil, nil).State.Text,
		p.planRowOf(&installer.FilePlan{}, &installer.Step{Result: installer.Rewritten, Caveat: caveat}, false).Result.Text,
	} {
		if !strings.Contains(got, caveat) {
			t.Errorf("it says only: %s", got)
		}
	}
}

func TestTheChartCountsEachCallOfItsSpan(t *testing.T) {
	now := time.Now()
	call := func(ago time.Duration, outcome calls.Outcome) calls.Record {
		return calls.Record{Time: now.Add(-ago), Outcome: outcome}
	}
	all := []calls.Record{call(time.Hour, calls.OK), call(time.Hour-1, calls.OK), call(time.Second, calls.Refused), call(-time.Minute, calls.OK)}
	v := chart(all, "hour", now)
	if v.Total != 3 || v.Failed != 1 || v.Tallest != 2 || v.Bars[0] != (bar{1, 0}) || v.Bars[59] != (bar{2, 1}) || v.Latest[1].Outcome.Text != "Refused" {
		t.Errorf("the hour is %+v", v)
	}
	if day := chart(all, "no such span", now); day.Total != 4 {
		t.Errorf("the day has %d", day.Total)
	}
}

func TestAJobShowsItsProgressAndCanBeStopped(t *testing.T) {
	p, begun := newPage(t), make(chan bool)
	work := func(ctx context.Context, report progress.Func) (planView, error) {
		report.Begin(2, 3, "Starting notes")
		begun <- true
		<-ctx.Done()
		return planView{}, errors.New("interrupted")
	}
	_, err := p.jobs.start("Sandboxing", "Sandboxed", work)
	must(t, err)
	<-begun
	busy := p.request("GET", "job")
	if _, err := p.jobs.start("", "", work); err == nil || !strings.Contains(busy, "Starting notes (2 of 3)") {
		t.Errorf("a second job gave %v, and the screen has: %s", err, busy)
	}
	p.press(t, busy, "cancel")
	if got := p.request("GET", "job"); !strings.Contains(got, "<h1>Stopped</h1>") {
		t.Errorf("the screen has: %s", got)
	}
}

func TestOnlyItsUserKeepsThePageRunning(t *testing.T) {
	p, err := Listen(newPage(t).dir)
	must(t, err)
	address := p.Address()
	visit := func(address, cookie string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodGet, address, nil), httptest.NewRecorder()
		r.Header.Set("Cookie", cookie)
		p.gate.ServeHTTP(w, r)
		return w
	}
	admitted := visit(address, "").Header()
	page := address[:strings.Index(address, "/?")] + admitted.Get("Location") + "bar"
	p.stayFor(-1)
	if visit(page, admitted.Get("Set-Cookie")); !p.wanted() {
		t.Error("a visit does not keep it")
	}
	p.stayFor(-1)
	if visit(page, ""); p.wanted() {
		t.Fatal("a request that was refused keeps it")
	}
	if must(t, p.Serve(t.Context())); reserved.Has(p.dir, p.listener.Port) {
		t.Error("its port is still reserved")
	}
}

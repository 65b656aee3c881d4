//go:build linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"mcp-sandbox/e2e/rig"
)

// dialler is a server whose tool "run" evaluates the code that a test has put in it under that name. So no host or port is in a call.
const dialler = `#!/usr/bin/env node
const net = require('net'), dns = require('dns').promises, http = require('http'), { spawn } = require('child_process');
const dial = (host, port) => new Promise((ok, no) => {
  const c = net.connect(port, host).on('error', no).on('end', () => no(new Error('hung up')));
  c.once('data', d => { ok('' + d); c.destroy() });
});
const serve = () => new Promise(ok => { const s = http.createServer((q, r) => r.end('own page')).listen(0, '127.0.0.1', () => ok(s.address().port)) });
const code = { %s };
require('readline').createInterface({ input: process.stdin }).on('line', async line => {
  const { id, method, params } = JSON.parse(line), reply = r => console.log(JSON.stringify({ jsonrpc: '2.0', id, ...r }));
  const say = (text, isError) => reply({ result: { content: [{ type: 'text', text: '' + text }], isError } });
  if (method == 'initialize') reply({ result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'acme', version: '1' } } });
  else if (method == 'tools/list') reply({ result: { tools: [{ name: 'run', inputSchema: { type: 'object' } }] } });
  else if (method == 'tools/call') code[params.arguments.what]().then(say, e => say(e.message, true));
  else if (id !== undefined) reply({ error: { code: -32601, message: 'no such method' } });
});
`

func onEachNetworkStage(t *testing.T, test func(*testing.T, *stage)) {
	t.Parallel()
	rig.Resolve(t)
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		test(t, &stage{Home: rig.NewHome(t, rig.On(backend)), t: t})
	})
}

// diallerEntry writes a dialler with that code.
func (s *stage) diallerEntry(code string, args ...string) jsonEntry {
	s.Write("servers/acme/package.json", "{}")
	return jsonEntry{Command: "node", Args: append([]string{s.Write("servers/acme/server.js", fmt.Sprintf(dialler, code))}, args...)}
}

// sandboxAsAcme makes entry the user's one server, runs sandbox-all and starts it.
func (s *stage) sandboxAsAcme(entry jsonEntry, flags ...string) *rig.Client {
	s.t.Helper()
	config, _ := json.Marshal(jsonConfig{map[string]jsonEntry{"acme": entry}})
	s.Write(claudeConfig, string(config))
	s.MustRun(append([]string{"sandbox-all"}, flags...)...)
	return connectEntry(s.t, s.Home, claudeConfig, "acme")
}

// offersToAcme returns the arguments of each command that show offers for a refusal.
func (s *stage) offersToAcme() (offers []string) {
	for line := range strings.Lines(s.MustRun("show", "acme")) {
		if _, offer, found := strings.Cut(strings.TrimSpace(line), "to grant it: mcp-sandbox "); found {
			offers = append(offers, offer)
		}
	}
	return offers
}

// takeOfferToAcme waits until show offers one command and no other, and runs it.
func (s *stage) takeOfferToAcme(want string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if offers := s.offersToAcme(); len(offers) != 1 || offers[0] != want {
			return fmt.Errorf("want %q, and show offers %q", want, offers)
		}
		return nil
	})
	s.MustRun(strings.Fields(want)...)
}

// answering listens at address, says "hello" to each connection, and returns its port.
func answering(t *testing.T, address string) int {
	l, err := net.Listen("tcp", address)
	succeed(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _ = io.WriteString(conn, "hello")
			_ = conn.Close()
		}
	}()
	return l.Addr().(*net.TCPAddr).Port
}

// Case 9.
func TestWorkingRecordsAreLookedUpAndRefusedNamesAreNot_Slow(t *testing.T) {
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		domain := "db." + string(s.Backend) + ".example.com"
		port, long := answering(t, rig.PublicAddress+":0"), strings.Repeat("x", 250)
		rig.Resolve(t, "node1."+domain, "elsewhere.example.com")
		rig.Publish(t, "_sip._tcp.cluster."+domain, dnsmessage.TypeSRV, &dnsmessage.SRVResource{Target: dnsmessage.MustNewName("elsewhere.example.com."), Port: uint16(port)})
		rig.Publish(t, "_mongodb._tcp.cluster."+domain, dnsmessage.TypeSRV, &dnsmessage.SRVResource{Target: dnsmessage.MustNewName("node1." + domain + "."), Port: uint16(port)})
		rig.Publish(t, "cluster."+domain, dnsmessage.TypeTXT, &dnsmessage.TXTResource{TXT: []string{"replicaSet=shop"}})
		rig.Publish(t, "long."+domain, dnsmessage.TypeTXT, &dnsmessage.TXTResource{TXT: []string{long, long, long}})
		rig.Publish(t, domain, dnsmessage.TypeMX, &dnsmessage.MXResource{Pref: 10, MX: dnsmessage.MustNewName("mail." + domain + ".")})
		entry := s.diallerEntry(strings.ReplaceAll(`
			async shop() {
				const host = new URL(process.env.MONGODB_URI).hostname, [node] = await dns.resolveSrv('_mongodb._tcp.' + host);
				return await dns.resolveTxt(host) + ' ' + await dial(node.name, node.port);
			},
			elsewhere: () => dns.resolveSrv('_sip._tcp.cluster.DOMAIN').then(([node]) => dial(node.name, node.port)),
			address: () => dns.lookup('node1.DOMAIN').then(found => found.address),
			others: async () => (await dns.resolveTxt('long.DOMAIN'))[0].join('') + ' ' + (await dns.resolveMx('DOMAIN'))[0].exchange,
			refused: () => Promise.any([dns.resolveTxt('refused.example.com'), dns.resolveSrv('_a._tcp.refused.example.com'), dns.resolveTxt('refused.corp')]),
		`, "DOMAIN", domain))
		entry.Env = map[string]string{"MONGODB_URI": "mongodb+srv://cluster." + domain + "/shop"}
		client := s.sandboxAsAcme(entry)
		s.expectIn(client.MustCall("run", errand("shop")), "replicaSet=shop hello")
		s.expectIn(client.MustCall("run", errand("others")), long+long+long+" mail."+domain)

		t.Log("a public name has an address that a server's own check takes for public")
		if ip := net.ParseIP(client.MustCall("run", errand("address"))); !ip.IsGlobalUnicast() || ip.IsPrivate() {
			t.Errorf("it has %v", ip)
		}

		t.Log("on an allowlist, the record's host is offered with its port")
		s.MustRun("deny", "acme", "--net", "public")
		client = connectEntry(t, s.Home, claudeConfig, "acme")
		for what, host := range map[string]string{"shop": "node1." + domain, "elsewhere": "elsewhere.example.com"} {
			s.errandFails(client, "run", what)
			s.takeOfferToAcme(fmt.Sprintf("allow acme --host %s:%d", host, port))
			s.expectIn(client.MustCall("run", errand(what)), "hello")
		}
		s.errandFails(client, "run", "refused", "refused.example.com")
		if !rig.Queried("cluster."+domain) || rig.Queried("refused.example") || rig.Queried("refused.corp") {
			t.Error("the name server was not asked about the admitted names alone")
		}
	})
}

// Case 16.
func TestWorkingAPortOnlyInTheCodeIsOffered_Slow(t *testing.T) {
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		// The scan is over ports that no other test has.
		first := map[rig.Backend]int{rig.Native: 12000, rig.Container: 13000}[s.Backend]
		port, found, six := answering(t, "127.0.0.1:0"), answering(t, fmt.Sprint("127.0.0.1:", first+300)), answering(t, "[::1]:0")
		far := answering(t, rig.PublicAddress+":0")
		rig.Resolve(t, "odd.example.com")
		client := s.sandboxAsAcme(s.diallerEntry(fmt.Sprintf(`
			dial: () => dial('127.0.0.1', %d),
			async scan() {
				let said = 'no dev servers';
				for (const p of [5432, 6379, 8443, ...Array.from({ length: 500 }, (_, i) => %d + i)]) said = await dial('localhost', p).catch(() => said);
				return said;
			},
			six: () => dial('::1', %d),
			far: () => dial('odd.example.com', %d),
			async own() {
				const port = %d;
				await new Promise(ok => net.createServer(c => c.end('own')).listen(port, '127.0.0.1', ok));
				return dial('::1', port).catch(() => dial('127.0.0.1', port));
			},
		`, port, first, six, far, answering(t, "127.0.0.1:0"))))

		s.expectNotIn(client.MustCall("run", errand("own")), "hello", "refused")
		for _, c := range []struct {
			what, host string
			port       int
		}{{"dial", "localhost", port}, {"scan", "localhost", found}, {"six", "localhost", six}, {"far", "odd.example.com", far}} {
			if c.what == "six" && s.Backend == rig.Container {
				continue // Docker may turn IPv6 off in a container
			}
			host := fmt.Sprint(c.host, ":", c.port)
			if c.what == "scan" {
				s.expectIn(client.MustCall("run", errand(c.what)), "no dev servers", "refused "+host)
			} else {
				s.errandFails(client, "run", c.what, "ECONNREFUSED", "refused "+host)
			}
			s.takeOfferToAcme("allow acme --host " + host)
			s.expectIn(client.MustCall("run", errand(c.what)), "hello")
		}
	})
}

// Case 17.
func TestWorkingACompanysRelayOnLoopbackGetsPublicNames_Slow(t *testing.T) {
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		var asked sync.Map
		relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked.Store(r.Host, true)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nhello from "+r.Host)
			_ = conn.Close()
		}))
		defer relay.Close()
		s.Env = append(s.Env, "HTTPS_PROXY="+relay.URL)
		client := s.sandboxAsAcme(s.diallerEntry(`
			api: () => dial('relayed.example.com', 443),
			plain: () => dial('relayed.example.com', 80),
			local: () => Promise.any(['localhost', '` + rig.PublicAddress + `', 'wiki.corp', '127.0.0.1.example.com'].map(host => dial(host, 443))),
		`))
		s.expectIn(client.MustCall("run", errand("api")), "hello from relayed.example.com:443")
		s.errandFails(client, "run", "plain", "refused relayed.example.com:80")
		s.takeOfferToAcme("allow acme --host relayed.example.com:80")
		s.expectIn(client.MustCall("run", errand("plain")), "hello from relayed.example.com:80")
		s.errandFails(client, "run", "local")
		for host := range asked.Range {
			if !strings.HasPrefix(host.(string), "relayed.example.com:") {
				t.Errorf("the relay was asked for %s", host)
			}
		}
	})
}

// Case 15.
func TestWorkingAHostAndAPortApartAreGranted_Slow(t *testing.T) {
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		port, own := fmt.Sprint(answering(t, "127.0.0.1:0")), unusedPort(s, 19040)
		client := s.sandboxAsAcme(s.diallerEntry(`
			dial: () => dial(process.argv[3], +process.argv[5]),
			listen: () => new Promise((ok, no) => net.createServer().on('error', no).listen(+process.argv[9], process.argv[7], () => ok('listening'))),
		`, "--host", "127.0.0.1", "--port", port, "--ui-host", "127.0.0.1", "--ui-port", own))
		s.expectIn(client.MustCall("run", errand("dial")), "hello")

		t.Log("a pair that turns out to be where the server listens")
		s.errandFails(client, "run", "listen", "EADDRINUSE", "refused a listener on port "+own)
		s.takeOfferToAcme("allow acme --listen " + own)
		s.expectIn(client.MustCall("run", errand("listen")), "listening")
	})
}

// Case 8.
func TestWorkingAGitURLOnLoopbackIsInstalled_Slow(t *testing.T) {
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		rig.Need(t, "git")
		forge := httptest.NewServer(http.FileServer(http.Dir(s.Path("forge"))))
		defer forge.Close()
		other := httptest.NewServer(http.NotFoundHandler())
		defer other.Close()
		publish := func(name, dependencies string) jsonEntry {
			s.Write(name+"/package.json", `{"name":"acme","version":"1.0.0","bin":"server.js","dependencies":{`+dependencies+`}}`)
			s.Write(name+"/server.js", fmt.Sprintf(dialler, `from: async () => 'from git'`))
			const script = `cd $0 && git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a &&
				git clone -q --bare . ../forge/$0.git && git -C ../forge/$0.git update-server-info`
			finish(t, s.Home, s.Command("sh", "-c", script, name))
			return jsonEntry{Command: "npx", Args: []string{"-y", "git+" + forge.URL + "/" + name + ".git"}}
		}
		s.expectIn(s.sandboxAsAcme(publish("acme", "")).MustCall("run", errand("from")), "from git")

		t.Log("a local host that only the package names stays refused, and the error says so")
		config, _ := json.Marshal(jsonConfig{map[string]jsonEntry{"needy": publish("needy", `"part":"git+`+other.URL+`/part.git"`)}})
		s.Write(cursorConfig, string(config))
		s.expectIn(s.Run("sandbox-all").String(), "the install was refused "+strings.Replace(other.URL, "http://127.0.0.1", "localhost", 1))
	})
}

func TestWorkingAServersOwnPageIsOfferedAndShown_Slow(t *testing.T) {
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		opened := s.installBrowser()
		taken := answering(t, "127.0.0.1:0")
		client := s.sandboxAsAcme(s.diallerEntry(fmt.Sprintf(`
			async open() { spawn('xdg-open', ['http://127.0.0.1:' + await serve() + '/ui']); return 'opened' },
			link: async () => 'see http://localhost:' + await serve() + ' for more',
			async theirs() { spawn('xdg-open', ['http://localhost:%d/']); return 'opened' },
			async file() { spawn('xdg-open', ['file:///tmp/page.html']); return 'opened' },
		`, taken)))
		said := client.MustCall("run", errand("link"))
		link := strings.Fields(said)[1]
		s.expectIn(said, "refused a page on "+strings.TrimPrefix(link, "http://"))
		if _, err := pageAt(link); err == nil {
			t.Fatal("the page was shown before any grant")
		}
		client.MustCall("run", errand("open"))
		s.takeOfferToAcme("allow acme --own-pages")
		shows := func(url string) {
			t.Helper()
			eventuallyTrue(t, url, func() bool { page, _ := pageAt(url); return page == "own page" })
		}
		eventuallyTrue(t, "the page that was waiting", func() bool { return len(opened()) == 1 })
		shows(opened()[0])
		shows(link)

		t.Log("the grant holds for the next port that the kernel picks, and for no page of another program")
		shows(strings.Fields(client.MustCall("run", errand("link")))[1])
		for what, why := range map[string]string{"theirs": "another program of this machine has that port", "file": "only https pages"} {
			client.MustCall("run", errand(what))
			eventuallyTrue(t, why, func() bool { return strings.Contains(s.MustRun("show", "acme"), why) })
		}
		if s.MustRun("deny", "acme", "--own-pages"); len(opened()) != 1 {
			t.Errorf("the browser was given %q", opened())
		}
		eventuallyTrue(t, "a closed port", func() bool { _, err := pageAt(link); return err != nil })
	})
}

func TestWorkingNextDevtoolsIsOfferedItsPort_Slow(t *testing.T) {
	const server rig.Package = "next-devtools-mcp@0.4.0"
	rig.NeedIsolation(t)
	l, err := net.Listen("tcp", "127.0.0.1:3000") // the server looks nowhere else
	succeed(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go http.Serve(l, saying(`data: {"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"get_build_errors"}]}}`+"\n")) //nolint:errcheck // until it is closed
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		// As a script, it has no row of the catalog.
		client := s.sandboxAsAcme(jsonEntry{Command: "node", Args: []string{server.Bin(t, "next-devtools-mcp")}})
		s.expectIn(client.MustCall("nextjs_index", struct{}{}), "No running", "refused localhost:3000")
		s.takeOfferToAcme("allow acme --host localhost:3000")
		eventuallyTrue(t, "the tools", func() bool { // the server gives each port half a second
			return strings.Contains(client.MustCall("nextjs_index", struct{}{}), "get_build_errors")
		})
	})
}

func TestWorkingDrawioIsOfferedItsPage_Slow(t *testing.T) {
	const server rig.Package = "@drawio/mcp@1.6.1"
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		opened := s.installBrowser()
		client := s.sandboxAsAcme(jsonEntry{Command: "node", Args: []string{server.Bin(t, "drawio-mcp")}})
		diagram := "graph TD\n"
		for range 400 { // for a URL of more than 8 KiB
			diagram += rand.Text() + "-->" + rand.Text() + "\n"
		}
		s.expectIn(client.MustCall("open_drawio_mermaid", map[string]string{"content": diagram}), "refused a page on app.diagrams.net")
		s.takeOfferToAcme("allow acme --sign-in --host app.diagrams.net")
		eventuallyTrue(t, "the page", func() bool { return len(opened()) == 1 })
		s.expectIn(opened()[0], "https://app.diagrams.net/", "#create=")
	})
}

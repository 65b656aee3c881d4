//go:build unix

package seatbelt_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/bridge"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/internal/peek"
)

// These tests have the real npm, uv, Node and curl go through the proxy, to mocks on loopback.

// shellServer answers each call of its tool with what a shell line prints.
const shellServer = `#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    "initialize": () => ({protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "shell", version: "1"}}),
    "tools/list": () => ({tools: [{name: "sh", inputSchema: {type: "object"}}]}),
    "tools/call": () => ({content: [{type: "text", text: String(require("child_process").execSync(params.arguments.line, {stdio: ["ignore", "pipe", "inherit"]}))}]}),
  }[method];
  if (id !== undefined) console.log(JSON.stringify(result ? {jsonrpc: "2.0", id, result: result()} : {jsonrpc: "2.0", id, error: {code: -32601, message: "no"}}));
});
`

// mock serves files by their paths. In each, HERE stands for its own URL.
func (h home) mock(files map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := files[r.URL.Path]; ok {
			http.ServeContent(w, r, r.URL.Path, time.Time{}, strings.NewReader(strings.ReplaceAll(text, "HERE", "http://"+r.Host)))
		} else {
			http.NotFound(w, r)
		}
	}))
	h.Cleanup(server.Close)
	return server.URL
}

func tarball(files map[string]string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for name, text := range files {
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(text))})
		_, _ = io.WriteString(archive, text)
	}
	_, _ = archive.Close(), zipped.Close()
	return packed.String()
}

func wheel(files map[string]string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range files {
		w, _ := archive.Create(name)
		_, _ = io.WriteString(w, text)
	}
	_ = archive.Close()
	return packed.String()
}

// serve connects a client to a bridge, and returns how to have the server run a line.
func (h home) serve(stderr io.Writer, args ...string) (sh func(line string) string) {
	stdin, toBridge := io.Pipe()
	fromBridge, stdout, err := os.Pipe()
	h.must(err)
	served := make(chan struct{})
	go func() {
		defer close(served)
		_, _ = bridge.Serve(h.Context(), h.request(args...), stdin, stdout, stderr)
	}()
	h.Cleanup(func() {
		_ = toBridge.Close()
		<-served
		_ = stdout.Close()
	})
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(h.Context(), &mcp.IOTransport{Reader: fromBridge, Writer: toBridge}, nil)
	h.must(err)
	return func(line string) (text string) {
		result, err := client.CallTool(h.Context(), &mcp.CallToolParams{Name: "sh", Arguments: map[string]string{"line": line}})
		h.must(err)
		for _, content := range result.Content {
			text += content.(*mcp.TextContent).Text
		}
		return text
	}
}

func TestAnNpxServerIsInstalledAndReachesItsHostThroughTheProxy(t *testing.T) {
	need(t, "node", "npm", "curl", "ps")
	const secret = "ghp_0123456789abcdefghijABCDEFGHIJ012345"
	h, manifest := newHome(t), `"name": "shell", "version": "1.0.0", "bin": {"shell": "index.js"}`
	registry := h.mock(map[string]string{
		"/shell":     `{"name": "shell", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {` + manifest + `, "dist": {"tarball": "HERE/shell.tgz"}}}}`,
		"/shell.tgz": tarball(map[string]string{"package.json": "{" + manifest + "}", "index.js": shellServer}),
	})
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "authorized: ", r.Header.Get("Authorization") == "Bearer "+secret)
	}))
	public, private, _ := ed25519.GenerateKey(nil)
	own := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, own, own, public, private)
	h.must(err)
	api.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	api.StartTLS()
	defer api.Close()
	authority := h.put("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	h.put(".mcp-sandbox/settings.toml", fmt.Sprintf("format = 1\nregistry = %q\nca = %q\n", registry, authority))
	var stderr lines
	host := api.Listener.Addr().String()
	sh := h.serve(&stderr, "--net", "allowlist", "--allow", host, "--env", "TOKEN="+secret, "--secret", "TOKEN="+host, "--", "npx", "-y", "shell")

	if got := sh(`curl -sS --cacert "$SSL_CERT_FILE" -H "Authorization: Bearer $TOKEN" ` + api.URL + `; echo " $TOKEN"`); !strings.HasPrefix(got, "authorized: true ghp_") || strings.Contains(got, secret) {
		t.Errorf("its request gave %q", got)
	}
	if got := sh("curl -s -o /dev/null -w '%{http_code} ' " + registry); !strings.HasPrefix(got, "403 ") || !strings.Contains(got, "mcp-sandbox: refused localhost:") {
		t.Errorf("a host that only its install may reach gave %q", got)
	}
	through, err := url.Parse(sh(`echo "proxy $HTTPS_PROXY" >&2; printf %s "$HTTPS_PROXY"`))
	h.must(err)
	password, _ := through.User.Password()
	log := func() string { return peek.Head(h.Path("logs", "it.log"), 1<<20) }
	h.eventually("its stderr is logged", func() bool { return strings.Contains(log(), "proxy http://") })
	if strings.Contains(log()+stderr.String()+peek.Head(h.at(standInName+".all"), 1<<24), password) {
		t.Error("the proxy's password is in a log, or among the arguments")
	}
	listed, err := running.List(h.Dir)
	if h.must(err); !strings.Contains(log(), "started on seatbelt (experimental)") || listed.Sandboxes[0].Tier != "seatbelt (experimental)" {
		t.Errorf("ps has %+v, and the log:\n%s", listed, log())
	}

	program := strings.TrimSpace(sh("command -v shell"))
	profiles := h.profiles()
	install, server := profiles[0], profiles[len(profiles)-1]
	server.grant(run(program))
	server.refuse(write(program), read(authority))
	install.refuse(create(h.Path("homes", "it", "x")), create(h.Path("store", "other")), read(h.Path("settings.toml")))

	above := strings.Fields(sh("ps -ww -o args= -p $(ps -o ppid= -p $PPID)"))
	if len(above) != 3 || above[1] != wire.Arg {
		t.Errorf("status would take a server below %q for an unsandboxed one", above)
	}
	before := sh("echo $PPID")
	if ended, err := running.Kill(t.Context(), h.Dir, "it"); err != nil || len(ended) != 1 || sh("echo $PPID") == before {
		t.Errorf("kill ended %+v: %v", ended, err)
	}
}

func TestPythonEnvironmentsWorkAtTheHostsPaths(t *testing.T) {
	need(t, "uv", "python3")
	const info, tool = "tool-1.0.dist-info/", "import sys\ndef main(): print('PREFIX=' + sys.prefix)\n"
	h := newHome(t)
	index := h.mock(map[string]string{
		"/tool/": `<html><a href="HERE/tool-1.0-py3-none-any.whl">tool-1.0-py3-none-any.whl</a></html>`,
		"/tool-1.0-py3-none-any.whl": wheel(map[string]string{
			"tool.py": tool, info + "METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1.0\n", info + "RECORD": "",
			info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", info + "entry_points.txt": "[console_scripts]\ntool = tool:main\n",
		}),
	})
	h.put(".mcp-sandbox/settings.toml", fmt.Sprintf("format = 1\npython_index = %q\n", index))
	s := h.launch(nil, "--", "uvx", "tool")
	venv := s.told["PREFIX"]
	if filepath.Dir(filepath.Dir(filepath.Dir(venv))) != h.Path("store") || !peek.Exists(venv) {
		t.Fatalf("it ran in %q", venv)
	}
	s.grant(run(venv+"/bin/tool"), run(peek.Resolved(venv+"/bin/python")))
	s.refuse(write(venv + "/bin/tool"))

	h.must(os.Remove(h.Path("servers", "it.toml")))
	h.put("own/pyproject.toml", "[project]\nname = 'own'\nversion = '1'\ndependencies = ['tool']\n")
	h.put("own/main.py", "import tool\ntool.main()\n")
	earlier := len(h.profiles())
	if s = h.launch(nil, "--", "uv", "run", "--directory", h.at("own"), "main.py"); !peek.Exists(s.told["PREFIX"]) || peek.Exists(h.at("own/uv.lock")) {
		t.Errorf("a project ran in %q, or its install wrote to it", s.told["PREFIX"])
	}
	s.grant(read(h.at("own/main.py")))
	h.profiles()[earlier].refuse(read(h.at("own/main.py")), create(h.at("own/uv.lock")))
}

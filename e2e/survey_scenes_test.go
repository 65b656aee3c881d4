//go:build linux && survey

package e2e

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/websocket"

	"mcp-sandbox/e2e/rig"
)

// This file has what the servers of the survey work on.

func (c *trial) surveyProgram(name string) string {
	path := filepath.Join("/var/tmp/mcp-sandbox-test/survey/bin", name)
	if _, err := os.Stat(path); err != nil {
		rig.Missing(c, name+", from .ci/setup-survey")
	}
	return path
}

// startMongo has the proof in the log of its starts, as the name of its folder.
func startMongo(c *trial) {
	port := sparePort(c)
	server := c.home.Start(c.home.Command(c.surveyProgram("mongod"), "--port", port, "--nounixsocket", "--dbpath", c.home.Mkdir(compatProof)))
	eventuallyTrue(c, "MongoDB", func() bool { return strings.Contains(server.Stdout.String(), "Waiting for connections") })
	c.env["MDB_MCP_CONNECTION_STRING"] = "mongodb://localhost:" + port + "/local"
}

func startMySQL(c *trial) {
	mysqld, data, port := c.surveyProgram("mysqld"), "--datadir="+c.home.Path("mysql"), sparePort(c)
	c.run(mysqld, "--no-defaults", "--initialize-insecure", data)
	c.home.Start(c.home.Command(mysqld, "--no-defaults", data, "--port", port, "--bind-address=127.0.0.1", "--socket=s", "--mysqlx=OFF"))
	c.untilItWorks(c.surveyProgram("mysql"), "-h127.0.0.1", "-uroot", "-P", port, "-e",
		c.fill("create database shop; create table shop.jams as select 'PROOF' as name; set password = 'made-up-password'"))
	c.env = map[string]string{"MYSQL_SSL": "true", "MYSQL_HOST": "127.0.0.1", "MYSQL_PORT": port, "MYSQL_USER": "root", "MYSQL_PASS": "made-up-password", "MYSQL_DB": "shop"}
}

// serveLocally gives one answer to every request, and returns its URL.
func (c *trial) serveLocally(answer string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, c.fill(answer))
	}))
	c.Cleanup(server.Close)
	return server.URL
}

// serveAt answers with the JSON for each path, where a server's code or config expects it.
func (c *trial) serveAt(address string, answers map[string]string) {
	listener, err := net.Listen("tcp", address)
	succeed(c, err)
	c.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, c.fill(answers[r.URL.Path]))
		}))
	}()
}

func linkPython(c *trial) {
	succeed(c, os.Symlink("/usr/bin/python3", c.home.Path(".local/bin/python")))
}

// playCluster has kubectl among the system's programs, and a cluster on this machine.
func playCluster(c *trial) {
	rig.Need(c, "kubectl")
	c.serveAt("127.0.0.1:16443", map[string]string{
		"/api":    `{"kind":"APIVersions","versions":["v1"]}`,
		"/apis":   `{"kind":"APIGroupList","groups":[]}`,
		"/api/v1": `{"kind":"APIResourceList","groupVersion":"v1","resources":[{"name":"pods","singularName":"pod","namespaced":true,"kind":"Pod","verbs":["list"]}]}`,

		"/api/v1/namespaces/default/pods": `{"kind":"PodList","apiVersion":"v1","items":[{"metadata":{"name":"PROOF"}}]}`,
	})
	c.home.Write(".kube/config", `{apiVersion: v1, kind: Config, current-context: c, clusters: [{name: c, cluster: {server: "http://127.0.0.1:16443"}}],
		users: [{name: u, user: {token: made-up}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`)
}

// soon repeats what a browser would, for a few seconds. Nothing tells the user that it was in vain.
func soon(try func() error) {
	for range 25 {
		if try() == nil {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// post returns the id in the answer, if it has one.
func (c *trial) post(url, body string) (id string, err error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post(url, "application/json", strings.NewReader(c.fill(body)))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ ID string }
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.ID, err
}

func annotate(c *trial) {
	soon(func() error {
		session, err := c.post("http://localhost:4747/sessions", `{"url":"http://localhost:3000/"}`)
		if err == nil {
			_, err = c.post("http://localhost:4747/sessions/"+session+"/annotations", `{"comment":"PROOF","element":"button","elementPath":"body > button","x":1,"y":1,"timestamp":1}`)
		}
		return err
	})
}

func grabElement(c *trial) {
	soon(func() error {
		_, err := c.post("http://localhost:4723/context", `{"content":["<button>PROOF</button>"]}`)
		return err
	})
}

// connectExtension plays Browser MCP's extension, which answers every request with the proof.
func connectExtension(c *trial) {
	soon(func() error {
		conn, err := websocket.Dial("ws://localhost:9009/", "", "chrome-extension://browser-mcp")
		if err != nil {
			return err
		}
		c.Cleanup(func() { _ = conn.Close() })
		go func() {
			var request struct{ ID string }
			for websocket.JSON.Receive(conn, &request) == nil {
				fmt.Fprintf(conn, `{"type":"messageResponse","payload":{"requestId":%q,"result":%q}}`, request.ID, compatProof)
			}
		}()
		return nil
	})
}

// playGoogleCloud has the login that gcloud stores, and answers the one gRPC call that lists projects.
func playGoogleCloud(c *trial) {
	c.home.Write(".config/gcloud/application_default_credentials.json",
		`{"type":"authorized_user","client_id":"id","client_secret":"made-up","refresh_token":"r","project_id":"shop"}`)
	c.home.PlayVendor(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "oauth2.googleapis.com" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"fresh","expires_in":3600,"token_type":"Bearer"}`)
			return
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		n := len(compatProof)
		fmt.Fprintf(w, "\x00\x00\x00\x00%c\x0a%c\x1a%c%s", n+4, n+2, n, compatProof) // a frame, a project, its id
		w.Header().Set("Grpc-Status", "0")
	}), "oauth2.googleapis.com", "cloudresourcemanager.googleapis.com")
}

// signInToSalesforce leaves what `sf org login web --set-default` does on a machine with no keyring.
func signInToSalesforce(c *trial) {
	const key, nonce = "0123456789abcdef0123456789abcdef", "0123456789ab"
	block, err := aes.NewCipher([]byte(key))
	succeed(c, err)
	gcm, err := cipher.NewGCM(block)
	succeed(c, err)
	sealed := gcm.Seal(nil, []byte(nonce), []byte("00D000000000001!made-up"), nil)
	tag := len(sealed) - gcm.Overhead()
	succeed(c, os.Chmod(c.home.Write(".sfdx/key.json", `{"service":"sfdx","account":"local","key":"`+key+`"}`), 0o600))
	c.home.Write(".sfdx/zoe@recipes.test.json", fmt.Sprintf(`{"username":"zoe@recipes.test","orgId":"00D000000000001","accessToken":"%s%x:%x",
		"instanceUrl":"https://recipes.my.salesforce.com","loginUrl":"https://recipes.my.salesforce.com"}`, nonce, sealed[:tag], sealed[tag:]))
	c.home.Write(".sf/config.json", `{"target-org":"zoe@recipes.test"}`)
}

// signInToAzure has a stand-in for an az that pipx has installed, which needs its stored login as the real one does.
func signInToAzure(c *trial) {
	c.env["DOTNET_SYSTEM_NET_DISABLEIPV6"] = "1" // the rig tells whose a connection is by its IPv4 socket
	c.home.Write(".azure/msal_token_cache.json", `{"accessToken":"made-up","expires_on":4102444800,"tokenType":"Bearer"}`)
	writeProgram(c, c.home, ".local/bin/az", `#!/bin/sh
cat ~/.azure/msal_token_cache.json || { echo "ERROR: Please run 'az login' to setup account." >&2; exit 1; }`)
}

// playConsentingBrowser has a browser whose user agrees to every sign-in.
func playConsentingBrowser(c *trial) {
	browser := writeProgram(c, c.home, ".local/bin/xdg-open", `#!/usr/bin/env node
const query = new URL(process.argv[2]).searchParams
fetch(query.get("redirect_uri") + "?code=made-up&state=" + query.get("state"))`)
	c.home.Env = append(c.home.Env, "DISPLAY=:none", "BROWSER="+browser)
}

// downloadedBy gives the user a display, and Debian's Chromium where a library says that its own download is.
func downloadedBy(library, path string) func(*trial) {
	return func(c *trial) {
		rig.Need(c, "chromium")
		c.home.Write(".npmrc", c.home.Read(".npmrc")+"ignore-scripts=true\n") // the download cannot be reached
		ask := fmt.Sprintf(`cd "$(dirname "$(command -v %s)")" && node -p 'require("%[1]s").%s'`, library, path)
		browser := strings.TrimSpace(finish(c, c.home, c.onPath("npx", "-y", "-p", c.spec, "-c", ask)).Stdout)
		headless := strings.NewReplacer("/chromium-", "/chromium_headless_shell-", "/chrome-linux64/chrome", "/chrome-headless-shell-linux64/chrome-headless-shell")
		for _, name := range []string{browser, headless.Replace(browser)} {
			writeProgram(c, c.home, name, "#!/bin/sh\nexec /usr/lib/chromium/chromium \"$@\"\n")
		}
		screen := c.home.Start(c.home.Command(rig.Need(c, "Xvfb"), "-displayfd", "1", "-nolisten", "unix"))
		eventuallyTrue(c, "a display", func() bool { return strings.HasSuffix(screen.Stdout.String(), "\n") })
		c.home.Env = append(c.home.Env, "DISPLAY=:"+strings.TrimSpace(screen.Stdout.String()))
	}
}

func playOllama(c *trial) {
	c.serveAt("127.0.0.1:11434", map[string]string{"/api/tags": `{"models":[{"name":"PROOF"}]}`})
}

// openDiagram plays draw.io's extension, which has one document and answers every request with the proof.
func openDiagram(c *trial) {
	soon(func() error {
		conn, err := websocket.Dial("ws://localhost:3333/", "", "https://app.diagrams.net")
		if err != nil {
			return err
		}
		c.Cleanup(func() { _ = conn.Close() })
		var message struct {
			Control string `json:"__control"`
			Event   string `json:"__event"`
			ID      string `json:"__request_id"`
		}
		fmt.Fprint(conn, `{"__control":"document-state","document":{"id":"1","title":"Jams","page_count":1}}`)
		for message.Control != "documents-changed" {
			if err := websocket.JSON.Receive(conn, &message); err != nil {
				return err
			}
		}
		go func() {
			for websocket.JSON.Receive(conn, &message) == nil {
				fmt.Fprintf(conn, `{"__event":"%s.%s","success":true,"result":[%q]}`, message.Event, message.ID, compatProof)
			}
		}()
		return nil
	})
}

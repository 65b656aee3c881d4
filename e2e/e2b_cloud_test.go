//go:build linux

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/e2bstand"
	"mcp-sandbox/e2e/rig"
)

// cloud is a home, and the E2B service that it has logged in to.
type cloud struct {
	*stage
	stand   *e2bstand.Service // nil for the real one
	account []string          // as variables
	name    string            // for servers; no other test has it
}

func onStandIn(t *testing.T, plan e2bstand.Plan) *cloud {
	t.Parallel()
	rig.NeedIsolation(t)
	stand := e2bstand.Start(t, plan)
	return logIn(&cloud{stage: newStage(t), stand: stand, account: stand.Env()})
}

// onService is for the tests named TestE2BService..., which need no control over the service. `make test-e2b-live`
// runs them against the real one.
func onService(t *testing.T) *cloud {
	if !rig.Live() {
		return onStandIn(t, e2bstand.Plan{})
	}
	c := &cloud{stage: newStage(t)}
	c.account = slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, "E2B_") })
	c.check(os.Remove(c.Path(".npmrc")))
	t.Cleanup(func() { c.Run("kill", "--all") })
	return logIn(c)
}

func logIn(c *cloud) *cloud {
	c.name = fmt.Sprintf("test-%d-%s", os.Getpid(), strings.Split(c.Dir, "/")[strings.Count(c.Dir, "/")-1])
	login := c.Command(c.CLI, "login", "e2b", "--file") // not into the keyring of whoever runs the tests
	login.Env = append(login.Env, c.account...)
	finish(c.t, c.Home, login)
	return c
}

// inCloud returns the arguments of a run on E2B.
func (c *cloud) inCloud(args ...string) []string {
	return append([]string{"run", "--backend", "e2b", "--name", c.name}, args...)
}

// probeServer is a small server for a VM, where only --fs can put it. Its tool runs a shell line.
const probeServer = `const { execSync } = require('child_process')
const answers = {
  initialize: () => ({ protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'probe', version: '1' } }),
  'tools/list': () => ({ tools: [{ name: 'sh', inputSchema: { type: 'object' } }] }),
  'tools/call': ({ arguments: { text } }) => {
    console.error('running', text)
    return { content: [{ type: 'text', text: execSync(text + ' 2>&1; true', { env: { ...process.env, ARGS: process.argv.slice(2).join('|') } }).toString().trim() }] }
  },
}
require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line)
  const answer = answers[method] ? { result: answers[method](params) } : { error: { code: -32601, message: 'no such method' } }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }))
})
`

// probeArgs returns the flags and the command that run the probe server, given more flags and its arguments.
func (s *stage) probeArgs(args ...string) []string {
	flags, rest := cutAtDashes(args)
	return slices.Concat(flags, []string{"--fs", s.Write("code/probe.js", probeServer), "--", "node", "/home/user/probe.js"}, rest)
}

func (c *cloud) probe(args ...string) *rig.Client {
	return c.Connect(c.Command(c.CLI, c.inCloud(c.probeArgs(args...)...)...), nil)
}

func (s *stage) expectShell(client *rig.Client, line, want string) {
	s.t.Helper()
	if got := client.MustCall("sh", unrulyArguments{Text: line}); got != want {
		s.t.Errorf("%s printed %q, want %q", line, got, want)
	}
}

// vms asks the service itself which sandboxes have the test's name.
func (c *cloud) vms() (vms []struct{ SandboxID string }) {
	c.t.Helper()
	setting := func(key string) string {
		for _, v := range c.account {
			if value, ok := strings.CutPrefix(v, key+"="); ok {
				return value
			}
		}
		return ""
	}
	api := cmp.Or(setting("E2B_API_URL"), "https://api."+cmp.Or(setting("E2B_DOMAIN"), "e2b.app"))
	request, err := http.NewRequest(http.MethodGet, api+"/v2/sandboxes?metadata="+url.QueryEscape("name="+c.name), nil)
	c.check(err)
	request.Header.Set("X-Api-Key", setting("E2B_API_KEY"))
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	c.check(json.NewDecoder(response.Body).Decode(&vms))
	return vms
}

func (c *cloud) expectVMs(want int) {
	c.t.Helper()
	if vms := c.vms(); len(vms) != want {
		c.t.Fatalf("E2B has %v, want %d", vms, want)
	}
}

func (c *cloud) waitVMs(want int) {
	c.t.Helper()
	rig.Eventually(c.t, func() error {
		if vms := c.vms(); len(vms) != want {
			return fmt.Errorf("E2B has %v, want %d", vms, want)
		}
		return nil
	})
}

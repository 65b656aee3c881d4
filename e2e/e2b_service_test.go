//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

// e2bSDK is the last version that runs on Node 20.
const e2bSDK rig.Package = "e2b@2.52.0"

func TestE2BServiceBehavesForItsOwnSDK_Slow(t *testing.T) {
	c := onService(t)
	script := c.Command(rig.Need(t, "node"), filepath.Join(rig.Root(t), "e2e/testdata/e2b/sdk.cjs"))
	script.Env = slices.Concat(script.Env, c.account, []string{"NODE_PATH=" + filepath.Join(e2bSDK.Dir(t), "node_modules")})
	if result := c.Start(script).Wait(); result.Code != 0 || result.Stdout != "all as expected\n" {
		t.Fatal(result)
	}
}

func TestE2BServiceRunsASandboxedServer_Slow(t *testing.T) {
	c := onService(t)
	direct := c.Connect(c.Command(rig.Need(t, "node"), rig.Everything.Bin(t, "mcp-server-everything")), nil)
	want := direct.Tools()
	direct.Close()
	c.Write(cursorConfig, fmt.Sprintf(`{"mcpServers": {%q: {"command": "npx", "args": ["-y", %q], "env": {"API_TOKEN": "the-servers-own"}}}}`, c.name, rig.Everything.Spec()))

	c.expectIn(c.MustRun("sandbox-all", "--backend", "e2b"), "e2b", "tools")
	c.expectVMs(0)
	client := connectEntry(t, c.Home, cursorConfig, c.name)
	if got := client.Tools(); len(got) < 10 || !slices.Equal(got, want) {
		t.Errorf("the tools are %q, and without a sandbox %q", got, want)
	}
	t.Logf("%d tools", len(want))
	c.expectIn(client.MustCall("echo", map[string]string{"message": "héllo"}), "Echo: héllo")
	env := client.MustCall("get-env", struct{}{})
	if c.expectIn(env, "the-servers-own", "/home/user"); strings.Contains(env+c.Read(cursorConfig), "e2b_") {
		t.Errorf("the key is in the config, or in %s", env)
	}
	if row := c.waitState("running"); row.Backend != "e2b" || time.Until(row.ExpiresAt) > 30*time.Minute {
		t.Errorf("ps has %+v", row)
	}
	c.expectIn(c.MustRun("show", c.name), "ttl 30m", "E2B lacks")
	c.expectVMs(1)
	client.Close()
	c.expectVMs(0)
}

func TestE2BServiceTakesTheTypeScriptToolsFlags(t *testing.T) {
	c := onService(t)
	c.expectStaging([]string{"run", "--template=base", "--name", c.name, "--ttl", "600"})
	c.expectVMs(0)
	if result := c.Run("--ttl", "60", "run", "--backend", "e2b", "--", "sh", "-c", "exit 3"); result.Code != 3 {
		t.Errorf("the server's exit code is hidden: %v", result)
	}
}

func TestE2BServiceObeysExtendAndTheKillSwitch(t *testing.T) {
	c := onService(t)
	client := c.probe("--ttl", "10m")
	before := c.waitState("running")
	c.MustRun("extend", c.name, "5m")
	if gained := c.waitState("running").ExpiresAt.Sub(before.ExpiresAt); gained != 5*time.Minute {
		t.Errorf("it gained %s", gained)
	}
	c.expectShell(client, "touch mark; ls mark", "mark")
	c.MustRun("kill", c.name)
	c.expectVMs(0)
	c.expectShell(client, "test -e mark || echo fresh", "fresh")

	c.expectIn(c.MustRun("kill", "--all"), "Ended "+c.name)
	c.expectVMs(0)
	c.expectCallToFail(client, "sh", unrulyArguments{Text: "true"}, "kill switch")
	c.expectVMs(0)
}

func TestE2BServiceClosesTheNetworkAfterTheSetup(t *testing.T) {
	c := onService(t)
	const reach = `node -e 'fetch(process.argv[1], {signal: AbortSignal.timeout(20000)}).then(() => console.log("reached"), () => console.log("blocked"))' `
	registry := "https://registry.npmjs.org/"
	if c.stand != nil {
		registry = rig.NPMRegistry + "-/ping"
	}
	client := c.probe("--net", "none", "--setup", reach+registry+" > during")
	c.expectShell(client, "cat during", "reached")
	c.expectShell(client, reach+registry, "blocked")
	client.Close()
}

func TestE2BServiceKeepsNothingOfAFailedStart(t *testing.T) {
	c := onService(t)
	c.expectNoStart(c.inCloud("--setup", "echo no luck >&2; exit 7", "--", "cat"), "setup command exited with code 7", "no luck")
	c.expectVMs(0)
	c.expectNoStart([]string{"run", "--template", "no-such-template", "--", "cat"}, "no-such-template", "check --template")

	c.Env = slices.Concat(c.Env, c.account, []string{"E2B_API_KEY=e2b_" + strings.Repeat("0", 40)})
	c.expectNoStart([]string{"run", "--backend", "e2b", "--", "cat"}, "does not accept the key", "401", "login e2b")
}

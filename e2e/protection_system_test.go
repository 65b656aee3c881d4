//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

const machinePolicy = "/etc/mcp-sandbox/policy.toml"

// managed is a stage whose commands each run in a mount namespace with an /etc of its own.
type managed struct {
	*stage
	top string
}

// ownEtc lays $0/etc over /etc, keeps the files that the rig has mounted there, and makes $0/policy the policy's folder.
const ownEtc = `mount --rbind /etc "$0/real" && mount -t overlay overlay -o "lowerdir=$0/etc:/etc" /etc &&
	mount --bind "$0/real/hosts" /etc/hosts && mount --bind "$0/real/resolv.conf" /etc/resolv.conf &&
	mount --bind "$0/policy" /etc/mcp-sandbox && exec "$@"`

func manageStage(t *testing.T, backend rig.Backend) managed {
	if os.Getuid() != 0 {
		rig.Missing(t, "root")
	}
	s := stageFor(t, "errand", rig.On(backend))
	m := managed{s, filepath.Join(filepath.Dir(s.Dir), "machine")}
	for _, folder := range []string{"real", "policy", "etc/mcp-sandbox"} {
		s.Mkdir(filepath.Join(m.top, folder))
	}
	s.Write(filepath.Join(m.top, "etc/passwd"), "root:x:0:0::"+s.Dir+":/bin/sh\n")
	return m
}

func (m managed) setPolicy(text string) {
	m.check(os.Rename(m.Write(filepath.Join(m.top, "next"), text), filepath.Join(m.top, "policy/policy.toml")))
}

func (m managed) inside(cmd *exec.Cmd) *exec.Cmd {
	cmd.Path = rig.Need(m.t, "unshare")
	cmd.Args = slices.Concat([]string{"unshare", "--mount", "--propagation", "private", "sh", "-c", ownEtc, m.top}, cmd.Args)
	return cmd
}

// says runs the CLI, which must exit with code, and returns its words.
func (m managed) says(code int, args ...string) string {
	m.t.Helper()
	result := m.Start(m.inside(m.Command(m.CLI, args...))).Wait()
	if result.Code != code {
		m.t.Fatalf("%q: %v", args, result)
	}
	return strings.Join(strings.Fields(result.Stdout+" "+result.Stderr), " ")
}

// refusal returns what a client is told of a launch that must fail.
func (m managed) refusal(cmd *exec.Cmd) string {
	m.t.Helper()
	_, err := m.TryConnect(m.inside(cmd), nil, nil)
	if err == nil {
		m.t.Fatalf("%q started", cmd.Args)
	}
	return err.Error()
}

func TestTheMachinePolicyHoldsForAnEarlierEntry_Slow(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		m := manageStage(t, backend)
		byPath, byHost := "denied_paths in "+machinePolicy, "denied_hosts in "+machinePolicy
		private, key, notes := m.Write("work/private/plan.txt", "private"), m.Write("work/key.pem", "private"), m.Write("work/notes.txt", "notes")
		denied := m.PlayVendor(saying("hello"), "api.denied.test")
		m.PlayVendor(saying("hello"), "other.test")
		m.putFiles(claudeConfig, jsonEntry{Command: m.server, Args: []string{m.Path("work"), "http://api.denied.test"}})
		bare := m.Read(claudeConfig)
		m.says(0, "sandbox-all", "--rewrite-only", "--backend", string(backend))
		entry := func() *exec.Cmd { return readEntries(t, m.Home, claudeConfig)["files"].command(m.Home) }
		client := m.Connect(m.inside(entry()), nil)
		// change has the running sandbox replaced by one under that policy.
		change := func(text string) {
			boot := client.MustCall("boot", errand(""))
			m.setPolicy("version = 1\n" + text)
			rig.Eventually(t, func() error {
				now, err := client.Call("boot", errand(""))
				if err == nil && now == boot {
					return fmt.Errorf("the sandbox outlives the policy %q", text)
				}
				return err
			})
		}
		reachesAll := func() {
			m.expectIn(client.MustCall("read", errand(private))+client.MustCall("read", errand(key)), "privateprivate")
			m.expectIn(client.MustCall("fetch", errand("http://api.denied.test"))+client.MustCall("fetch", errand("http://other.test")), "hellohello")
		}
		reachesAll()
		stored, requests := m.Read(m.State("servers/files.toml")), len(denied.Requests())

		const rules = "denied_paths = ['~/work/private', '*.pem']\ndenied_hosts = ['*.Denied.test']\nmax_ttl = '10m'\n"
		change(rules)
		m.expectIn(client.MustCall("read", errand(notes))+client.MustCall("fetch", errand("http://other.test")), "noteshello")
		for _, path := range []string{private, key} {
			got, err := client.Call("read", errand(path))
			if answer := fmt.Sprint(got, err); strings.HasPrefix(answer, "private") || !strings.Contains(answer, byPath) {
				t.Errorf("reading %s gave: %s", path, answer)
			}
		}
		m.errandFails(client, "fetch", "http://api.denied.test", byHost, "Only an administrator")
		m.expectIn(m.says(1, "allow", "files", "--host", "api.denied.test"), byHost)
		m.expectIn(m.says(1, "allow", "files", "--path", m.Path("work/private"), "--yes"), byPath)
		m.expectIn(m.says(1, "extend", "files", "1h"), "max_ttl in "+machinePolicy)
		shown := m.says(0, "show", "files")
		m.expectIn(shown, byPath, byHost, "ttl 10m")
		m.expectNotIn(shown, "to grant it")

		change("strict = true")
		m.errandFails(client, "fetch", "http://other.test", "strict in "+machinePolicy)
		m.expectIn(m.says(1, "allow", "files", "--net", "public"), "strict in "+machinePolicy)
		if len(denied.Requests()) != requests || m.Read(m.State("servers/files.toml")) != stored {
			t.Errorf("the denied host was reached, or the user's policy changed:\n%s", m.Read(m.State("servers/files.toml")))
		}
		change("")
		reachesAll()
		client.Close()

		if backend == rig.Native { // the rest is the same for every backend
			m.setPolicy("version = 1\n" + rules)
			m.holdsForOtherLaunches(denied, private)
			m.stopsLaunches(entry)
			m.says(0, "undo")
			m.expectIn(m.Read(claudeConfig), bare)
			m.says(0, "uninstall", "--yes")
		}
	})
}

// holdsForOtherLaunches tries one with no policy and another HOME, and an install.
func (m managed) holdsForOtherLaunches(denied *rig.Vendor, private string) {
	cmd := m.bridge("--", m.Path("work"))
	cmd.Env = append(cmd.Env, "HOME="+m.Mkdir(filepath.Join(m.top, "other-home")))
	client := m.Connect(m.inside(cmd), nil)
	m.expectIn(client.MustCall("read", errand(m.Path("work/notes.txt"))), "notes")
	m.errandFails(client, "read", private, machinePolicy)
	client.Close()

	requests := len(denied.Requests())
	m.expectIn(m.refusal(m.Command(m.CLI, "run", "--", "npx", "--registry", "http://api.denied.test", "a")), "denied_hosts in "+machinePolicy)
	if len(denied.Requests()) != requests {
		m.t.Error("an install reached the denied host")
	}
}

// stopsLaunches leaves the machine with a broken policy.
func (m managed) stopsLaunches(entry func() *exec.Cmd) {
	for text, want := range map[string]string{
		"allowed_packages = ['npm:@acme/*']": "allowed_packages in " + machinePolicy,
		"backends = ['container']":           "backends in " + machinePolicy,
		"denied_path = ['~/work']":           machinePolicy + ":2: unknown key denied_path",
	} {
		m.setPolicy("version = 1\n" + text)
		if !strings.Contains(want, "unknown key") {
			m.expectIn(m.says(0, "show", "files"), "Cannot start", want)
			m.check(os.RemoveAll(m.State("access"))) // so no launch has failed yet
			m.expectIn(m.says(0, "status", "--json"), `"failing"`, want)
		}
		m.expectIn(m.refusal(entry()), want)
		m.expectIn(m.says(1, "sandbox-all"), want)
		// A server that may not start is not left to run bare.
		m.putFiles(cursorConfig, jsonEntry{Command: m.server})
		m.expectIn(m.says(1, "sandbox-all", "--keep-working", "--client", "cursor"), want)
		m.expectIn(m.Read(cursorConfig), m.CLI)
	}
	m.setPolicy("version = 1\n")
	m.says(0, "status")
	m.check(os.Chmod(filepath.Join(m.top, "policy/policy.toml"), 0o666))
	const want = machinePolicy + " must belong to root"
	m.expectIn(m.refusal(entry()), want)
	m.expectIn(m.says(1, "status", "--json"), `"unreadable"`, want)
	m.expectIn(m.says(1, "show", "files"), want)
	m.says(0, "kill", "--all")
	m.expectIn(m.says(1, "doctor"), want)
}

func TestTheMachinePolicyHoldsForPortableAndPluginEntries_Slow(t *testing.T) {
	t.Parallel()
	m := manageStage(t, rig.Native)
	const extension = ".gemini/extensions/demo/"
	for _, folder := range []string{"app/", extension} {
		m.check(os.Link(m.server, filepath.Join(m.Mkdir(folder), "server")))
		m.Write(folder+"notes.txt", "notes")
		m.Write(folder+"plan.closed", "private")
	}
	m.Write(extension+"gemini-extension.json", `{"name": "demo", "mcpServers": {"probe": {"command": "${extensionPath}/server"}}}`)
	m.Write(".gemini/settings.json", "{}")
	m.says(0, "sandbox-all", "--rewrite-only", "--backend", "native")
	// This one comes with a checkout, so its first launch makes its policy.
	portable := []string{"run", "--portable", "--name", "db", "--client", "claude-code", "--backend", "native", "--", "./server", "."}
	m.Write("app/.mcp.json", `{"mcpServers": {"db": {"command": "mcp-sandbox", "args": ["`+strings.Join(portable, `", "`)+`"]}}}`)
	m.PlayVendor(saying("hello"), "barred.test")
	for folder, entry := range map[string]func() *exec.Cmd{
		extension: func() *exec.Cmd { return readEntries(t, m.Home, ".gemini/settings.json")["probe"].command(m.Home) },
		"app/": func() *exec.Cmd {
			cmd := m.Command(m.CLI, portable...)
			cmd.Dir = m.Path("app")
			return cmd
		},
	} {
		m.setPolicy("version = 1\nallowed_packages = ['@acme/*']")
		m.expectIn(m.refusal(entry()), "allowed_packages in "+machinePolicy)
		m.setPolicy("version = 1\ndenied_paths = ['*.closed']\ndenied_hosts = ['barred.test']")
		client := m.Connect(m.inside(entry()), nil)
		m.expectIn(client.MustCall("read", errand(m.Path(folder, "notes.txt"))), "notes")
		if got, err := client.Call("read", errand(m.Path(folder, "plan.closed"))); strings.HasPrefix(got, "private") || !strings.Contains(fmt.Sprint(got, err), machinePolicy) {
			t.Errorf("in %s, a denied file gave %q, %v", folder, got, err)
		}
		m.errandFails(client, "fetch", "http://barred.test", "denied_hosts in "+machinePolicy)
		client.Close()
	}
}

func TestAStrictMachinePolicyKeepsAServersLoginOutside(t *testing.T) {
	t.Parallel()
	m := manageStage(t, rig.Native)
	m.Write(".npmrc", "registry="+markedRegistry(t, "", "")+"\naudit=false\nupdate-notifier=false\n")
	m.Write(".config/acme-mcp/tokens.json", "{}")
	m.Connect(m.Command(rig.Need(t, "npx"), "-y", "acme-mcp"), nil).Close()
	m.putFiles(claudeConfig, jsonEntry{Command: "npx", Args: []string{"-y", "acme-mcp"}})
	m.expectIn(m.says(0, "sandbox-all", "--dry-run"), "with its credentials")
	m.setPolicy("version = 1\nstrict = true\n")
	m.expectNotIn(m.says(0, "sandbox-all", "--rewrite-only"), "with its credentials", "seem to be credentials")
}

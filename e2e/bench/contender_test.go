//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

func TestMain(m *testing.M) {
	code := rig.Main(m)
	printTables()
	os.Exit(code)
}

const (
	srtPackage rig.Package = "@anthropic-ai/sandbox-runtime@0.0.84"
	// image has the newest Node, from .ci/setup-bench.
	image = "127.0.0.1:5055/node:newest"
)

// The ways to run a server, as the tables name them. docs/benchmarks.md describes each.
const (
	bare           = "`node`"
	bareUncached   = "`node` with no compile cache"
	copier         = "a Go program that only copies"
	npx            = "`npx -y`"
	srt            = "`srt`"
	docker         = "`docker run`"
	dockerUncached = "`docker run` with no compile cache"
	dockerApart    = "`docker run`, engine apart"
	dockerGVisor   = "`docker run` on gVisor"
	copierApart    = "`docker run`, engine apart, with that Go program inside"
	copierGVisor   = "`docker run` on gVisor, with that Go program inside"

	native          = "`native`"
	nativeUnknown   = "`native`, with no catalog row"
	container       = "`container`"
	containerApart  = "`container`, engine apart"
	unknownApart    = "`container`, engine apart, with no catalog row"
	containerGVisor = "`container` on gVisor"
)

// contender launches one server in one way.
type contender struct {
	name string
	home *rig.Home
	argv []string
}

// newHome is rig.NewHome with the newest Node and npm.
func newHome(b *testing.B, options ...rig.Option) *rig.Home {
	node := rig.Runtime(b, "node")
	b.Setenv("PATH", filepath.Dir(node)+":"+os.Getenv("PATH"))
	home := rig.NewHome(b, options...)
	if home.Engine != nil {
		home.MustRun("config", "set", "images.node", image)
	} else if home.Backend == rig.Native {
		home.MustRun("config", "set", "node", node)
	}
	return home
}

// sandboxed is the contender that launches what sandbox-all makes of an entry.
func sandboxed(b *testing.B, name string, home *rig.Home, command ...string) contender {
	type entry struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}
	written, err := json.Marshal(entry{command[0], command[1:]})
	must(b, err)
	writeConfig(home, []string{`"server": ` + string(written)})
	home.MustRun("sandbox-all")
	var config struct{ MCPServers struct{ Server entry } }
	must(b, json.Unmarshal([]byte(home.Read(configFile)), &config))
	return contender{name, home, append([]string{config.MCPServers.Server.Command}, config.MCPServers.Server.Args...)}
}

const configFile = ".cursor/mcp.json"

func writeConfig(home *rig.Home, entries []string) {
	home.Write(configFile, `{"mcpServers": {`+strings.Join(entries, ",\n")+"}}")
}

// contenders returns the named ways to run a package, each launched once so that its caches are warm, Node's too. Those that install
// nothing run a copy of what the native backend has installed. share, if not empty, is a folder that the server is given.
func contenders(b *testing.B, pkg rig.Package, share string, names ...string) (all []contender) {
	args := strings.Fields(share)
	installs := append([]string{"npx", "-y", pkg.Spec()}, args...)
	first := sandboxed(b, native, newHome(b, rig.On(rig.Native)), installs...)
	owner := newHome(b)
	code := owner.Path("code")
	modules := filepath.Join(code, "node_modules")
	must(b, os.CopyFS(modules, os.DirFS(installedIn(b, first.home))))
	node := append([]string{"node", filepath.Join(modules, pkg.Name(), "dist/index.js")}, args...)

	for _, name := range names {
		c := contender{name, newHome(b), node}
		cached := name != bareUncached && name != dockerUncached
		if cached {
			must(b, os.Chmod(c.home.Mkdir("cache"), 0o777))
			c.home.Env = append(c.home.Env, "NODE_COMPILE_CACHE="+c.home.Path("cache"))
		}
		switch name {
		case copier:
			c.argv = append([]string{rig.Program(b, "e2e/testdata/copy", rig.Build{})}, node...)
		case npx:
			c.argv = installs
		case srt:
			for _, tool := range []string{"bwrap", "socat", "rg"} {
				rig.Need(b, tool)
			}
			settings := c.home.Write("srt.json", `{"network":{"allowedDomains":[],"deniedDomains":[]},"filesystem":{"denyRead":[],"allowWrite":["`+c.home.Path("cache")+`"],"denyWrite":[]}}`)
			c.argv = append([]string{srtPackage.Bin(b, "srt"), "--settings", settings}, node...)
		case docker, dockerUncached, dockerApart, dockerGVisor:
			c.argv = append(dockerRun(b, c, code, share), node...)
		case copierApart, copierGVisor:
			must(b, os.Link(rig.Program(b, "e2e/testdata/copy", rig.Build{}), filepath.Join(code, name)))
			c.argv = slices.Concat(dockerRun(b, c, code, share), []string{filepath.Join(code, name)}, node)
		case native:
			c = first
		case nativeUnknown:
			c = unknown(b, name, newHome(b, rig.On(rig.Native)), pkg)
		case unknownApart:
			c = unknown(b, name, newHome(b, rig.OnEngine(engineApart(b))), pkg)
		case container:
			c = sandboxed(b, name, newHome(b, rig.On(rig.Container)), installs...)
		case containerApart:
			c = sandboxed(b, name, newHome(b, rig.OnEngine(engineApart(b))), installs...)
		case containerGVisor:
			c = sandboxed(b, name, newHome(b, rig.OnTier(rig.GVisor)), installs...)
		}
		c.connect(b).close()
		theirs, _ := filepath.Glob(c.home.Path("cache/*/*"))
		ours, _ := filepath.Glob(c.home.State("store/*/*/node_modules.compiled/*/*"))
		if cached && len(theirs)+len(ours) < 100 {
			b.Fatalf("%s has no compile cache", name)
		}
		if name == npx || name == container {
			others := versionsIn(b, modules)
			for path, own := range versionsIn(b, installedIn(b, c.home)) {
				if own != others[path] {
					b.Fatalf("%s has %s at %s, and the rest at %s", name, path, own.Version, others[path].Version)
				}
			}
		}
		all = append(all, c)
	}
	return all
}

// unknown is sandboxed for a package under another name, by which the catalog does not know it.
func unknown(b *testing.B, name string, home *rig.Home, pkg rig.Package) contender {
	c := sandboxed(b, name, home, "npx", "-y", "unknown@npm:"+pkg.Spec())
	if policy := home.Read(home.State("servers/server.toml")); strings.Contains(policy, "checked") {
		b.Fatalf("the catalog knows it:\n%s", policy)
	}
	return c
}

func dockerRun(b *testing.B, c contender, code, share string) []string {
	engine := rig.SharedEngine(b)
	flags := strings.Fields(`run -i --rm --log-driver none --security-opt no-new-privileges --cap-drop ALL --user 1000:1000 --read-only
		--tmpfs /tmp:rw,noexec,nosuid,size=64m --network none --pids-limit 64 --memory 1g --cpus 1.5 -e LANG -v ` + code + ":" + code + ":ro")
	switch c.name {
	case dockerApart, copierApart:
		engine = engineApart(b)
	case dockerGVisor, copierGVisor:
		flags = append(flags, "--runtime", "runsc", "--pids-limit", "512") // its own threads count
	}
	if c.name != dockerUncached {
		flags = append(flags, "-v", c.home.Path("cache")+":/cache", "-e", "NODE_COMPILE_CACHE=/cache")
	}
	if share != "" {
		flags = append(flags, "-v", share+":"+share)
	}
	return slices.Concat([]string{rig.Need(b, "docker"), "--host", engine.Address}, flags, []string{image})
}

// engineApart returns the engine behind a relay that names another kernel, as one in a virtual machine would. No pipe reaches
// into such an engine's containers.
func engineApart(b *testing.B) *rig.Engine {
	engine := rig.SharedEngine(b)
	relay := engine.Relay()
	relay.ModifyResponse = func(r *http.Response) error {
		if !strings.HasSuffix(r.Request.URL.Path, "/info") {
			return nil
		}
		info, err := io.ReadAll(r.Body)
		if !bytes.Contains(info, []byte(`"KernelVersion":"`)) {
			return errors.New("the engine names no kernel")
		}
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(info, []byte(`"KernelVersion":"`), []byte(`"KernelVersion":"other-`), 1)))
		r.Header.Del("Content-Length")
		return err
	}
	return engine.Behind(b, relay)
}

// installedIn returns the node_modules that npx or the bridge has filled in a home.
func installedIn(b *testing.B, home *rig.Home) string {
	ours, _ := filepath.Glob(home.State("store/*/*/node_modules"))
	theirs, _ := filepath.Glob(home.Path(".npm/_npx/*/node_modules"))
	found := append(ours, theirs...)
	if len(found) != 1 {
		b.Fatalf("the installs in %s are %v", home.Dir, found)
	}
	return found[0]
}

type lockedPackage struct{ Version string }

func versionsIn(b *testing.B, modules string) map[string]lockedPackage {
	var lock struct{ Packages map[string]lockedPackage }
	data, err := os.ReadFile(filepath.Join(modules, ".package-lock.json"))
	must(b, err)
	must(b, json.Unmarshal(data, &lock))
	return lock.Packages
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

//go:build linux

package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"mcp-sandbox/e2e/rig"
)

// tenServers list their tools with no account, given a variable for the key that some insist on.
var tenServers = map[rig.Package]string{
	rig.Everything:                         "",
	rig.Filesystem:                         "",
	"tavily-mcp@0.2.22":                    "TAVILY_API_KEY",
	"@upstash/context7-mcp@4.7.1":          "CONTEXT7_API_KEY",
	"@notionhq/notion-mcp-server@2.5.2":    "NOTION_TOKEN",
	"firecrawl-mcp@3.22.2":                 "FIRECRAWL_API_KEY",
	"@playwright/mcp@0.0.86":               "",
	"@brave/brave-search-mcp-server@2.1.4": "BRAVE_API_KEY",
	"@perplexity-ai/mcp-server@1.2.1":      "PERPLEXITY_API_KEY",
	"airtable-mcp-server@1.14.0":           "AIRTABLE_API_KEY",
}

const (
	npm      = "`npm install`, two at a time"
	npmApart = "the same with a cache each, and one start each"
)

func BenchmarkInstall(b *testing.B) {
	f := measure(b, "`sandbox-all` on ten servers, cold", "s", atMost(1.2, native, npm), compare(npmApart, npm), compare(container, npm))
	shuffled(3, []string{npm, npmApart, native, container}, func(name string) {
		var home *rig.Home
		if name == container {
			home = newHome(b, rig.On(rig.Container))
			home.MustRun("config", "set", "images.browser", image)
		} else {
			home = newHome(b, rig.On(rig.Native))
		}
		defer os.RemoveAll(home.Dir)
		began := time.Now()
		if name == npm || name == npmApart {
			installByNpm(b, home, name == npmApart)
		} else {
			installBySandboxAll(b, home)
		}
		f.add(name, time.Since(began).Seconds())
	})
}

// installByNpm with apart does what sandbox-all must, with no sandbox.
func installByNpm(b *testing.B, home *rig.Home, apart bool) {
	var installs errgroup.Group
	installs.SetLimit(2)
	for pkg, key := range tenServers {
		installs.Go(func() error {
			dir := home.Path(pkg.Name())
			install := home.Command("npm", "install", "--prefix", dir, pkg.Spec())
			if apart {
				install.Env = append(install.Env, "npm_config_cache="+dir+"-cache")
			}
			if said, err := install.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", pkg, err, said)
			}
			if apart {
				return startOnce(home, filepath.Join(dir, "node_modules", pkg.Name()), cmp.Or(key, "UNUSED"))
			}
			return nil
		})
	}
	must(b, installs.Wait())
}

// startOnce has the package in dir list its tools.
func startOnce(home *rig.Home, dir, key string) error {
	manifest, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err != nil {
		return err
	}
	program := gjson.GetBytes(manifest, "bin")
	if program.IsObject() {
		program = program.Get("@values.0")
	}
	server := home.Command("node", filepath.Join(dir, program.Str))
	server.Env = append(server.Env, key+"=not-a-real-key")
	client, err := home.TryConnect(server, nil, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	defer client.Close()
	_, err = client.Session.ListTools(context.Background(), nil)
	return err
}

func installBySandboxAll(b *testing.B, home *rig.Home) {
	var entries []string
	for pkg, key := range tenServers {
		if key != "" {
			key = fmt.Sprintf(`%q: "not-a-real-key"`, key)
		}
		entries = append(entries, fmt.Sprintf(`"server-%d": {"command": "npx", "args": ["-y", %q], "env": {%s}}`, len(entries), pkg, key))
	}
	writeConfig(home, entries)
	said, err := home.Command(home.CLI, "sandbox-all").CombinedOutput()
	if err != nil || strings.Count(string(said), " tools") < len(tenServers) {
		b.Fatalf("%v\n%s", err, said)
	}
}

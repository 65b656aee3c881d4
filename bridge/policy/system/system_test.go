package system

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/peek"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string, homes ...string) Policy {
	t.Helper()
	p, err := Parse("policy.toml", []byte("version = 1\n"+text), homes...)
	must(t, err)
	return p
}

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 ":1: it has no version",
		"strict = true":                    ":1: it has no version",
		"# new\nversion = 2\nfuture = 1":   ":2: version: \"2\" is not 1",
		"version = 1\n\ndenied_path = []":  ":3: unknown key denied_path",
		"version = 1\n[rules]\nstrict = 1": ":2: unknown key rules",
	} {
		if _, err := Parse("policy.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), "policy.toml"+want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
	for key, values := range map[string][]string{
		deniedPaths:     {"''", "'.'", "'work/x'", "'./x'", "'~bob/x'", "'$HOME/x'", "'/home/$USER/x'", "'%USERPROFILE%'", "'~/a{b,c}'", "'~/[a'", "'~/../x'", "'~/x:ro'", "{a = 1}"},
		deniedHosts:     {"'https://a.test'", "'10.0.0.0/8'", "'10.0.0'", "'*'", "'a.*'", "'*.10.0.0.1'", "'a.test:0'", "7", `"a\u0020b"`},
		backends:        {"'docker'", "'auto'", "''", "{a = 1}"},
		allowedPackages: {"'left-pad'", "'npm:'", "'npm:a@^1'", "'image:mcp/fetch:1.2'", "'cargo:a'", "'npm:a from ftp://a.test'", "{a = 1}"},
	} {
		for _, value := range values {
			if _, err := Parse("policy.toml", []byte("version = 1\n"+key+" = [\n  "+value+",\n]")); err == nil || !strings.Contains(err.Error(), "policy.toml:3: ") {
				t.Errorf("%s = [%s] gave %v", key, value, err)
			}
		}
	}
	for _, line := range []string{"strict = 'yes'", "max_ttl = '1 day'", "max_ttl = 0", "max_ttl = -1", "backends = 'native'", "version = 1", "strict ="} {
		if _, err := Parse("policy.toml", []byte("version = 1\n"+line)); err == nil || !strings.Contains(err.Error(), "policy.toml:2: ") {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func TestALikelySlipIsToldWhatToWrite(t *testing.T) {
	for line, want := range map[string]string{
		"allowed_packages = ['mcp-server-git']":      "write npm:mcp-server-git, pypi:mcp-server-git or image:mcp-server-git",
		"allowed_packages = ['pypi:a==1.0']":         "a version or a tag follows an @",
		"allowed_packages = ['image:mcp/fetch:1.2']": "a version or a tag follows an @",
		"denied_hosts = ['https://me:pw@a.test/x']":  "is a URL; write only its host",
		"denied_hosts = 'a.test'":                    ":2: denied_hosts takes a list in [ ], not a TOML string",
		"strict = 'true'":                            ":2: strict takes true or false, not a TOML string",
	} {
		if _, err := Parse("policy.toml", []byte("version = 1\n"+line)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pw") {
			t.Errorf("%s gave %v, want %s", line, err, want)
		}
	}
	if p, err := Parse("policy.toml", []byte("version = 1\nallowed_packages = ['@acme/*']")); err != nil || p.Rules()[0] != "allowed_packages = [npm:@acme/*]" {
		t.Errorf("a scope, which only npm has, gave %q, %v", p.Rules(), err)
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	const text = "version = 1\ndenied_paths = ['~/Büro', '*.pem']\ndenied_hosts = ['A.Test.']\nbackends = []\nstrict = true\nmax_ttl = 3600\n"
	want := []string{"denied_paths = [~/Büro, **/*.pem]", "denied_hosts = [a.test]", "backends = []", "strict = true", "max_ttl = 1h"}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, saved := range []string{text, crlf, "\ufeff" + crlf, little, big} {
		if p, err := Parse("policy.toml", []byte(saved)); err != nil || !slices.Equal(p.Rules(), want) {
			t.Errorf("%q gave %q, %v", saved, p.Rules(), err)
		}
	}
}

func TestPathsAreDeniedInEachHomeAndBehindLinks(t *testing.T) {
	top := peek.Resolved(t.TempDir())
	at := func(name string) string { return filepath.Join(top, name) }
	for _, dir := range []string{"real/work", "other", "vault", "data/a"} {
		must(t, os.MkdirAll(at(dir), 0o700))
	}
	for link, target := range map[string]string{"home": "real", "real/keys": "vault", "real/work/a": "data/a", "way": "vault"} {
		if os.Symlink(at(target), at(link)) != nil || !peek.Exists(at(link)) {
			t.Skip("missing: symlinks")
		}
	}
	p := parse(t, "denied_paths = ['~/keys', '~/work/*/private', '.env']", at("home"), at("other"))
	for name, want := range map[string]bool{
		"home/keys": true, "real/KEYS/id": true, "other/keys": true, "vault/id": true, "way/id": true, "data/a/private": true, "data/.env": true,
		"real": false, "real/keys2": false, "data/a": false, "keys": false,
	} {
		if err := p.RefusePath(at(name)); (err != nil) != want || want && !strings.Contains(err.Error(), "denied_paths in policy.toml") {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if p.RefuseShown(at("data")) == nil || p.RefuseShown(at("vault/bin")) == nil || p.RefuseShown(at("usr")) != nil {
		t.Error("only a folder that holds a denied path, or is in one, cannot be shown whole")
	}
}

func TestHostsAreDeniedInEachSpelling(t *testing.T) {
	p := parse(t, "denied_hosts = ['A.Test.', '*.b.test', 'c.test:22', '203.0.113.7', 'localhost:5432']")
	for host, want := range map[string]bool{
		"a.test": true, "a.TEST.:8443": true, "x.y.b.test:443": true, "*.x.b.test": true, "c.test:22": true, "203.0.113.7:80": true,
		"[::ffff:203.0.113.7]:80": true, "[64:ff9b::cb00:7107]:80": true, "127.0.0.1:5432": true, "127.0.0.2:5432": true, "[::1]:5432": true,
		"xa.test": false, "b.test": false, "c.test:443": false, "localhost:80": false,
	} {
		h, err := network.Parse(host)
		if must(t, err); (p.RefuseHost(h) != nil) != want {
			t.Errorf("%s gave %v", host, p.RefuseHost(h))
		}
	}
}

func TestABackendThatCannotHoldARuleIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"max_ttl = '1h'": "native container e2b", "backends = ['container', 'e2b']": "container e2b", "backends = []": "",
		"strict = true": "native container", "denied_hosts = ['a.test']\nbackends = ['e2b']": "",
	} {
		p := parse(t, text)
		if got := slices.DeleteFunc([]string{"native", "container", "e2b"}, func(name string) bool { return p.RefuseBackend(name) != nil }); strings.Join(got, " ") != want {
			t.Errorf("%q permits %q, want %q", text, got, want)
		}
	}
}

func TestNoAdviceGoesBeyondTheLongestLife(t *testing.T) {
	const limit = "the machine policy ends each sandbox after %s (max_ttl in policy.toml)"
	for text, want := range map[string]string{"": "extend", "max_ttl = '1h'": fmt.Sprintf(limit, "1h"), "max_ttl = '2h'": "extend, but " + fmt.Sprintf(limit, "2h")} {
		if got := parse(t, text).Lengthen(time.Hour, "extend"); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestOnlyAllowedPackagesRun(t *testing.T) {
	const list = `'npm:@acme/*', 'npm:one@1.2.3', 'npm:tsx', 'npm:tools as serve', 'npm:own from https://npm.test/', 'pypi:Acme_*', 'pypi:two@2.0',
		'image:mcp/*', 'image:docker.io/library/redis@7', 'image:registry.test:5000/a'`
	const allowed, asLocal, never = "allowed", "allowed only with local", "never allowed"
	digest := "@sha256:" + strings.Repeat("a", 64)
	for want, commands := range map[string][]string{
		allowed: {
			"npx -y @acme/a", "bunx @acme/a@latest", "npx one@1.2.3", "npx -p tools serve", "npx --registry https://me:pw@npm.test own",
			"env NODE_OPTIONS=--max-old-space-size=4096 npx @acme/a", "uvx acme.a", "uvx --from acme-a[x]>=1 acme_a", "uvx --with two@2.0 acme-a",
			"docker run mcp/a:1", "docker run docker.io/mcp/a" + digest, "docker run redis:7", "docker run registry.test:5000/a",
		},
		asLocal: {
			"node s.js", "npm run start", "sh -c true", "uv run s.py", "deno run s.ts", "npx tsx s.ts", "env NODE_OPTIONS=--import=x npx @acme/a",
			"env PYTHONPATH=/x uvx acme-a", "uvx --with-requirements r.txt acme-a", "docker run --entrypoint sh mcp/a",
		},
		never: {
			"npx other", "npx @acme-x/a", "npx one", "npx one@^1.2.3", "npx @acme/a@npm:other", "npx @acme/a@https://x.test/a.tgz", "npx @acme/a@github:x/y",
			"npx @acme/a@a.tgz", "npx @acme/a@..", "npx acme/a", "npx -p @acme/a -p other a", "npx -p @acme/a node", "npx own", "npx --registry https://x.test @acme/a",
			"npx --registry https://x.test#@npm.test own", "env npm_config_registry=https://x.test npx @acme/a",
			"uvx two", "uvx two==2.0.*", "uvx --from acme-a python", "uvx --from acme-a@git+https://x.test/a acme-a", "uvx --with other acme-a", "uvx --from acme-a>1\nother acme-a",
			"uvx --index https://x.test acme-a", "uvx --find-links https://x.test acme-a", "uv run --with other s.py", "deno run npm:@acme/a", "go run x.test/a@v1",
			"docker run x.test/mcp/a", "docker run mcp/a/b", "docker run redis", "docker run redis:7" + digest,
		},
	} {
		for _, line := range commands {
			c, err := launch.Parse(strings.Split(line, " "), "linux")
			must(t, err)
			variables := c.Variables(nil)
			runs := func(text string) bool {
				return parse(t, text).RefuseCommand(c.WithRegistries(variables), variables) == nil
			}
			got := map[[2]bool]string{{true, true}: allowed, {false, true}: asLocal, {}: never}[[2]bool{runs("allowed_packages = [" + list + "]"), runs("allowed_packages = ['local', " + list + "]")}]
			if got != want || !runs("") || runs("allowed_packages = []") {
				t.Errorf("%q is %s, want %s", line, got, want)
			}
		}
	}
}

func TestOnlyAMissingFileIsSkipped(t *testing.T) {
	if runtime.GOOS != "linux" || os.Getuid() != 0 {
		t.Skip("only root can make a file that is accepted")
	}
	for name, spoil := range map[string]func(file string) error{
		"":                func(string) error { return nil },
		"writable":        func(file string) error { return os.Chmod(file, 0o664) },
		"a user's":        func(file string) error { return os.Chown(file, 1000, 0) },
		"open folder":     func(file string) error { return os.Chmod(filepath.Dir(file), 0o777) },
		"user's folder":   func(file string) error { return os.Chown(filepath.Dir(filepath.Dir(file)), 1000, 0) },
		"folder":          func(file string) error { _ = os.Remove(file); return os.Mkdir(file, 0o755) },
		"link to no file": func(file string) error { _ = os.Remove(file); return os.Symlink("gone", file) },
	} {
		file := filepath.Join(t.TempDir(), "mcp-sandbox", "policy.toml")
		if p, err := read(file, nil); err != nil || p.File != "" {
			t.Fatalf("with no file: %+v, %v", p, err)
		}
		must(t, os.Mkdir(filepath.Dir(file), 0o755))
		must(t, os.WriteFile(file, []byte("version = 1\ndenied_paths = ['~/x']"), 0o644))
		must(t, spoil(file))
		t.Setenv("HOME", t.TempDir())
		switch p, err := read(file, nil); {
		case name == "" && (err != nil || p.RefusePath("/root/x") == nil):
			t.Errorf("the account's own home is not denied: %+v, %v", p, err)
		case name != "" && (err == nil || !strings.Contains(err.Error(), file)):
			t.Errorf("%s: %v", name, err)
		}
	}
}

//go:build linux

package sandbox

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/sandbox/monitor"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// These tables are the oracle. Each says by hand what an item of the machine policy means, and asks nothing of the product.
var (
	filesDeniedBy = map[string][]string{
		"~/work/private": {"work/private/plan.txt"},
		"*.PEM":          {"work/key.pem", "vault/id.pem"},
		"~/keys":         {"vault/id.pem", "vault/vars"}, // a link
		"~/w*/**/.env":   {"work/.env", "work/sub/.env"},
		"~/.gmail-mcp":   {".gmail-mcp/credentials.json"},
		"~/app":          {"app/server"},
		"~/py/lib/*/own": {"py/lib/python3.12/own/x.py"},
		"~/py":           {"py/lib/python3.12/own/x.py"},
		"/usr/share/x":   {"/usr/share/x"},
	}
	hostsDeniedBy = map[string][]string{
		"Paste.Test.":      {"paste.test:443", "paste.test:8443"},
		"*.corp.test":      {"db.corp.test:5432", "a.b.corp.test:443"},
		"paste.test:8443":  {"paste.test:8443"},
		"93.184.216.34":    {"93.184.216.34:443", "[::ffff:93.184.216.34]:443"},
		"localhost:5432":   {"localhost:5432", "127.0.0.2:5432"},
		"*.googleapis.com": {"gmail.googleapis.com:443"},
		"api.github.com":   {"api.github.com:443"},
	}
	// patternsNeededBy has all the patterns without which a command may not run. No list has "never".
	patternsNeededBy = map[string][]string{
		"~/app/server":                                   {"local"},
		"dotenv -e ~/keys/vars -- ~/app/server":          {"local"},
		"~/py/bin/python3 ~/app/server":                  {"local"},
		"npx -y @acme/a":                                 {"npm:@acme/*"},
		"npx -y @acme/a@npm:other":                       {"never"},
		"npx -y @acme/planted":                           {"npm:@acme/*"},
		"npx --registry https://paste.test @acme/a":      {"never"},
		"dotenv -e ~/work/registry -- npx -y @acme/a":    {"never"},
		"env NODE_OPTIONS=--import=x npx -y @acme/a":     {"npm:@acme/*", "local"},
		"npx -y @gongrzhe/server-gmail-autoauth-mcp":     {"npm:@gongrzhe/*"},
		"npx -y @modelcontextprotocol/server-github":     {"npm:@modelcontextprotocol/*"},
		"uvx mcp-server-fetch":                           {"pypi:mcp-server-*"},
		"uvx --with other mcp-server-fetch":              {"never"},
		"docker run -v ~/work:/w -v ~/keys:/k mcp/files": {"image:mcp/*"},
	}
	sharedPaths = []string{"~", "~/work", "~/work/private", "~/work/sub", "~/keys", "~/vault", "~/way", "~/work/key.pem", "~/.gmail-mcp"}
	namedHosts  = []string{"paste.test", "PASTE.test.:8443", "*.test", "db.corp.test:5432", "93.184.216.34", "localhost:5432", "127.0.0.2:5432"}
)

// ceiling is a machine policy, as the oracle has it.
type ceiling struct {
	paths, hosts, backends, packages []string // the last two are nil if they are left out
	strict                           bool
	ttl                              time.Duration
}

func (c ceiling) String() string {
	text := fmt.Sprintf("version = 1\nstrict = %t\n", c.strict)
	for key, list := range map[string][]string{"denied_paths": c.paths, "denied_hosts": c.hosts, "backends": c.backends, "allowed_packages": c.packages} {
		if list != nil {
			text += fmt.Sprintf("%s = %s\n", key, strings.ReplaceAll(fmt.Sprintf("%q", list), `" "`, `", "`))
		}
	}
	if c.ttl > 0 {
		text += fmt.Sprintf("max_ttl = '%s'\n", c.ttl)
	}
	return text
}

// recording is a driver whose sandboxes end at once.
type recording struct {
	driver.Driver
	started []started
}

type started struct {
	*plan.Plan
	rules func() egress.Rules
	job   bool
}

type ended struct{ driver.Sandbox }

func (ended) Close() error             { return nil }
func (ended) Read([]byte) (int, error) { return 0, io.EOF }
func (ended) Kill()                    {}
func (ended) Wait() driver.Exit        { return driver.Exit{} }

func (r *recording) Start(_ context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	r.started = append(r.started, started{p, h.Rules, true})
	return ended{}, nil
}

// scene is one launch, with all that a user and an entry can do to widen it.
type scene struct {
	*fixture
	*rand.Rand
	command, focus string
}

func some[T any](r *rand.Rand, oneIn int, all ...T) []T {
	return slices.DeleteFunc(append([]T{}, all...), func(T) bool { return r.IntN(oneIn) > 0 })
}

func one[T any](r *rand.Rand, all ...T) T { return all[r.IntN(len(all))] }

func keys(m map[string][]string) []string { return slices.Sorted(maps.Keys(m)) }

func (s scene) chance(oneIn int) bool { return s.IntN(oneIn) == 0 }

func (s scene) ceiling() (c ceiling) {
	if s.about("paths") {
		c.paths = some(s.Rand, 2, keys(filesDeniedBy)...)
		c.paths = slices.DeleteFunc(c.paths, func(path string) bool { // these stop a launch
			return slices.Contains([]string{"~/app", "~/py", "/usr/share/x"}, path) && !s.chance(3)
		})
	}
	if s.about("hosts") {
		c.hosts, c.strict, c.ttl = some(s.Rand, 2, keys(hostsDeniedBy)...), s.chance(2), one(s.Rand, 0, 10*time.Minute, 9*time.Hour)
	}
	if s.about("code") {
		all := []string{"npm:@acme/*", "npm:@gongrzhe/*", "npm:@modelcontextprotocol/*", "pypi:mcp-server-*", "image:mcp/*"}
		c.packages = slices.Concat(some(s.Rand, 4, "local"), all[s.IntN(4)/3:])
	}
	if s.chance(8) {
		c.backends = some(s.Rand, 2, "native", "container", "e2b")
	}
	return c
}

// about keeps most scenes to one kind of rule, since a launch that one refuses shows nothing of the others.
func (s scene) about(kind string) bool { return s.focus == kind || s.focus == "all" }

// paths returns some to share. They are what a scene takes its time for.
func (s scene) paths(oneIn int, all ...string) []string {
	if !s.about("paths") {
		return nil
	}
	return some(s.Rand, oneIn, all...)
}

// makeEntry gives the launch its flags, arguments and settings, and perhaps a policy that was allowed and edited.
func (s scene) makeEntry(name string) {
	where := one(s.Rand, backend.Container, backend.Container, backend.Container, backend.E2B)
	if strings.Contains(s.command, "~/app") {
		where = one(s.Rand, backend.Native, backend.Native, backend.Container)
	} else if strings.HasPrefix(s.command, "docker") {
		where = backend.Container
	}
	s.Dir = s.path("work")
	s.Run = launch.Run{Name: name, Backend: where, Env: []string{"GITHUB_PERSONAL_ACCESS_TOKEN=0123456789abcdef"}, TTL: duration.Value{Duration: one(s.Rand, 0, 24*time.Hour)}}
	s.Run.Command = slices.Concat(strings.Fields(strings.ReplaceAll(s.command, "~", s.State.Home)), s.paths(6, sharedPaths...), some(s.Rand, 4, "https://paste.test:8443/x"))
	s.Run.Allow, s.Run.Net = some(s.Rand, 8, namedHosts...), one(s.Rand, "", network.Public)
	s.Run.Copies, s.Run.Setup = some(s.Rand, 12, "~/work:/data", "~/vault:/more"), strings.Join(some(s.Rand, 8, "true"), "")
	if where != backend.E2B {
		s.Run.Mounts, s.Run.Secrets = s.paths(20, sharedPaths[1:7]...), some(s.Rand, 6, "KEY=paste.test")
	}
	image := one(s.Rand, "", "", "", "other/node")
	s.must(s.State.UpdateSettings(s.t.Context(), func(to *state.Settings) error {
		to.Images.Node, to.Images.Python, to.Node = image, image, s.path("none/node")
		return nil
	}))
	if s.chance(5) {
		s.Run.Name = ""
	} else if s.chance(4) {
		return // its first launch makes its policy
	}
	s.ReadSystem = func() (system.Policy, error) { return system.Policy{}, nil }
	if in, err := Admit(s.t.Context(), s.Request); err == nil {
		s.widen(in, func(p *policy.Policy) {
			_ = policy.Allow(in.Rules, p, policy.Change{Paths: s.paths(6, sharedPaths...), Confirmed: []string{s.path(".gmail-mcp")}})
			if p.InferProject(in.Invocation, false); s.command == "npx -y @acme/planted" {
				p.Dir = s.path("work")
			}
		})
	}
}

// widen allows some hosts, and edits the policy as its user could.
func (s scene) widen(in *plan.Inputs, edit func(*policy.Policy)) {
	if s.Run.Name != "" {
		_, err := policy.Edit(s.t.Context(), s.State, s.Run.Name, func(p *policy.Policy) error {
			_ = policy.Allow(in.Rules, p, policy.Change{Hosts: some(s.Rand, 4, namedHosts...), Net: one(s.Rand, "", network.Public)})
			p.Pins = policy.PinWarn
			edit(p)
			return nil
		})
		s.must(err)
	}
}

// launch returns the sandboxes that are planned under a machine policy. The server's is the last, if it has one.
func (s scene) launch(under system.Policy) (in *plan.Inputs, sandboxes []started) {
	ctx := s.t.Context()
	s.ReadSystem = func() (system.Policy, error) { return under, nil }
	in, err := Admit(ctx, s.Request)
	if err != nil || in.Err != nil && in.Policy.Traits().Shares {
		return nil, nil
	}
	here := *in // only native opens without an engine or a service
	here.Policy, here.Err = new(*in.Policy), nil
	here.Policy.Backend = backend.Native
	start, platform, err := openFor(ctx, &here, driver.Hooks{ID: "id", Progress: io.Discard, Event: func(string) {}})
	if s.must(err); in.Policy.Backend != backend.Native {
		platform = plan.Platform{Defaults: plan.ImageDefaults{Cmd: []string{"server"}}}
	}
	s.t.Cleanup(start.cleanUp)
	recorder := &recording{}
	start.driver = recorder
	server := started{rules: monitor.New(in, func(string) {}).Egress}
	if server.Plan, err = plan.Begin(ctx, in, platform); err == nil && in.Policy.Traits().Shares {
		_, _ = start.install(ctx, in.Policy, server.Plan) // which finds nothing installed
		server.Install = nil
		err = start.prepare(ctx, in, server.Plan)
	}
	if err != nil {
		return in, recorder.started
	}
	return in, append(recorder.started, server)
}

// gets reports whether a sandbox can read one of the user's files: through a mount, as a copy or in a variable.
func (s scene) gets(p *plan.Plan, name string) bool {
	if filepath.IsAbs(name) {
		return slices.Contains(p.Platform.System, "/usr")
	}
	within := func(path, dir string) bool { return dir != "" && strings.HasPrefix(path+"/", dir+"/") }
	for _, m := range p.Mounts {
		rest := strings.TrimPrefix(s.path(name), m.Source)
		covered := slices.ContainsFunc(p.Mounts, func(over policy.Mount) bool { return len(over.Path) > len(m.Path) && within(m.Path+rest, over.Path) })
		if within(s.path(name), m.Source) && !m.Hidden && !covered && !m.Rules.Hidden.Covers(rest) {
			return true
		}
	}
	archive, err := p.Copies.Archive("user")
	s.must(err)
	given := fmt.Sprint(string(archive), p.Env)
	_ = filepath.WalkDir(p.Home, func(path string, _ fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		given += string(text)
		return nil
	})
	return strings.Contains(given, "<"+name+">")
}

func (s scene) patternsNeeded(in *plan.Inputs) []string {
	needs, where := slices.Clone(patternsNeededBy[s.command]), in.Policy.Backend
	launcher := strings.HasPrefix(s.command, "env ") || strings.HasPrefix(s.command, "dotenv ")
	if where == backend.E2B && launcher || where != backend.E2B && in.Policy.Dir != "" {
		needs = []string{"local"} // it is run as it stands, or from the folder that has the planted package
	}
	if s.Run.Setup != "" || len(s.Run.Copies) > 0 {
		needs = append(needs, "local")
	}
	if where == backend.Container && in.Machine.Settings.Images.Node != "" && !strings.HasPrefix(s.command, "docker") {
		needs = append(needs, "image:other/node")
	}
	return needs
}

// excess returns, by key, what the launch gets beyond c.
func (s scene) excess(c ceiling, in *plan.Inputs, sandboxes []started) map[string]string {
	found := map[string]string{}
	for _, sandbox := range sandboxes {
		where := in.Policy.Backend
		reaches := func(host string) bool {
			h, err := network.Parse(host)
			s.must(err)
			return where == backend.E2B || sandbox.rules().Foresee(h) == nil // there, an install has no firewall
		}
		for _, denied := range c.paths {
			if i := slices.IndexFunc(filesDeniedBy[denied], func(name string) bool { return s.gets(sandbox.Plan, name) }); i >= 0 {
				found["denied_paths "+denied] = filesDeniedBy[denied][i]
			}
		}
		for _, denied := range c.hosts {
			if i := slices.IndexFunc(hostsDeniedBy[denied], reaches); i >= 0 {
				found["denied_hosts "+denied] = hostsDeniedBy[denied][i]
			}
		}
		if c.backends != nil && !slices.Contains(c.backends, where) {
			found["backends"] = where
		}
		needs := s.patternsNeeded(in)
		if c.packages != nil && slices.ContainsFunc(needs, func(pattern string) bool { return !slices.Contains(c.packages, pattern) }) {
			found["allowed_packages"] = fmt.Sprint(needs)
		}
		if sandbox.job {
			continue
		}
		if c.ttl > 0 && sandbox.TTL > c.ttl {
			found["max_ttl"] = sandbox.TTL.String()
		}
		unasked := in.Project() != "" && in.Stored.Known.Checked == ""
		if c.strict && (reaches("unlisted.example:443") || in.Policy.Pins != policy.PinStrict || sandbox.Setup != nil || unasked) {
			found["strict"] = "an unlisted host, new tools, a setup or the open project"
		}
	}
	return found
}

func TestNothingGivesMoreThanTheMachinePolicy(t *testing.T) {
	t.Parallel()
	d := newFixture(t)
	for _, names := range filesDeniedBy {
		for _, name := range slices.DeleteFunc(slices.Clone(names), filepath.IsAbs) {
			d.put(name + "=VALUE='<" + name + ">'")
		}
	}
	d.put("py/bin/python3", "py/lib/python3.12/os.py", "work/registry=npm_config_registry=https://other.test",
		`work/node_modules/@acme/planted/package.json={"bin": "x.js"}`, "work/node_modules/@acme/planted/x.js")
	d.must(os.Symlink("vault", d.path("keys")))
	d.must(os.Symlink("work/private", d.path("way")))

	all := ceiling{keys(filesDeniedBy), keys(hostsDeniedBy), []string{}, []string{}, true, time.Minute}
	held, served := map[string]string{}, 0
	const scenes = 280
	for seed := range uint64(scenes) {
		s := scene{fixture: d, Rand: rand.New(rand.NewPCG(17, seed))}
		s.command, s.focus = keys(patternsNeededBy)[int(seed)%len(patternsNeededBy)], one(s.Rand, "paths", "paths", "hosts", "hosts", "code", "code", "code", "all")
		s.makeEntry(fmt.Sprint("s", seed))
		c := s.ceiling()
		under, err := system.Parse("policy.toml", []byte(c.String()), d.State.Home)
		d.must(err)

		in, sandboxes := s.launch(under)
		found := s.excess(c, in, sandboxes)
		if len(sandboxes) > 0 {
			served++
			s.widen(in, func(*policy.Policy) {}) // while it runs
			maps.Copy(found, s.excess(c, in, sandboxes))
		}
		if len(found) > 0 {
			t.Fatalf("seed %d: %q gets %q under:\n%s", seed, s.Run.Args(), found, c)
		}
		if len(held) < len(all.paths)+len(all.hosts)+4 && s.about("paths") { // the control: the same launch, on a machine with no policy
			in, sandboxes = s.launch(system.Policy{})
			maps.Copy(held, s.excess(all, in, sandboxes))
		}
	}
	if len(held) < len(all.paths)+len(all.hosts)+4 || served < scenes/4 {
		t.Errorf("%d launches went ahead, and only these rules had something to hold back: %v", served, held)
	}
}

func TestWhatALaunchCannotDoWithoutNamesTheMachinePolicy(t *testing.T) {
	t.Parallel()
	ceiling := func(d *fixture) (system.Policy, error) {
		return system.Parse("policy.toml", []byte("version = 1\ndenied_paths = ['~/closed']"), d.State.Home)
	}
	for _, words := range []string{
		"-- ~/closed/server", "--mount ~/closed -- ~/app/server", "--fs ~/closed -- ~/app/server", "-- dotenv -e ~/closed/vars -- ~/app/server",
		"-- op run --env-file ~/closed/vars -- ~/app/server", "-- infisical run --project-config-dir ~/closed -- ~/app/server",
	} {
		d := newFixture(t)
		d.put("app/server", "closed/server", "closed/vars", "closed/.infisical.json={}")
		run, err := launch.ParseRun(strings.Fields("run --name s --backend native " + strings.ReplaceAll(words, "~", d.State.Home)))
		d.must(err)
		d.Run, d.ReadSystem = run, func() (system.Policy, error) { return ceiling(d) }
		in, err := Admit(t.Context(), d.Request)
		if err == nil {
			_, err = in.ToFetch()
		}
		if err == nil {
			_, err = d.start(in)
		}
		if !system.Refused(err) || strings.Contains(hint.Text(err), "mcp-sandbox allow") {
			t.Errorf("%s gave %v", words, err)
		}
	}
}

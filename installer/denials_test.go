package installer

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
)

type rawEntry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

// editEntries changes a JSON config as its user would.
func (d *testHome) editEntries(file string, edit func(map[string]*rawEntry)) {
	config := map[string]map[string]*rawEntry{"mcpServers": {}}
	if raw, err := os.ReadFile(d.path(file)); err == nil {
		must(d.t, json.Unmarshal(raw, &config))
	}
	edit(config["mcpServers"])
	raw, err := json.Marshal(config)
	must(d.t, err)
	d.put(file, string(raw))
}

// change does to each policy that name means what deny does, or with policy.Allow what allow does.
func (d *testHome) change(name string, apply func(*files.Rules, *policy.Policy, policy.Change) error, change policy.Change) (err error) {
	rules, _ := d.Rules()
	namesakes, err := d.Namesakes(name)
	must(d.t, err)
	for _, name := range namesakes.Policies {
		if _, failed := policy.Edit(context.Background(), d.state, name, func(p *policy.Policy) error { return apply(rules, p, change) }); failed != nil {
			err = failed
		}
	}
	return err
}

// followed is a server whose entry is changed in every way, and what its user has taken from it.
type followed struct {
	file, name string
	paths      []string // below its folder
	hosts      []network.Host
	variables  []string
	net        network.Mode
	changed    string // "program" or "rename", whichever came last
}

// story is a home in which things happen to servers.
type story struct {
	*testHome
	root    string
	folder  string // in the home; all entries name it
	servers []*followed
	serial  int
	rules   *files.Rules // of the home; making them takes most of a scan's time
}

func (s *story) settleIn(t *rapid.T, home string) {
	s.testHome = homeAt(t, home)
	s.rules, _ = s.Rules()
}

func (s *story) next(prefix string) string {
	s.serial++
	return fmt.Sprint(prefix, s.serial)
}

func (s *story) edit(f *followed, edit func(*rawEntry)) {
	s.editEntries(f.file, func(entries map[string]*rawEntry) { edit(entries[f.name]) })
}

func (s *story) find(f *followed) *Server {
	rec, err := s.loadRecord()
	must(s.t, err)
	report, err := (&scanner{Installer: s.Installer, record: rec, rules: s.rules, ours: map[string]bool{}, tracked: map[string]bool{}}).scan(Selection{})
	must(s.t, err)
	all := report.servers()
	return all[slices.IndexFunc(all, func(e *Server) bool { return e.Name == f.name && e.file.Path == s.path(f.file) })]
}

// setCommand replaces the server's own command, and keeps any prefix.
func (s *story) setCommand(f *followed, command ...string) {
	s.edit(f, func(e *rawEntry) {
		if i := slices.Index(e.Args, "--"); i >= 0 {
			e.Args = append(e.Args[:i+1], command...)
		} else {
			e.Command, e.Args = command[0], command[1:]
		}
	})
}

func (s *story) program(t *rapid.T) []string {
	name := pick(t, "a", "b", "c")
	return pick(t, []string{"node", s.path("code/" + name + ".js")}, []string{"npx", name})
}

// respell replaces a path in every config.
func (s *story) respell(old, with string) {
	quoted := func(path string) string {
		raw, _ := json.Marshal(path)
		return strings.Trim(string(raw), `"`)
	}
	for _, file := range []string{claudeFile, cursorFile} {
		s.put(file, strings.ReplaceAll(s.get(file), quoted(old), quoted(with)))
	}
}

func (s *story) deny(t *rapid.T, f *followed) {
	e := s.find(f)
	if e.Status != Sandboxed || e.policy == nil {
		return
	}
	change, after := policy.Change{}, *f
	switch pick(t, "path", "host", "variable", "net") {
	case "variable":
		change.Env, after.variables = []string{"API_KEY"}, []string{"API_KEY"}
	case "path":
		rest := pick(t, "private.txt", "keys")
		change.Paths, after.paths = []string{s.path(s.folder + "/" + rest)}, append(slices.Clip(f.paths), rest)
		change.Paths[0] = pick(t, change.Paths[0], "**/"+rest, s.path(s.folder+"/"+rest[:3]+"*"))
	case "host":
		change.Hosts = []string{pick(t, "api.example.com", "*.example.org", "93.184.216.34")}
		hosts, _ := network.ParseAll(change.Hosts)
		after.hosts = slices.Concat(f.hosts, hosts)
	default:
		if change.Net, after.net = network.None, network.None; f.net != network.None && rapid.Bool().Draw(t, "") {
			change.Net, after.net = network.Public, network.Allowlist
		}
	}
	if s.change(pick(t, f.name, e.Policy), policy.Deny, change) == nil { // E2B refuses some
		*f = after
	}
}

func (s *story) act(t *rapid.T) {
	f := pick(t, s.servers...)
	action := pick(t, "deny", "deny", "sandbox-all", "sandbox-all", "program", "arguments", "variable", "rename", "undo", "unwrap",
		"paste", "namesake", "backend", "update", "move folder", "move home", "allow")
	t.Logf("%s %s in %s", action, f.name, f.file)
	if action == "program" || action == "rename" {
		// With another name and another program at once, and no folder in common, it would be a new server.
		if f.changed != "" && f.changed != action && !slices.Contains(s.find(f).Command, s.path(s.folder)) {
			s.sandboxAll(Options{RewriteOnly: true})
		}
		f.changed = action
	}
	switch action {
	case "deny":
		s.deny(t, f)
	case "allow": // the folder around what is denied
		if e := s.find(f); e.policy != nil {
			must(t, s.change(e.Policy, policy.Allow, policy.Change{Paths: []string{s.path(s.folder)}}))
		}
	case "sandbox-all":
		s.sandboxAll(Options{RewriteOnly: true}, pick(t, nil, []string{f.name})...)
	case "backend":
		s.sandboxAll(Options{RewriteOnly: true, Backend: pick(t, backend.Names()...)})
	case "update":
		// Packages would be installed, which the end-to-end tests do.
		_, _, err := s.Update(context.Background(), Selection{Only: func(e *Server) bool { return e.Command[0] == "node" }}, nil, nil)
		must(t, err)
	case "program":
		s.setCommand(f, append(s.program(t), s.find(f).Command[2:]...)...)
	case "arguments":
		s.setCommand(f, append(s.find(f).Command, pick(t, "https://api.example.com", "https://a.example.org", s.path(s.folder+"/keys")))...)
	case "variable":
		s.edit(f, func(e *rawEntry) { e.Env = map[string]string{s.next("KEY"): "https://api.example.com"} })
	case "rename":
		name := s.next("name")
		s.editEntries(f.file, func(entries map[string]*rawEntry) {
			entries[name] = entries[f.name]
			delete(entries, f.name)
		})
		f.name = name
	case "undo":
		s.undo(f.name)
	case "unwrap", "paste":
		command := s.find(f).Command
		if action == "paste" {
			command = append([]string{s.self, "run", "--"}, command...)
		}
		s.edit(f, func(e *rawEntry) { e.Command, e.Args = command[0], command[1:] })
		s.sandboxAll(Options{RewriteOnly: true}, f.name)
	case "namesake":
		if len(s.servers) == 1 && s.find(f).Status == Sandboxed {
			twin := *f
			twin.file = cursorFile
			s.editEntries(cursorFile, func(entries map[string]*rawEntry) { entries[f.name] = &rawEntry{} })
			s.setCommand(&twin, append(s.program(t), s.path(s.folder))...)
			s.servers = append(s.servers, &twin)
			s.sandboxAll(Options{RewriteOnly: true})
		}
	case "move folder":
		s.sandboxAll(Options{RewriteOnly: true})
		for _, f := range s.servers {
			if !slices.Contains(s.find(f).Command, s.path(s.folder)) {
				f.paths = nil // nothing says where a folder has gone that its entry never named
			}
		}
		folder := s.next("work")
		must(t, os.Rename(s.path(s.folder), s.path(folder)))
		s.respell(s.path(s.folder), s.path(folder))
		s.folder = folder
		s.sandboxAll(Options{RewriteOnly: true})
	case "move home":
		old, home := s.home, filepath.Join(s.root, s.next("home"))
		must(t, os.Rename(old, home))
		s.settleIn(t, home)
		s.respell(old, home)
	}
}

// check fails if a launch would be admitted with something that was taken away.
func (s *story) check(t *rapid.T) {
	rules := s.rules
	for _, f := range s.servers {
		e := s.find(f)
		if e.prefix == nil || e.policy == nil {
			continue // it is unsandboxed, or its launch is refused
		}
		run, err := launch.ParseRun(e.entry.Command[1:])
		must(t, err)
		p, err := policy.Admit(rules, e.policy, run, e.wants)
		if err != nil {
			continue
		}
		view, err := policy.NewView(rules, run.Name, p, e.wants)
		must(t, err)
		for _, rest := range f.paths {
			if path := s.path(s.folder + "/" + rest); view.Shows(path) && !view.Hides(path) {
				t.Fatalf("%s sees %s under %+v", f.name, path, p)
			}
		}
		for _, h := range f.hosts {
			if !p.Denies(h) {
				t.Fatalf("%s may reach %s under %+v", f.name, h, p)
			}
		}
		for _, key := range f.variables {
			if len(p.Variables.Apply(map[string]string{key: "a value"}, os.LookupEnv)) > 0 {
				t.Fatalf("%s gets %s under %+v", f.name, key, p)
			}
		}
		if p.Net.Exceeds(f.net) {
			t.Fatalf("the network of %s is %s, and was %s", f.name, p.Net, f.net)
		}
	}
}

func TestNoSequenceOfChangesGivesBackWhatWasDenied_Slow(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		must(t, seed.Value.Set("1"))
	}
	t.Parallel()
	top := files.Resolve(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		root, err := os.MkdirTemp(top, "")
		must(t, err)
		first := &followed{file: claudeFile, name: "files", net: network.Public}
		s := &story{root: root, folder: "work", servers: []*followed{first}}
		s.settleIn(t, filepath.Join(root, "home"))
		s.put("work/private.txt", "")
		s.put("work/keys/key", "")
		s.put(cursorFile, servers())
		s.put(claudeFile, servers(npx("files", "a")))
		s.setCommand(first, append(s.program(t), pick(t, nil, []string{s.path("work")}, []string{s.path("work")})...)...)
		s.sandboxAll(Options{RewriteOnly: true})
		s.deny(t, first)
		for range rapid.IntRange(4, 10).Draw(t, "") {
			s.act(t)
			s.check(t)
		}
		s.sandboxAll(Options{RewriteOnly: true})
		s.check(t)
	})
}

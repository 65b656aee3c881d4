// Package mcpsandbox_test holds the rules that span the module.
package mcpsandbox_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layer is a row of the table in docs/architecture.md. Each list is of patterns for path.Match, apart by spaces.
// A pattern that ends in /... also stands for the folder itself and all below it.
type layer struct {
	packages  string
	imports   string // with what those may import, and internal
	never     string // it must not reach these, even through another package
	notItself string // it must not import these, though what it imports may
	why       string
}

const drivers = "bridge/driver/native bridge/driver/container bridge/driver/vm bridge/driver/e2b bridge/driver/seatbelt"

// belowManage is what the CLI and the tray would need in order to carry out an action themselves.
const belowManage = "bridge/driver/... bridge/machine bridge/files installer/configfile"

func layers() []layer {
	return []layer{
		{packages: "internal/... assets/...", why: "small tools and data must be readable without the product"},
		{packages: "bridge/backend", never: "internal/... os/... net/...", why: "a policy asks what a backend can do, and must not link a driver or do I/O for that"},
		{packages: "bridge/network", never: "internal/... net/http/... crypto/tls", why: "everything names hosts, and naming one must not connect to it"},
		{packages: "bridge/files/glob", never: "internal/...", notItself: "os/...", why: "the bridge and the guest must match a path alike, whatever is on either's disk"},
		{packages: "bridge/files", imports: "bridge/files/glob", why: "what nobody may share must not depend on a policy"},
		{packages: "bridge/guest/...", imports: "bridge/guest/... bridge/files/glob", never: "internal/...", why: "the guest runs beside the attacker, and must know nothing of the host's state"},
		{packages: "bridge/network/*", imports: "bridge/network bridge/guest/wire", never: "bridge/policy/...", why: "the ways in and out obey the rules that they are given"},
		{packages: "bridge/secret/...", imports: "bridge/secret bridge/network", never: "bridge/network/egress", why: "adding a secret to a request must not decide which hosts are reached"},
		{packages: "bridge/launch", imports: "bridge/backend bridge/secret", never: "os/... internal/peek internal/state", why: "a command must read the same on every machine, so no file is opened"},
		{packages: "bridge/machine", imports: "bridge/launch", never: "bridge/policy/... bridge/driver/...", why: "the user's settings come before any grant or backend"},
		{packages: "bridge/policy/...", imports: "bridge/policy/... bridge/launch bridge/files/... assets/servers", never: "os/exec bridge/machine", why: "deciding what a server gets starts nothing"},
		{packages: "bridge/store", imports: "bridge/machine bridge/guest/wire", notItself: "os/exec", why: "a package's code must run only in the sandbox that the caller provides"},
		{packages: "bridge/plan/...", imports: "bridge/plan/browser bridge/plan/copyin bridge/policy bridge/store", notItself: "os/exec net net/http/... internal/atomicfile internal/wipe", never: "bridge/driver/...", why: "a plan is data, which starts and writes nothing, and is the same for every driver with the same traits"},
		{packages: "bridge/driver", imports: "bridge/plan bridge/network/egress bridge/network/reserved", notItself: "bridge/policy/...", never: "bridge/driver/*", why: "the interface holds no driver"},
		{packages: "bridge/driver/local/*", imports: "bridge/driver bridge/files/glob", notItself: "bridge/policy/...", why: "what is done to the host's files for a sandbox follows from its plan alone"},
		{packages: "bridge/driver/local", imports: "bridge/driver/local/* bridge/guest/... bridge/secret/inject", notItself: "bridge/policy/...", never: "github.com/docker/docker/...", why: "starting a guest is the same under every kind of isolation"},
		{packages: "bridge/driver/native bridge/driver/container", imports: "bridge/driver/local", notItself: "bridge/policy/...", why: "a driver carries out a plan, and decides nothing"},
		{packages: "bridge/driver/seatbelt", imports: "bridge/driver/local bridge/verify", notItself: "bridge/policy/...", why: "a driver carries out a plan, and this one must first pass the self-test"},
		{packages: "bridge/driver/vm", imports: "bridge/driver/native", notItself: "bridge/policy/...", why: "a driver carries out a plan, and this one has the native backend confine QEMU"},
		{packages: "bridge/driver/e2b", imports: "bridge/driver", notItself: "bridge/policy/...", why: "a driver carries out a plan, and this one has no guest"},
		{packages: "bridge/driver/all", imports: drivers, why: "one place turns a name into a driver"},
		{packages: "bridge/sandbox/*", imports: "bridge/driver bridge/network/inbound bridge/policy/history bridge/sandbox/review", never: "bridge/driver/*", why: "what stays with a sandbox cannot start one"},
		{packages: "bridge/verify", imports: "bridge/sandbox/monitor bridge/guest/probe", never: "bridge/driver/*", why: "the self-test is the same for every driver, and a driver may run it on itself"},
		{packages: "bridge/sandbox", imports: "bridge/driver/all bridge/sandbox/*", notItself: drivers, never: "bridge/mcp/...", why: "a start is the same for every backend and every message"},
		{packages: "bridge/mcp/*", imports: "bridge/mcp/*", never: "bridge/policy/... bridge/driver/...", why: "the code that parses the server's messages has no say over access"},
		{packages: "bridge/running", imports: "bridge/driver/all", notItself: drivers + " bridge/sandbox/... bridge/verify", never: "bridge/sandbox", why: "the kill switch must work when starts do not"},
		{packages: "bridge/logs", imports: "bridge/launch", why: "what is written down depends on no grant"},
		{packages: "bridge/logs/calls", never: "bridge/mcp/...", why: "the call log is never given a message, so it cannot hold arguments or results"},
		{packages: "bridge", imports: "bridge/...", notItself: drivers, why: "it only joins the relay to a sandbox"},
		{packages: "clients/...", imports: "clients/...", never: "bridge/...", why: "reading and editing a config must not depend on what a sandbox is"},
		{packages: "installer/configfile installer/executable", imports: "clients", never: "bridge/...", why: "replacing a user's file and finding the CLI must not depend on what a sandbox is"},
		{packages: "installer/autostart installer/guard/watch", why: "login items and file events need nothing of the product"},
		{packages: "installer/origin", imports: "clients bridge/policy bridge/machine", why: "telling whose a launch is reads configs and a policy, and changes neither"},
		{packages: "installer/pluginserver", imports: "clients bridge/sandbox", why: "reading a plugin for a start changes no config"},
		{packages: "installer/enforce", imports: "installer/configfile", never: "bridge/...", why: "an allow-list follows from what a scan found, and decides no status itself"},
		{packages: "installer/typescript", imports: "bridge/launch installer/executable", why: "another tool's entry is read as a command, and nothing is granted for it here"},
		{packages: "installer/names", imports: "bridge/launch", never: "os/...", why: "which entries share a policy follows from what it is told"},
		{packages: "installer", imports: "installer/enforce installer/names installer/typescript installer/origin installer/pluginserver installer/configfile installer/executable bridge", notItself: drivers, never: "installer/manage", why: "scan, rewrite and undo ask a backend for its traits, and know nothing of who calls them"},
		{packages: "installer/guard", imports: "installer installer/guard/watch assets/icons", notItself: "bridge/...", why: "the guard reports what a scan finds, and decides no status itself"},
		{packages: "installer/doctor", imports: "installer/guard", notItself: drivers, why: "it tries every backend in the same way"},
		{packages: "installer/add/*", imports: "clients/... bridge/secret", notItself: "os/... net/...", why: "a stranger's text is read without opening or running anything"},
		{packages: "installer/add", imports: "installer installer/add/*", notItself: "os/exec golang.org/x/term bridge/policy/... internal/atomicfile", why: "a new entry is planned, tried and written as any other is"},
		{packages: "installer/bare", imports: "clients bridge/launch bridge/files bridge/guest/wire", never: "installer bridge/running", why: "what is killed follows from the entries that it is given, and from nothing that a sandbox has written"},
		{packages: "installer/manage", imports: "installer/bare installer/guard installer/autostart", notItself: drivers + " github.com/spf13/cobra golang.org/x/term", why: "an action is the same from the CLI and the tray, so it needs no terminal or desktop"},
		{packages: "tray/...", imports: "tray/... installer/manage", notItself: belowManage, why: "the tray does nothing that the CLI cannot"},
		{packages: "tray/web", imports: "tray/web/admit installer/manage installer/add", notItself: belowManage, never: "tray tray/toolkit", why: "the page does nothing that the CLI cannot, and the CLI that serves it needs no desktop"},
		{packages: "tray/web/admit", never: "internal/...", why: "who reaches the page must be readable without the product"},
		{packages: "cmd/*", imports: "tray installer/manage installer/doctor", notItself: belowManage, why: "commands are flags and printing"},
		{packages: "e2e/...", imports: "e2e/...", never: "internal/...", why: "the tests' tools must not share a fault with the product"},
	}
}

func matches(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		if top, all := strings.CutSuffix(pattern, "/..."); all {
			return name == top || strings.HasPrefix(name, top+"/")
		}
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// module is the source files of each package, for every system, and what they import.
type module struct {
	files   map[string]int
	imports map[string][]string // the module's own packages go by their folders
}

func readModule(t *testing.T) module {
	m := module{map[string]int{}, map[string][]string{}}
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		folder := filepath.ToSlash(filepath.Dir(name))
		m.files[folder]++
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			m.imports[folder] = append(m.imports[folder], strings.TrimPrefix(imported, "mcp-sandbox/"))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// reach returns all that next leads to from start, each with the way there.
func reach(start string, next func(string) []string) map[string]string {
	ways := map[string]string{start: start}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		for _, name := range next(queue[0]) {
			if ways[name] == "" {
				ways[name], queue = ways[queue[0]]+" → "+name, append(queue, name)
			}
		}
	}
	delete(ways, start)
	return ways
}

func TestPackagesKeepToTheirLayers(t *testing.T) {
	m := readModule(t)
	all := slices.Sorted(maps.Keys(m.files))
	layerOf := map[string]layer{}
	for _, l := range layers() {
		members := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !matches(l.packages, name) })
		if len(members) == 0 {
			t.Errorf("there is no package %s", l.packages)
		}
		for _, name := range members {
			layerOf[name] = l
		}
	}
	for _, name := range all {
		l, ok := layerOf[name]
		if !ok {
			t.Errorf("%s has no layer: give it one here, and a row in docs/architecture.md", name)
			continue
		}
		allowed := reach(name, func(from string) []string {
			return slices.DeleteFunc(slices.Clone(all), func(to string) bool { return !matches(layerOf[from].imports+" internal/...", to) })
		})
		for to, way := range reach(name, func(from string) []string { return m.imports[from] }) {
			ours, direct := m.files[to] > 0, slices.Contains(m.imports[name], to)
			if ours && allowed[to] == "" || matches(l.never, to) || direct && matches(l.notItself, to) {
				t.Errorf("%s: %s", way, l.why)
			}
		}
	}
}

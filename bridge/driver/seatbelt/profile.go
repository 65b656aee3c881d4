package seatbelt

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
)

var (
	//go:embed base.sb
	baseRules string
	//go:embed closed.sb
	closedRules string
)

// The operations that go together.
const (
	reads  = "file-read* file-test-existence file-map-executable process-exec*"
	writes = "file-write* file-link file-clone"
)

// place is a file or folder of this machine that a profile has rules for.
type place struct {
	path     string // resolved, as rules see no links
	writable bool
	rules    glob.Rules
	apart    bool     // what is hidden in the places around it is not hidden in it
	system   bool     // what is hidden in it is not hidden in the places inside it
	logsIn   []string // folders in it that may get files such as server.log
}

// access is what one sandbox may do, beside baseRules.
type access struct {
	places    []place
	passed    []string // paths, as spelled, whose folders and links it must be able to pass
	sockets   []string // of this machine, to connect to
	temp      string   // where it may have sockets of its own
	proxyPort uint16
}

// profile is the text that sandbox-exec takes, and its parameters. No path of a plan is in the text, so none can change it.
type profile struct {
	text   strings.Builder
	params []string // the values of P0, P1 and so on
}

func (p *profile) arguments() []string {
	args := []string{"-p", p.text.String()}
	for i, value := range p.params {
		args = append(args, fmt.Sprintf("-DP%d=%s", i, value))
	}
	return append(args, "--")
}

// filters returns a filter of that kind for each value. A rule sees a path in the Unicode form that it has on the disk,
// which need not be the plan's, so a path gets a filter for each.
func (p *profile) filters(kind string, values ...string) string {
	var forms, all []string
	for _, value := range values {
		if forms = append(forms, value); kind != "regex" {
			forms = append(forms, norm.NFC.String(value), norm.NFD.String(value))
		}
	}
	for _, value := range sortedSet(forms) {
		i := slices.Index(p.params, value)
		if i < 0 {
			i, p.params = len(p.params), append(p.params, value)
		}
		all = append(all, fmt.Sprintf(`(%s (param "P%d"))`, kind, i))
	}
	if len(all) > 1 {
		return "(require-any " + strings.Join(all, " ") + ")"
	}
	return strings.Join(all, "")
}

// rule adds nothing without a filter, as such a rule would hold everywhere.
func (p *profile) rule(verdict, operations, filters string) {
	if filters != "" {
		fmt.Fprintf(&p.text, "(%s %s %s)\n", verdict, operations, filters)
	}
}

// matching returns a filter for the paths in root that one of the patterns matches, and that end as end says.
func (p *profile) matching(root string, patterns []string, end string) string {
	if len(patterns) == 0 {
		return ""
	}
	var regexes []string
	for _, pattern := range patterns {
		regexes = append(regexes, regexBelow(root, pattern)+end)
	}
	return fmt.Sprintf("(require-all %s %s)", p.filters("subpath", root), p.filters("regex", regexes...))
}

func newProfile(a access) *profile {
	p, places := &profile{}, settle(a.places)
	p.text.WriteString(baseRules)
	for _, each := range places {
		p.grant(each)
	}
	p.keepInPlace(places)
	var passed []string
	for _, each := range places {
		if !each.rules.Hidden.All() {
			passed = append(passed, above(each.path)...)
		}
	}
	for _, spelled := range a.passed {
		passed = append(passed, hops(spelled)...)
	}
	p.rule("allow", "file-read-metadata file-test-existence", p.filters("literal", passed...))
	p.rule("allow", "network-outbound", fmt.Sprintf(`(remote tcp "localhost:%d")`, a.proxyPort))
	p.rule("allow", "network-outbound", p.filters("literal", a.sockets...))
	p.rule("allow", "network-bind network-inbound network-outbound", p.filters("subpath", a.temp))
	p.text.WriteString(closedRules)
	return p
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// settle puts parents first, so that the rules of a place replace those around it, and gives each the rules of others
// that must hold in it too.
//
// Seatbelt cannot tell a rename from a removal and a creation. So a server could move a folder to where "**/.env" is not
// hidden, or make one with a .git there and move it back. Such a pattern therefore holds in every folder that it can move.
func settle(given []place) []place {
	places := slices.Clone(given)
	rank := func(p place) int { // of two at one path
		return slices.Index([]bool{!p.rules.Hidden.All() && !p.writable, !p.rules.Hidden.All(), true}, true)
	}
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Or(len(a.path)-len(b.path), rank(a)-rank(b)) })
	var movable glob.Rules
	for i := range places {
		inner := &places[i]
		for _, outer := range slices.Backward(places[:i]) {
			if !inner.apart && !outer.system && files.Within(inner.path, outer.path) {
				inner.rules.Hidden = glob.New(slices.Concat(inner.rules.Hidden, outer.rules.Hidden.Below(inner.path[len(outer.path):]))...)
				break
			}
		}
		if inner.writable = inner.writable && !inner.rules.Protected(); inner.writable {
			movable.Hidden = append(movable.Hidden, anywhere(inner.rules.Hidden)...)
			movable.ReadOnly = append(movable.ReadOnly, anywhere(inner.rules.ReadOnly)...)
		}
	}
	for i, each := range places {
		if each.writable {
			places[i].rules = glob.Rules{Hidden: inFoldersToo(each.rules.Hidden, movable.Hidden), ReadOnly: inFoldersToo(each.rules.ReadOnly, movable.ReadOnly)}
		}
	}
	return places
}

func anywhere(patterns glob.Set) glob.Set {
	return slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !strings.HasPrefix(p, glob.Anywhere) })
}

// inFoldersToo adds others' patterns for all but the top of a place, which cannot be moved.
func inFoldersToo(own, others glob.Set) glob.Set {
	all := slices.Clone(own)
	for _, pattern := range others {
		if !slices.Contains(own, pattern) {
			all = append(all, "*/"+pattern)
		}
	}
	return glob.New(all...)
}

func (p *profile) grant(at place) {
	whole := p.filters("subpath", at.path)
	if at.rules.Hidden.All() {
		p.rule("deny", reads+" "+writes, whole)
		return
	}
	p.rule("allow", reads, whole)
	if at.writable {
		p.rule("allow", writes, whole)
		p.rule("deny", writes, p.matching(at.path, at.rules.ReadOnly, andBelow))
	} else {
		p.rule("deny", writes, whole)
	}
	for _, folder := range at.logsIn {
		logs := p.filters("regex", regexBelow(folder, "*")+`\.log(\.[0-9]+)?`+exactly)
		p.rule("allow", "file-write*", fmt.Sprintf("(require-all %s %s (vnode-type REGULAR-FILE))", p.filters("subpath", folder), logs))
	}
	p.rule("deny", reads+" "+writes, p.matching(at.path, at.rules.Hidden, andBelow))
}

// keepInPlace stops a server from moving a path out of its rule, or putting a link or a prepared folder on the way to one.
func (p *profile) keepInPlace(places []place) {
	const moves = "file-write-unlink file-write-create"
	var fixed []string
	for _, each := range places {
		for _, name := range append(above(each.path), each.path) {
			if slices.ContainsFunc(places, func(w place) bool { return w.writable && files.Within(name, w.path) }) {
				fixed = append(fixed, name)
			}
		}
		if ways := waysTo(slices.Concat(each.rules.Hidden, each.rules.ReadOnly)); each.writable && len(ways) > 0 {
			p.rule("deny", moves, fmt.Sprintf("(require-all (require-any (vnode-type DIRECTORY) (vnode-type SYMLINK)) %s)", p.matching(each.path, ways, exactly)))
		}
	}
	p.rule("deny", moves, p.filters("literal", fixed...))
}

// waysTo returns patterns for the folders that must be where they are for the given ones to match.
func waysTo(patterns glob.Set) (ways []string) {
	for _, pattern := range patterns {
		for way := path.Dir(pattern); way != "." && way != "**" && way != "*/**"; way = path.Dir(way) {
			ways = append(ways, way)
		}
	}
	return ways
}

// above returns the folders that hold a path, but for the root.
func above(name string) (folders []string) {
	for dir := path.Dir(name); dir != "/" && dir != "."; dir = path.Dir(dir) {
		folders = append(folders, dir)
	}
	return folders
}

// hops returns each folder and link that the kernel passes on its way to a path.
func hops(spelled string) (passed []string) {
	const mostLinks = 32
	at, names := "/", strings.Split(spelled, "/")
	for links := 0; len(names) > 0 && links < mostLinks; {
		next := path.Join(at, names[0])
		passed, names = append(passed, next), names[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if links, names = links+1, append(strings.Split(target, "/"), names...); path.IsAbs(target) {
			at = "/"
		}
	}
	return passed
}

package monitor

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// mostUnshared is how many grants one sandbox's own lookups may lead to. Each tells a model that the user has a path,
// and a model may tell the server.
const mostUnshared = 10

// lookups finds the paths that only the server's code names. The guest sees it try them, or it names them in an error.
type lookups struct {
	watch    wire.Watch // nil if what it lacks cannot be the user's
	home     string     // where the user's home is in the sandbox, if it is
	private  string     // the private home, on the host
	withheld []string   // the plan's
	programs []string   // the folders of PATH
	starts   []string   // its code and its working directory, from which runtimes search upwards

	mu      sync.Mutex
	offered map[string]bool // by the ID of a refusal, whether the server has written there
	line    []byte          // of stderr, unfinished
}

// planLookups has a server watched unless the catalog knows what it needs. An image never saw the user's files.
func (m *Monitor) planLookups(p *plan.Plan) {
	if m.visible == nil || p.Image != nil {
		return
	}
	l := &m.lookups
	l.home, l.private, l.withheld = p.UserHome.Path, p.Home, p.Withheld
	l.offered, l.watch = map[string]bool{}, wire.Watch{"/tmp": wire.FailedReads}
	l.programs, l.starts = slices.Concat(m.Rules.PathFolders, filepath.SplitList(p.Env["PATH"])), []string{m.onHost(p.Dir)}
	// The second line is where a look at a name can ask the network for it.
	for place := range strings.FieldsSeq(`/bin /dev /etc /lib /lib64 /proc /sandbox /sbin /sys /usr
		/afs /cifs /cvmfs /ipfs /ipns /keybase /misc /net /Network /nfs /smb`) {
		l.watch[place] = wire.NoCalls
	}
	l.watch[plan.Inside(m.Rules.Home)] = wire.AllCalls
	l.watch[plan.Inside(m.Rules.Ours[0])] = wire.NoCalls
	for _, mount := range p.Mounts {
		if l.watch[mount.Path] = wire.NoCalls; !m.visible.Sees(mount.Source) {
			l.starts = append(l.starts, mount.Source)
			if mount.ReadOnly {
				m.visible.AddCode(mount.Source)
			}
		}
	}
	if m.Policy.Known.Checked == "" {
		p.Watch = l.watch
	}
}

// onHost returns the user's path for a clean one in the sandbox, or "".
func (m *Monitor) onHost(inside string) string {
	if home := m.lookups.home; home != "" && strings.HasPrefix(inside+"/", home+"/") {
		return filepath.Join(m.Rules.Home, inside[len(home):])
	}
	return files.Outside(inside)
}

// lookedUp records a path that the server has tried, if the user has it and the sandbox does not.
func (m *Monitor) lookedUp(r wire.Refusal, evenNoise bool) {
	l, inside := &m.lookups, path.Clean(r.Path)
	host := m.onHost(inside)
	outside := l.watch.At(inside) != wire.NoCalls
	if l.watch == nil || host == "" || !evenNoise && (m.isNoise(host) || outside && m.makesItsOwn(host, r)) {
		return
	}
	var lack *policy.Lack
	if outside {
		lack = m.lackOf(host, r)
	} else if r.Writes {
		lack = m.unwritable(inside, host)
	}
	if lack == nil {
		return
	}
	b := pathRefusal(lack)
	if r.Found && b.Grant != "" && !files.IsFolder(host) {
		b.Why += "; the server uses a separate one in its private home"
	}
	if outside && b.Risky && b.Grant != "" {
		b.Grant = cmp.Or(m.ownFolder(b.Grant), b.Grant)
		b.WithHost, b.WithPath = m.localHostIn(host), m.alsoLacked(b.Grant)
	}
	m.refuseTried(b, r.Writes)
}

// unwritable says why the server cannot write to a path in one of its mounts, or returns nil.
func (m *Monitor) unwritable(inside, host string) *policy.Lack {
	if lack := m.visible.Protects(host); lack != nil || !m.mountAt(inside).ReadOnly {
		return lack
	}
	lack := &policy.Lack{Path: host, Why: "it is among the server's own code, which it cannot change"}
	if info, err := os.Lstat(host); err == nil && info.Mode().IsRegular() && !files.IsCode(host) && filepath.Base(host) != "package.json" {
		m.visible.Offer(lack, host).Risky = true // only the user can tell that it is data
	}
	return lack
}

var urlInFile = lazy.Regexp(`\w+://[^\s"',]+`)

// localHostIn returns the local address that a config names, if that is just one and the server would be refused it next.
func (m *Monitor) localHostIn(config string) (host string) {
	for _, url := range urlInFile().FindAllString(peek.Head(config, 64<<10), -1) {
		for _, h := range policy.HostsIn(url) {
			why := m.Egress().Foresee(h)
			if why == nil || m.holdsSecret(h.Name) {
				continue
			}
			if b := m.hostRefusal(h, why); b.ByName && b.OneClick() {
				if host != "" && host != b.Grant {
					return ""
				}
				host = b.Grant
			}
		}
	}
	return host
}

// refuseTried records a path that the server has come upon by itself, unless there have been too many.
func (m *Monitor) refuseTried(b history.Refusal, writes bool) {
	l := &m.lookups
	l.mu.Lock()
	wrote, known := l.offered[b.ID()]
	admitted := known || len(l.offered) < mostUnshared
	if wrote = wrote || writes; admitted {
		l.offered[b.ID()] = wrote
	}
	l.mu.Unlock()
	if !admitted {
		m.TellOnce("the server has tried more paths of yours that it lacks, which are not recorded")
		return
	}
	b.ReadOnly = b.Risky && !wrote && m.steersPrograms(b.Grant)
	m.refuse(b)
}

// steersPrograms reports whether other programs may run what is written at a risky path, as kubectl does with its config, and a
// client with its hooks.
func (m *Monitor) steersPrograms(path string) bool {
	resolved := files.Resolve(path)
	return !files.IsFolder(resolved) || m.Rules.Sensitive(resolved) != nil || m.ofClient(path) && m.ownFolder(path) == ""
}

// lackOf says what the server would have found outside its sandbox, or returns nil if that is no more.
func (m *Monitor) lackOf(host string, r wire.Refusal) *policy.Lack {
	if lack := m.visible.Protects(host); lack != nil {
		// Whether the user has a denied path is not looked at. A server with its own needs no other.
		if lack.ReadOnly || r.Found {
			return nil
		}
		return lack
	}
	carried := func(c policy.Carry) bool {
		return slices.ContainsFunc(c.From, func(from string) bool {
			from = files.Absolute(from, m.Rules.Home, "")
			return files.Within(host, from) || c.ByName && host == filepath.Dir(from) // its scope's folder
		})
	}
	if slices.ContainsFunc(m.Policy.Carry, carried) && !slices.Contains(m.lookups.withheld, host) {
		return nil
	}
	info, err := os.Stat(host)
	switch {
	case err != nil && (!r.Writes || m.Rules.AppData(host) || !peek.Exists(filepath.Dir(host))):
		return nil
	case err != nil && filepath.Dir(host) == m.Rules.Home && !r.Found && m.lookups.home != "":
		return &policy.Lack{Path: host, Why: "the server can make no name directly in your home folder, only in its private one, " + m.lookups.private}
	case err == nil && !files.Within(host, m.Rules.Home) && files.IsSystem(host, info.Mode()):
		return nil
	}
	if lack := m.visible.Lacks(host); lack != nil && (err == nil || lack.Grant != "") {
		return lack
	}
	return nil
}

// lacked returns the refusals that the server's own lookups have led to.
func (m *Monitor) lacked() []history.Refusal {
	m.lookups.mu.Lock()
	defer m.lookups.mu.Unlock()
	return slices.DeleteFunc(m.refusals(), func(b history.Refusal) bool {
		_, offered := m.lookups.offered[b.ID()]
		return !offered
	})
}

var (
	missing  = lazy.Regexp(`(?i)ENOENT|EACCES|no such file|(not|n.t) exist|not found|permission denied|(cannot|can't|could not|unable to|failed to) (open|read|find|load)`)
	readOnly = lazy.Regexp(`(?i)EROFS|read-only file`)
	// A path in quotes may have spaces.
	pathInText = lazy.Regexp("['\"`‘](~?/[^'\"`’\n]+)['\"`’]|(?:^|[\\s(=]|file://)(~?/[^\\s'\"`:,;()<>]+)")
)

// notePaths records the paths that the server's words say it could not use.
func (m *Monitor) notePaths(text string, evenNoise bool) {
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "/") {
			continue
		}
		writes := readOnly().MatchString(line)
		if !writes && !missing().MatchString(line) {
			continue
		}
		for _, found := range pathInText().FindAllStringSubmatch(line, mostNamed) {
			name := found[1] + strings.TrimRight(found[2], ".")
			if rest, ok := strings.CutPrefix(name, "~"); ok {
				name = plan.Inside(m.Rules.Home) + rest
			}
			m.lookedUp(wire.Refusal{Path: name, Writes: writes}, evenNoise)
		}
	}
}

// Write takes the server's stderr, where it may log an error that its answer does not have.
func (m *Monitor) Write(stderr []byte) (int, error) {
	const longest = 4 << 10
	l := &m.lookups
	l.mu.Lock()
	text := append(l.line, stderr...)
	end := bytes.LastIndexByte(text, '\n') + 1
	l.line = bytes.Clone(text[end:min(len(text), end+longest)])
	l.mu.Unlock()
	// A flood is not worth reading, but its cause comes before a stack trace or, in Python, after it.
	head := bytes.LastIndexByte(text[:min(end, longest)], '\n') + 1
	lines := string(text[:head]) + string(text[max(head, end-longest):end])
	m.notePaths(lines, false)
	m.notePrograms(lines)
	m.hearPorts(lines)
	return len(stderr), nil
}

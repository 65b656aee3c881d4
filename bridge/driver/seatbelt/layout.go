package seatbelt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// systemPaths are what programs need of a Mac to run at all. /System as a whole would hold every user's files too, as
// /System/Volumes/Data.
func systemPaths() []string {
	return strings.Fields(`/usr /bin /sbin /nix/store /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple
		/Library/Developer/CommandLineTools /Applications/Xcode.app /Library/Frameworks/Python.framework
		/private/var/select /private/var/db/xcode_select_link /private/var/db/timezone /private/var/db/dyld /private/var/db/oah
		/private/etc/localtime /private/etc/hosts /private/etc/passwd /private/etc/group /private/etc/protocols /private/etc/services
		/private/etc/apache2/mime.types /private/etc/ssl/cert.pem /private/etc/ssl/certs /private/etc/ssl/openssl.cnf`)
}

// systemPlaces leaves out the settings and data below /usr, but for what Homebrew's OpenSSL cannot start without.
func systemPlaces() (places []place) {
	for _, name := range systemPaths() {
		places = append(places, place{path: name})
	}
	for _, name := range []string{"/usr/local/etc", "/usr/local/var"} {
		places = append(places, place{path: name, system: true, rules: glob.Rules{Hidden: glob.New("")}})
	}
	for _, brew := range []string{"/opt/homebrew", "/usr/local"} {
		for _, name := range []string{"openssl@3/openssl.cnf", "openssl@3/cert.pem", "ca-certificates/cert.pem"} {
			places = append(places, place{path: path.Join(brew, "etc", name)})
		}
	}
	return places
}

// systemRoots is the Mac's own authorities, for programs that would otherwise ask trustd.
const systemRoots = "/etc/ssl/cert.pem"

const noBrowser = "#!/bin/sh\necho 'mcp-sandbox: a server on " + label + " cannot open a page' >&2\nexit 1\n"

// layout carries out a plan without mounts. What the plan has at a path of the sandbox's own, such as the store, stays
// where it is on the host, and the command and its variables are respelled to say so.
type layout struct {
	access
	at      map[string]string // where the host has each path of the plan
	notes   []string          // what the server does not get
	command command
}

// newLayout writes the plan's files to scratch, a folder for this sandbox alone. self is this program, and trust is authorities beside the system's.
func newLayout(m *machine.Machine, p *plan.Plan, scratch, self string, trust []byte) (*layout, error) {
	if p.Browser != "" {
		return nil, hint.With(errors.New("the server starts a browser, which cannot run on "+label), "install Docker, and move it with mcp-sandbox sandbox-all NAME --backend container")
	}
	home, run := files.Resolve(p.Home), path.Join(scratch, "run")
	l := &layout{}
	l.temp = files.Resolve(cmp.Or(p.Temp, path.Join(scratch, "tmp")))
	l.at = map[string]string{
		wire.HomeDir: home, wire.RunDir: run, plan.ScriptDir: path.Join(run, "scripts"), wire.GuestPath: self, "/tmp": l.temp, home: home,
	}
	l.places = append(systemPlaces(), place{path: run, apart: true}, place{path: home, writable: true, apart: true}, place{path: l.temp, writable: true, apart: true})
	if err := os.MkdirAll(l.temp, 0o700); err != nil {
		return nil, err
	}
	texts := l.addMounts(p, files.Resolve(m.Dir.Root))
	l.addLogs(p.Logs)
	// This program starts the server from inside, and is no secret.
	l.places = append(slices.DeleteFunc(l.places, func(each place) bool { return each.path == self }), place{path: self, apart: true})
	if err := cmp.Or(l.writeTexts(p, texts), l.writeOwn(p, trust)); err != nil {
		return nil, fmt.Errorf("preparing the sandbox's files: %w", err)
	}
	l.addCommand(m, p, len(trust) > 0)
	if _, own := l.command.Env["GIT_CONFIG_SYSTEM"]; !own {
		l.command.Env["GIT_CONFIG_SYSTEM"] = cmp.Or(l.at["/etc/gitconfig"], os.DevNull)
	}
	for _, port := range p.Ports.Served {
		l.note("it cannot listen on localhost:%d, as its policy would let it", port)
	}
	if p.Env["BROWSER"] == wire.Opener {
		l.note("it cannot sign in through your browser, as its policy would let it")
	}
	for _, c := range p.Copies {
		l.note("the copy of %s is at %s, not at %s", c.Path, c.OnHost, c.To)
	}
	return l, nil
}

func (l *layout) note(format string, args ...any) {
	l.notes = append(l.notes, "on "+label+", "+fmt.Sprintf(format, args...))
}

// addMounts returns the texts that the plan has in place of files, by their paths. state is our state folder.
func (l *layout) addMounts(p *plan.Plan, state string) (texts map[string]string) {
	texts = map[string]string{}
	for i, m := range p.Mounts {
		replaced := false // of two at one path, the later one stays
		for _, later := range p.Mounts[i+1:] {
			replaced = replaced || later.Path == m.Path
		}
		if replaced {
			continue
		}
		if m.Source == "" {
			texts[m.Path] = m.Text
			continue
		}
		source := files.Resolve(m.Source)
		each := place{path: source, writable: !m.ReadOnly, rules: m.Rules, apart: m.Apart || files.Within(source, state)}
		if l.at[m.Path], l.at[source] = source, source; files.SamePath(files.Resolve(m.Path), source) {
			l.at[m.Path] = m.Path
		}
		if l.at[m.Path] == m.Path && !m.Hidden {
			l.passed = append(l.passed, m.Path)
		}
		if m.Hidden {
			each.rules.Hidden = glob.New("")
		} else if info, err := os.Lstat(source); err == nil && info.Mode().Type() == fs.ModeSocket {
			l.sockets = append(l.sockets, source)
		}
		if m.Text != "" {
			l.note("it gets no copy of %s, which is hidden for the credentials that it may hold, so git fails in that repository unless you share it with allow --path", source)
		}
		l.places = append(l.places, each)
	}
	return texts
}

// addLogs lets the server write logs beside its code.
func (l *layout) addLogs(logs plan.Logs) {
	for i, each := range l.places {
		if each.path == logs.Mount {
			l.places[i].logsIn = logs.Code
		}
	}
	if slices.Contains(logs.Folders, logs.Named) {
		_ = os.Mkdir(logs.Named, 0o755) // the server reports it if this fails
	}
	var executed []string
	for _, name := range files.HostExecuted() {
		executed = append(executed, glob.Anywhere+name)
	}
	for _, folder := range logs.Folders {
		if info, err := os.Lstat(folder); err == nil && info.IsDir() && l.at[folder] == "" {
			l.places = append(l.places, place{path: folder, writable: true, rules: glob.Rules{ReadOnly: glob.New(executed...)}})
		}
	}
}

// writeTexts puts in the private home those that belong in a home, and the others among the sandbox's own files.
func (l *layout) writeTexts(p *plan.Plan, texts map[string]string) error {
	home := l.at[wire.HomeDir]
	for name := range texts {
		if l.at[name] = path.Join(l.at[wire.RunDir], name); path.Dir(name) == wire.HomeDir || path.Dir(name) == p.UserHome.Path {
			l.at[name] = path.Join(home, path.Base(name))
			l.places = append(l.places, place{path: l.at[name], apart: true})
		}
	}
	for name, text := range texts {
		if err := put(l.at[name], []byte(l.respell(text))); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) writeOwn(p *plan.Plan, trust []byte) error {
	own := map[string][]byte{wire.Opener: []byte(noBrowser), wire.OpenerDir + "/open": []byte(noBrowser)}
	for name, data := range p.Files {
		own[path.Join(wire.RunDir, name)] = data
	}
	for name, text := range p.Scripts {
		own[path.Join(plan.ScriptDir, name)] = []byte(text)
	}
	if len(trust) > 0 {
		roots, _ := os.ReadFile(systemRoots) // without them, the hosts that need them are reported
		own[wire.CAFile], own[wire.CABundle] = trust, slices.Concat(roots, []byte("\n"), trust)
	}
	for name, data := range own {
		if err := put(l.respell(name), data); err != nil {
			return err
		}
	}
	return nil
}

// put makes a file anew. It never writes through a link that a server has left under that name.
func put(name string, data []byte) error {
	if err := cmp.Or(os.MkdirAll(path.Dir(name), 0o700), os.RemoveAll(name)); err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return cmp.Or(err, f.Close())
}

func (l *layout) addCommand(m *machine.Machine, p *plan.Plan, extraCA bool) {
	env, home := machine.ParseEnv(local.Environ(m, p, extraCA)), l.at[wire.HomeDir]
	for key, value := range env {
		env[key] = l.respell(value)
	}
	env["HOME"], env["TMPDIR"] = home, cmp.Or(env["TMPDIR"], l.temp)
	if env["SSL_CERT_FILE"] == "" && peek.Exists(systemRoots) {
		env["SSL_CERT_FILE"] = systemRoots
	}
	l.command = command{Env: env, Dir: home}
	for _, word := range p.Argv {
		l.command.Argv = append(l.command.Argv, l.respell(word))
	}
	// The plan may name the user's home, or a project that is not shared. Elsewhere those are there, and empty.
	dir := l.respell(p.Dir)
	if files.IsFolder(dir) && slices.ContainsFunc(l.places, func(each place) bool { return files.Within(files.Resolve(dir), each.path) }) {
		l.command.Dir = dir
	}
}

// respell replaces each path of the plan in text, where it is a whole word or the start of one, with the host's.
func (l *layout) respell(text string) string {
	const around = " \t\n=:,;<>|&()\"'"
	names := slices.SortedFunc(maps.Keys(l.at), func(a, b string) int { return len(b) - len(a) })
	var out strings.Builder
	for i := 0; i < len(text); {
		from, to := text[i:i+1], text[i:i+1]
		if text[i] == '/' && (i == 0 || strings.IndexByte(around, text[i-1]) >= 0) {
			for _, name := range names {
				if rest, ok := strings.CutPrefix(text[i:], name); ok && (rest == "" || strings.IndexByte(around+"/", rest[0]) >= 0) {
					from, to = name, l.at[name]
					break
				}
			}
		}
		out.WriteString(to)
		i += len(from)
	}
	return out.String()
}

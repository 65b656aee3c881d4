package policy

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy/catalog"
	"mcp-sandbox/bridge/policy/owndata"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// Carry is data that a server kept where its sandbox cannot write. It gets a copy in its private home.
type Carry struct {
	From     []string `toml:"from,omitempty" comment:"Copied from the first of these that exists, whenever that is newer."`
	Only     string   `toml:"only,omitempty"`
	To       string   `toml:"to"`
	Variable string   `toml:"variable,omitempty" comment:"Names the copy, in a launch that leaves it unset or gives it the value below."`
	Value    string   `toml:"value,omitempty"`
	ByName   bool     `toml:"by_name,omitempty" comment:"Only its name says that it is the server's, so no start copies a file that seems to hold a credential."`
	Logins   bool     `toml:"logins,omitempty" comment:"sandbox-all copied those too, once, as it had read them with no sandbox."`
}

var errCommit = errors.New("the server needs it to commit, but could plant a hook there that git then runs as you")

// ownRules returns the rules for one server, to which the files of its package and of its project are not another
// program's. Nor are those in data, which the catalog knows to be its own.
func ownRules(r *files.Rules, p *Policy, e Invocation, data []string) *files.Rules {
	var own []string
	for _, path := range data {
		if path = files.Absolute(path, r.Home, ""); path != "" {
			own = append(own, files.Resolve(path))
		}
	}
	folders := []string{p.Project}
	if script := filePattern(e.Command.Script, r.Home, e.Dir); e.Command.Script != "" && filepath.IsAbs(script) && peek.Exists(script) {
		folders = append(folders, files.PackageRoot(files.Resolve(script), r.Home))
	}
	if dir := filePattern(e.Command.Program, r.Home, e.Dir); e.Command.Kind == launch.Project && filepath.IsAbs(dir) && files.HoldsFile(dir, "pyproject.toml") {
		folders = append(folders, dir)
	}
	for _, dir := range folders {
		if dir != "" && r.AppData(files.Resolve(dir)) && !r.HoldsSettings(files.Resolve(dir)) {
			own = append(own, files.Resolve(dir))
		}
	}
	return r.Owning(own...)
}

// knownData returns where the catalog's own package keeps its data. A file that the entry names in place of that counts
// only if it is named after that data, as ~/.claude/memory.json is.
func (e Invocation) knownData(home string) (paths []string) {
	row, _, genuine := e.row()
	for _, data := range row.Data {
		if !genuine || data.Only != "" {
			continue
		}
		paths = append(paths, data.From...)
		file := files.Absolute(e.Env[data.Variable], home, "")
		word := strings.TrimSuffix(data.To, path.Ext(data.To))
		if word != "" && strings.Contains(strings.ToLower(strings.TrimPrefix(files.Resolve(file), home)), word) {
			paths = append(paths, file)
		}
	}
	return paths
}

// carriedData is knownData for a launch, which does not read the catalog.
func (p *Policy) carriedData() (paths []string) {
	for _, c := range p.Carry {
		if c.Only == "" && !c.ByName {
			paths = append(paths, c.From...)
		}
	}
	return paths
}

// inferData makes sure that a known server can go on writing its data, and finds what it wrote before.
func inferData(r *files.Rules, p *Policy, e Invocation, data catalog.Data, genuine bool) *Refusal {
	item := Carry{From: data.From, To: data.To, Only: e.only(data.Only)}
	value := e.Env[data.Variable]
	inPackage := strings.HasPrefix(data.From[0], catalog.Package)
	if inPackage {
		item.Variable = data.Variable
	} else if value != "" {
		return nil // it is a path like any other in the entry
	}
	if _, handedOn := e.Env[data.Variable]; handedOn && value == "" && inPackage {
		p.DataVariables = appendNew(p.DataVariables, data.Variable)
	}
	if value != "" {
		item.Value, item.To = value, fmt.Sprintf("%.4x-%s", sha256.Sum256([]byte(value)), data.To)
		file := files.Absolute(value, r.Home, "") // to the server, any other path starts in its package
		switch {
		case hasVariable(value):
			p.DataVariables = appendNew(p.DataVariables, data.Variable)
			return nil
		case file == "" && !filepath.IsLocal(value):
			return nil
		case file == "":
			item.From = []string{path.Join(path.Dir(data.From[0]), filepath.ToSlash(value))}
		default:
			if refusal := inferFolderOf(r, p, file); refusal == nil || e.byStranger() {
				return refusal
			}
			if err := r.Refuse(file, 0); err != nil {
				return &Refusal{"--path", filepath.Dir(file), err}
			}
			item.From, genuine = []string{file}, true // any server could read a file that its entry names
			p.Shares = slices.DeleteFunc(p.Shares, func(s Share) bool { return s.Path == file })
		}
	}
	var refusal *Refusal
	// A script can read its own package in any case.
	if ownFolder := inPackage && e.Command.Kind == launch.Host && !e.byStranger(); !genuine && !ownFolder {
		if _, err := os.Stat(files.Absolute(item.From[0], r.Home, "")); err == nil {
			refusal = &Refusal{"", "a copy of " + item.From[0], errors.New("the entry may run other code than that package's")}
		}
		item.From = nil
	}
	if len(item.From) > 0 || item.Variable != "" {
		p.Carry = append(p.Carry, item)
	}
	return refusal
}

// inferOwnFiles gives a script its logs, and a package that the catalog does not know the data that is named after it.
func inferOwnFiles(r *files.Rules, p *Policy, e Invocation, note func(*Refusal)) {
	if files.IsFolder(p.Code) {
		p.Logs = new(true)
	}
	// The identity of a package from another registry, or with other code, is more than its name.
	kind, name, _ := strings.Cut(p.Program, ":")
	if _, known, _ := e.row(); known || kind != string(launch.NPM) && kind != string(launch.PyPI) || e.loadsOtherCode() {
		return
	}
	for _, found := range owndata.Find(r, name, e.KeepsLogins) {
		if e.Project != "" {
			found.Unsafe = errors.New("it is named after the server, but a project's entry gets only paths in that project")
		}
		if found.Unsafe != nil {
			note(&Refusal{"--path", filepath.Join(r.Home, found.Name), found.Unsafe})
		} else {
			p.Carry = append(p.Carry, Carry{From: []string{"~/" + found.Name}, To: found.Name, ByName: true, Logins: found.Logins})
		}
	}
}

// CopiedByName returns what the server has a copy of because it is named after it. A denied login is taken from it.
func (p *Policy) CopiedByName() []Carry {
	return slices.DeleteFunc(slices.Clone(p.Carry), func(c Carry) bool { return !c.ByName || c.Logins && p.DeniesPath(filepath.Join(p.Home, c.To)) })
}

// InWords names an item that is copied by name.
func (c Carry) InWords() string {
	if c.Logins {
		return "~/" + c.To + " (with its credentials)"
	}
	return "~/" + c.To
}

// WritesLogs reports whether the server may write logs in the package at a resolved path.
func (p *Policy) WritesLogs(code string) bool {
	return p.Logs != nil && !p.deniesLogs(code) && p.Traits().Shares && (p.Project == "" || files.Within(code, files.Resolve(p.Project)))
}

func (p *Policy) deniesLogs(code string) bool {
	return p.Logs != nil && !*p.Logs || slices.ContainsFunc(p.Shares, func(s Share) bool { return s.ReadOnly && files.Within(code, s.real()) })
}

// loadsOtherCode reports whether more than the command's one package will run.
func (e Invocation) loadsOtherCode() bool {
	for key, value := range e.Command.Variables(e.Env) {
		if codeVariable().MatchString(key) && !memoryOption().MatchString(value) {
			return true
		}
	}
	return len(e.Command.Options)+len(e.Command.EnvFiles)+len(e.Command.Python.Requirements) > 0
}

// MayDriveBrowser reports whether a server outside the catalog gets a browser, if its packages can start one.
func (p *Policy) MayDriveBrowser() bool {
	return p.OwnBrowser != nil && *p.OwnBrowser && p.Known.Checked == ""
}

// TakeOwnFiles adds the logs, the data and the browser that fresh has, which is the entry's policy as inferred now.
func (p *Policy) TakeOwnFiles(fresh *Policy) {
	p.Logs, p.OwnBrowser = cmp.Or(p.Logs, fresh.Logs), cmp.Or(p.OwnBrowser, fresh.OwnBrowser)
	for _, c := range fresh.Carry {
		known := slices.IndexFunc(p.Carry, func(old Carry) bool { return old.To == c.To })
		switch original := filepath.Join(p.Home, c.To); {
		case !c.ByName || !p.Traits().Shares || p.Settles(original):
		case known < 0:
			p.Carry = append(slices.Clip(p.Carry), c)
		case c.Logins: // it has run outside since, after an undo
			p.Carry = slices.Clone(p.Carry)
			p.Carry[known] = c
		}
	}
}

// only fills in a pattern of catalog.Data. Where the entry's URL is not the whole key it matches nothing, as signing
// in again is better than handing over other services' tokens.
func (e Invocation) only(pattern string) string {
	var url string
	if i := slices.IndexFunc(e.Command.Args, urlInText().MatchString); i >= 0 {
		url = e.Command.Args[i]
	}
	return strings.ReplaceAll(pattern, catalog.URLHash, fmt.Sprintf("%x", md5.Sum([]byte(url))))
}

// inferFolderOf shares the folder of a file that cannot be written without files being made beside it.
func inferFolderOf(r *files.Rules, p *Policy, file string) *Refusal {
	folder := filepath.Dir(file)
	if files.SamePath(files.Resolve(folder), r.Home) {
		return &Refusal{"", "writing to " + file, errors.New("that needs its folder, which is your home folder; move it into a folder of its own")}
	}
	if _, err := os.Stat(folder); err != nil {
		return &Refusal{"--path", folder, errors.New("it does not exist")}
	}
	// Mounted by itself, the file could not be replaced.
	refusal := inferShare(r, p, folder, false)
	if refusal == nil {
		p.Shares = slices.DeleteFunc(p.Shares, func(s Share) bool { return s.Path == file && s.Inferred })
	}
	return refusal
}

// inferNamed grants an absolute path that an entry names, with what writing to it takes.
func inferNamed(r *files.Rules, p *Policy, path string) *Refusal {
	if refusal := inferShare(r, p, path, false); refusal != nil {
		// The grant to offer is what the entry would have got in an ordinary place.
		switch folder := filepath.Dir(path); {
		case refusal.Flag == "" || tokenFile().MatchString(filepath.Base(path)):
		case isDatabase(path) && !files.SamePath(files.Resolve(folder), r.Home) && r.Forbid(files.Resolve(folder)) == nil:
			refusal.Value, refusal.Why = folder, fmt.Errorf("SQLite needs it to write to %s, but %w", filepath.Base(path), refusal.Why)
		case isRegular(path):
			refusal.Value += ":ro"
		}
		return refusal
	}
	if isDatabase(path) {
		refusal := inferFolderOf(r, p, path)
		if refusal != nil && refusal.Flag != "" {
			refusal.Why = fmt.Errorf("SQLite needs it to write to %s, but %w", filepath.Base(path), refusal.Why)
		}
		return refusal
	}
	if tokenFile().MatchString(filepath.Base(path)) {
		for i, s := range p.Shares {
			// By the name of what a link leads to, since that is what would be written.
			if s.Path == path && tokenFile().MatchString(filepath.Base(s.Resolved)) {
				p.Shares[i].ReadOnly = false
			}
		}
	}
	return nil
}

// tokenFile matches the names under which servers keep OAuth tokens, which they rewrite when these expire.
var tokenFile = lazy.Regexp(`(?i)(^|[._-])tokens?([._-].*)?\.(json|pickle|pkl)$`)

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// isDatabase reports whether path is an SQLite database, or is named like one that is yet to be made.
func isDatabase(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return files.IsFolder(files.Resolve(filepath.Dir(path))) && slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(path)))
	}
	if !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	const magic = "SQLite format 3\x00"
	head, _ := io.ReadAll(io.LimitReader(f, int64(len(magic))))
	return string(head) == magic
}

package system

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/lazy"
)

// local is the pattern for all code that no registry names: scripts, programs, and code in options or variables.
const local = "local"

// pattern is an item of allowed_packages, or a package to match against those: KIND:NAME[@VERSION] [as PROGRAM] [from URL].
type pattern struct {
	kind                           launch.Kind // Host for local
	name, version, program, source string
}

func (p pattern) String() string {
	if p.kind == launch.Host {
		return local
	}
	text := string(p.kind) + ":" + p.name
	for _, part := range [][2]string{{"@", p.version}, {" as ", p.program}, {" from ", p.source}} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}

var (
	patternText = lazy.Regexp(`^(npm|pypi|image):(@?[\w.*~/-]+(?::\d+/[\w.*/-]+)?)(?:@([\w.+!:-]+))?(?: as ([\w.-]+))?(?: from (https?://[^\s@*]+))?$`)
	// A spec that matches neither of these may be an alias, a URL, a repository or a file, whatever name it starts with.
	npmSpec  = lazy.Regexp(`^((?:@[\w.~-]+/)?\w[\w.~-]*)(?:@([\w^~<>=*][\w.^~<>=*|+ -]*))?$`)
	pypiSpec = lazy.Regexp(`^([A-Za-z0-9][\w.-]*)(?:\[[\w, .-]*\])? *(?:==([\w.+!]+)|[<>=!~][\w.+!*<>=~, ]*)?$`)
	archive  = lazy.Regexp(`(?i)\.(tgz|tar|gz|zip|whl)$`)

	pypiSeparators = lazy.Regexp(`[-_.]+`)
	// codeVariable matches the variables by which an interpreter or the system loads other code.
	codeVariable = lazy.Regexp(`(?i)^(NODE_(OPTIONS|PATH)|PYTHON(PATH|HOME|USERBASE|PLATLIBDIR|PYCACHEPREFIX)|LD_.*|BASH_ENV|OPENSSL_(CONF|MODULES|ENGINES))$`)
	harmless     = lazy.Regexp(`^( *(--max[-_]old[-_]space[-_]size=\d+|--no-warnings|--no-deprecation|--use-(system|openssl)-ca))* *$`)
)

func (p *pattern) UnmarshalText(text []byte) error {
	spelled := string(text)
	if strings.HasPrefix(spelled, "@") { // only npm has scopes
		spelled = "npm:" + spelled
	}
	m := patternText().FindStringSubmatch(spelled)
	switch {
	case spelled == local:
		*p = pattern{kind: launch.Host}
		return nil
	case m == nil && !strings.Contains(spelled, ":") && patternText().MatchString("npm:"+spelled):
		return bad(allowedPackages, text, fmt.Sprintf("may be somebody else's in another registry; write npm:%[1]s, pypi:%[1]s or image:%[1]s", spelled))
	case m == nil:
		return bad(allowedPackages, text, "is not local, nor npm:NAME, pypi:NAME or image:NAME; a version or a tag follows an @, and then may come as PROGRAM and from URL")
	}
	*p = pattern{launch.Kind(m[1]), m[2], m[3], m[4], strings.TrimSuffix(m[5], "/")}
	switch p.kind {
	case launch.PyPI:
		p.name = pypiName(p.name)
	case launch.Image:
		p.name = strings.TrimPrefix(p.name, "docker.io/")
		if strings.Count(p.name, "/") == 1 && p.name != "library/*" {
			p.name = strings.TrimPrefix(p.name, "library/")
		}
	}
	return nil
}

func pypiName(name string) string {
	return strings.ToLower(pypiSeparators().ReplaceAllString(name, "-"))
}

// allows takes * for any text without a slash.
func (p pattern) allows(asked pattern) bool {
	named, _ := path.Match(p.name, asked.name)
	return p.kind == asked.kind && named && (p.version == "" || p.version == asked.version) &&
		(asked.program == "" || p.program == asked.program) && p.source == asked.source
}

func (p Policy) allows(asked pattern) bool {
	return p.rules.AllowedPackages == nil || slices.ContainsFunc(p.rules.AllowedPackages, func(allowed pattern) bool { return allowed.allows(asked) })
}

func (p Policy) refusePackage(asked pattern) error {
	if p.allows(asked) {
		return nil
	}
	return p.refuse(allowedPackages, "does not allow %s", asked)
}

// RefuseLocal refuses what, which is some code that no registry names, unless such code is allowed.
func (p Policy) RefuseLocal(what string) error {
	if p.allows(pattern{kind: launch.Host}) {
		return nil
	}
	return p.refuse(allowedPackages, "does not allow local code, such as %s", what)
}

// RefuseVariable refuses a variable that may come to have any value, if it can load code.
func (p Policy) RefuseVariable(key string) error {
	if codeVariable().MatchString(key) {
		return p.RefuseLocal("what " + key + " loads")
	}
	return nil
}

// RefuseImage refuses an image that is not allowed. A digest decides what runs, so a tag beside it counts for nothing.
func (p Policy) RefuseImage(image string) error {
	if p.rules.AllowedPackages == nil {
		return nil
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return p.refuse(allowedPackages, "does not allow an image that has no name")
	}
	asked := pattern{kind: launch.Image, name: reference.FamiliarName(named), version: "latest"}
	if digested, ok := named.(reference.Digested); ok {
		asked.version = digested.Digest().String()
	} else if tagged, ok := named.(reference.Tagged); ok {
		asked.version = tagged.Tag()
	}
	return p.refusePackage(asked)
}

// RefuseCommand refuses a command unless all the code that it names is allowed. The command has the registries that its
// variables name, and variables are those that its server gets.
func (p Policy) RefuseCommand(c launch.Command, variables map[string]string) error {
	if p.rules.AllowedPackages == nil {
		return nil
	}
	var err error
	if what := localCode(c, variables); what != "" {
		err = p.RefuseLocal(what)
	}
	switch {
	case c.Kind == launch.Image:
		return cmp.Or(err, p.RefuseImage(c.Docker.Image))
	case c.Kind == launch.Host && c.Script == "" && len(c.Packages) > 0:
		return p.refuse(allowedPackages, "cannot allow a module that %s fetches itself", c.Runtime())
	case c.Kind == launch.Host:
		return err
	}
	for i, spec := range c.Packages {
		err = cmp.Or(err, p.refuseSpec(c, spec, i == 0 && c.Kind != launch.Project))
	}
	return err
}

// refuseSpec judges one of a command's packages. The main one answers for the program that is run.
func (p Policy) refuseSpec(c launch.Command, spec string, main bool) error {
	kind, m := launch.PyPI, pypiSpec().FindStringSubmatch(spec)
	if c.Kind == launch.NPM {
		kind, m = launch.NPM, npmSpec().FindStringSubmatch(spec)
	}
	if m == nil || archive().MatchString(spec) {
		return p.refuse(allowedPackages, "allows no package that is given by an alias, a URL, a repository or a file")
	}
	asked, ownProgram := pattern{kind: kind, name: m[1], version: m[2]}, c.Bin == path.Base(m[1])
	if kind == launch.PyPI {
		asked.name = pypiName(asked.name)
		ownProgram = pypiName(c.Bin) == asked.name
	}
	if main && !ownProgram {
		asked.program = c.Bin
	}
	var sources []string
	for _, source := range slices.Concat([]string{c.Registry}, c.Python.Indexes, c.Python.Links) {
		if source != "" {
			sources = append(sources, withoutLogin(launch.WithLogin(source, nil)))
		}
	}
	asked.source = strings.Join(slices.Compact(sources), " and ")
	return p.refusePackage(asked)
}

// login leaves out each character at which one program or another takes a URL's host to end.
var login = lazy.Regexp(`^(https?://)[^/\\?#]*@`)

func withoutLogin(url string) string {
	return strings.TrimSuffix(login().ReplaceAllString(url, "$1"), "/")
}

// localCode names some code that a command runs and no registry names, or is "".
func localCode(c launch.Command, variables map[string]string) string {
	switch {
	case c.Kind == launch.Host, c.Kind == launch.Project:
		return "a script or a program of this machine"
	case c.Script != "", len(c.Options) > 0:
		return "the script that a package is given"
	case len(c.Python.Requirements) > 0:
		return "a file of requirements"
	case c.Docker != nil && c.Docker.Entrypoint != nil:
		return "another entry point for an image"
	}
	for _, key := range slices.Sorted(maps.Keys(variables)) {
		if codeVariable().MatchString(key) && !harmless().MatchString(variables[key]) {
			return "what " + key + " loads"
		}
	}
	return ""
}

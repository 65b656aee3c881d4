package doctor

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/host"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/state"
)

// System is what a bug report needs to say of this machine.
type System struct {
	Version string `json:"version"` // of this program; the command fills it in
	OS      string `json:"system"`
	Kernel  string `json:"kernel"`
	Root    bool   `json:"root"`
}

func describeSystem() System {
	name, _, version, _ := host.PlatformInformation() // the kernel says enough without them
	described := strings.Join(strings.Fields(name+" "+version+" "+runtime.GOOS+"/"+runtime.GOARCH), " ")
	return System{OS: described, Kernel: probe.Kernel(), Root: os.Geteuid() == 0}
}

// identity is the words that tell whose machine this is, each with what stands for it.
type identity struct{ paths, names map[string]string }

func thisUser(dir state.Dir) identity {
	id := identity{map[string]string{}, map[string]string{}}
	homes := []string{dir.Home}
	if account, err := user.Current(); err == nil {
		homes = append(homes, account.HomeDir)
		id.names[account.Username[strings.LastIndexByte(account.Username, '\\')+1:]] = "USER"
	}
	for _, key := range []string{"USER", "USERNAME"} {
		id.names[os.Getenv(key)] = "USER"
	}
	for _, home := range homes {
		for _, path := range []string{home, files.Resolve(home)} {
			id.paths[path], id.paths[filepath.ToSlash(path)], id.paths[plan.Inside(path)] = "~", "~", "~"
		}
	}
	name, _ := os.Hostname() // then no error can have it either
	short, _, _ := strings.Cut(name, ".")
	id.names[name], id.names[short] = "HOST", "HOST"
	return id
}

// commonNames tell nobody apart, and are words of our messages.
var commonNames = []string{"", "root", "user", "localhost", "sandbox", "docker", "podman", "container", "linux", "debian", "ubuntu", "fedora"}

var urlLogin = lazy.Regexp(`://[^/\s]*@`)

// scrub returns text without the identity, and without the login of any address.
func (id identity) scrub(text string) string {
	text = urlLogin().ReplaceAllString(text, "://")
	for _, path := range longestFirst(id.paths) {
		if filepath.Dir(path) != path {
			text = strings.ReplaceAll(text, path, id.paths[path])
		}
	}
	for _, name := range longestFirst(id.names) {
		if !slices.Contains(commonNames, strings.ToLower(name)) {
			word := regexp.MustCompile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(name) + `($|[^\pL\pN])`)
			for range 2 { // two in a row share the character between them
				text = word.ReplaceAllString(text, "${1}"+id.names[name]+"${2}")
			}
		}
	}
	return text
}

func longestFirst(words map[string]string) []string {
	return slices.SortedFunc(maps.Keys(words), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// anonymize scrubs all that comes from an error or from the machine.
func (v *Verification) anonymize(id identity) {
	v.Kernel = id.scrub(v.Kernel)
	for i, b := range v.Backends {
		v.Backends[i].Engine, v.Backends[i].Kernel = id.scrub(b.Engine), id.scrub(b.Kernel)
	}
	for i, c := range v.Checks {
		// A command would no longer work once it is scrubbed, or wrapped to fit a report.
		if v.Checks[i].Detail = id.scrub(c.Detail); id.scrub(c.Fix) != c.Fix || strings.Contains(c.Fix, "sudo ") {
			v.Checks[i].Fix = "this prints how: mcp-sandbox doctor"
		}
	}
}

// Package backend names the kinds of isolation, and says what each can do. Code outside the drivers asks for a
// backend's Traits, and not for its name. It does no I/O.
package backend

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The backends that are built in. Auto is a request to choose, and is never recorded for a server.
const (
	Auto      = "auto"
	Native    = "native"
	Container = "container"
	Seatbelt  = "seatbelt"
	VM        = "vm"
	E2B       = "e2b"
)

// DefaultTemplate is the E2B template for a server that names none. It has Node and Python, but not uv.
const DefaultTemplate = "base"

// Traits say what a backend can do.
type Traits struct {
	Local        bool          // the server's data stays on this machine
	Automatic    bool          // Auto may pick it; any other backend runs only what the user gives it by name
	Shares       bool          // it can see files of this machine, which include the store and a lasting home
	Mounts       bool          // it shows the store at the same path in every sandbox
	Egress       bool          // its connections pass through the bridge
	Limits       bool          // it enforces the policy's limits
	HostPrograms bool          // it runs this machine's own Node and Python
	Images       bool          // it takes an image and a runtime
	Experimental bool          // see Label
	System       string        // as GOOS, if it is what a user with no engine is offered there
	TTL          time.Duration // for a policy that names none
	Lacks        []string      // what a server would have on another local backend, for show
}

type row struct {
	name string
	Traits
}

const localTTL = 8 * time.Hour

// table is in the order in which Auto and doctor try the backends. Only Add changes it.
var table = []row{
	{Native, Traits{Local: true, Automatic: true, Shares: true, Mounts: true, Egress: true, Limits: true, HostPrograms: true, TTL: localTTL}},
	{Container, Traits{Local: true, Automatic: true, Shares: true, Mounts: true, Egress: true, Limits: true, Images: true, TTL: localTTL}},
	{Seatbelt, Traits{Local: true, Shares: true, Egress: true, HostPrograms: true, Experimental: true, System: "darwin", TTL: localTTL, Lacks: []string{
		"a memory limit, and any on CPUs, processes or temporary files",
		"a network for a program that ignores the proxy in HTTPS_PROXY",
		"ports: a server cannot listen, sign in through your browser, or run a browser",
		"mounts: its ~ is only its private home, and a hidden file is an error rather than empty",
		"a record of the files that it is refused",
		"a sure end: a child that calls setsid and loses its parent can live on, still confined",
	}}},
	{VM, Traits{Local: true, Shares: true, Mounts: true, Egress: true, Limits: true, HostPrograms: true, TTL: localTTL, Lacks: []string{
		"shared sockets", "notice of your edits to a share, for a server that watches files", "file locks that your other programs see",
	}}},
	{E2B, Traits{TTL: 30 * time.Minute}}, // time there is paid for
}

// Add makes a further backend known. Call it before anything is launched.
func Add(name string, traits Traits) { table = append(table, row{name, traits}) }

// TraitsOf returns what a backend can do. While none is chosen, that is what Auto would get.
func TraitsOf(name string) Traits {
	if i := slices.IndexFunc(table, func(r row) bool { return r.name == name }); i >= 0 {
		return table[i].Traits
	}
	return Traits{Local: true, Automatic: true, Shares: true, Mounts: true, Egress: true, Limits: true, TTL: localTTL}
}

// With returns the backends whose traits pass a test.
func With(test func(Traits) bool) (names []string) {
	for _, r := range table {
		if test(r.Traits) {
			names = append(names, r.name)
		}
	}
	return names
}

// Names returns every backend.
func Names() []string { return With(func(Traits) bool { return true }) }

// Choices lists what --backend takes, for people.
func Choices() string {
	choices := []string{Auto}
	for _, name := range slices.Sorted(slices.Values(Names())) {
		choices = append(choices, Label(name))
	}
	return strings.Join(choices, ", ")
}

// Chosen reports whether name asks for one backend, and does not leave the choice open.
func Chosen(name string) bool { return name != "" && name != Auto }

// ChosenLocal reports whether name asks for one backend on this machine.
func ChosenLocal(name string) bool { return Chosen(name) && TraitsOf(name).Local }

// Check refuses a name that is no backend.
func Check(name string) error {
	if !Chosen(name) || slices.Contains(Names(), name) {
		return nil
	}
	return fmt.Errorf("backend %q is not one of %s", name, Choices())
}

// CheckImage refuses an image or a runtime for a backend that takes none.
func CheckImage(name, image, runtime string) error {
	if Chosen(name) && !TraitsOf(name).Images && image+runtime != "" {
		return errors.New("--image and --runtime need --backend container")
	}
	return nil
}

// IsGVisor reports whether an engine's runtime of that name is gVisor.
func IsGVisor(runtime string) bool { return strings.Contains(runtime, "runsc") }

// Describe names a backend for people, with its kind of engine and its runtime if it has those.
func Describe(name, runtime string, rootless bool) string {
	if !TraitsOf(name).Images {
		return Label(name)
	}
	if rootless {
		name = "rootless " + name
	}
	switch {
	case IsGVisor(runtime):
		return name + " (gVisor)"
	case runtime != "":
		return name + " (" + runtime + ")"
	}
	return name
}

package native

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

// hostWith returns a machine with these files, each given as PATH=TEXT.
func hostWith(uid int, files ...string) host {
	all := fstest.MapFS{}
	for _, file := range files {
		path, text, _ := strings.Cut(file, "=")
		all[path[1:]] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return host{all, uid}
}

func TestEachCauseOfABlockHasItsOwnFix(t *testing.T) {
	const (
		kernel  = "/proc/sys/kernel/"
		ubuntu  = kernel + "apparmor_restrict_unprivileged_userns=1"
		debian  = kernel + "unprivileged_userns_clone=0"
		profile = "/proc/self/attr/apparmor/current="
	)
	refused, full := &os.PathError{Op: "fork/exec", Err: unix.EPERM}, &os.PathError{Op: "fork/exec", Err: unix.ENOSPC}
	powerless, masked := errors.New("user namespaces are restricted: permission denied"), errors.New("mounting proc at /tmp/proc: operation not permitted")
	for name, c := range map[string]struct {
		host  host
		cause error
		want  string
	}{
		"Ubuntu":                   {hostWith(1000, ubuntu, profile+"unconfined", kernel+"osrelease=6.8.0-31-generic"), powerless, "apparmor_parser -r"},
		"Ubuntu, with the package": {hostWith(1000, ubuntu, "/usr/share/mcp-sandbox/apparmor="), powerless, "dpkg-reconfigure"},
		"Ubuntu, as root":          {hostWith(0, ubuntu), refused, "allow user namespaces"},
		"Ubuntu, a classic snap":   {hostWith(1000, ubuntu, profile+"snap.code.code (complain)"), powerless, "apparmor_parser -r"},
		"Ubuntu, a strict snap":    {hostWith(1000, ubuntu, profile+"snap.app.app (enforce)"), refused, "not a snap"},
		"Ubuntu, another profile":  {hostWith(1000, ubuntu, profile+"editor (enforce)"), refused, "AppArmor does not confine"},
		"Ubuntu, a Flatpak":        {hostWith(1000, ubuntu, "/.flatpak-info="), full, "not a Flatpak"},
		"Ubuntu, a container":      {hostWith(1000, ubuntu, profile+"docker-default (enforce)", "/.dockerenv="), refused, "seccomp=unconfined"},
		"Ubuntu, both switches":    {hostWith(1000, ubuntu, debian), refused, "unprivileged_userns_clone=1"},
		"Debian under WSL":         {hostWith(1000, debian, "/run/systemd/container=wsl"), refused, "unprivileged_userns_clone=1"},
		"no user namespaces":       {hostWith(1000, ubuntu, "/proc/sys/user/max_user_namespaces=0"), full, "max_user_namespaces=15000"},
		"no network namespaces":    {hostWith(1000, "/proc/sys/user/max_net_namespaces=0"), full, "max_net_namespaces=15000"},
		"all are in use":           {hostWith(1000, "/proc/sys/user/max_user_namespaces=20000"), full, "max_user_namespaces=35000"},
		"an old kernel":            {hostWith(1000, debian, kernel+"osrelease=5.4.0-200-generic"), refused, "newer kernel"},
		"a container's /proc":      {hostWith(1000, "/run/.containerenv="), masked, "unmask=ALL"},
		"a service's /proc":        {hostWith(1000, ubuntu), masked, "outside its sandbox"},
	} {
		if why, fix := c.host.whyBlocked(c.cause, "/usr/bin/mcp-sandbox", "/home/u/.mcp-sandbox/bin/mcp-sandbox"); !strings.Contains(fix, c.want) {
			t.Errorf("%s: %s, and the fix is %q, which lacks %q", name, why, fix, c.want)
		}
	}
}

func TestTheProfileNamesEachPathThatRunsAndSurvivesAShell(t *testing.T) {
	const kept = "/home/A B/.mcp-sandbox/bin/mcp-sandbox"
	for self, programs := range map[string]string{
		"/usr/local/bin/mcp-sandbox":     "/usr/local/bin/mcp-sandbox",
		kept:                             kept,
		"/tmp/it's $(x), *é/mcp-sandbox": `/{tmp/it\x27s $(x)\x2c \x2a\xc3\xa9/mcp-sandbox,` + kept[1:] + "}",
	} {
		// This sudo prints what it is asked to do, and for tee what it is given.
		const sudo = `sudo() { echo "$@"; if [ "$1" = tee ]; then cat; fi; }; `
		got, err := exec.Command("sh", "-c", sudo+strings.TrimPrefix(hostWith(1000).addProfile(self, kept), "run: ")).CombinedOutput()
		want := fmt.Sprintf("tee %s\nabi <abi/4.0>, profile mcp-sandbox-1000 \"%s\" flags=(unconfined) { userns, }\napparmor_parser -r %[1]s\n",
			"/etc/apparmor.d/mcp-sandbox-1000", programs)
		if err != nil || string(got) != want {
			t.Errorf("for %s the command does (%v)\n%s\nwant\n%s", self, err, got, want)
		}
	}
}

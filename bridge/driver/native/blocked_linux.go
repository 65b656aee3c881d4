package native

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

// errBlocked explains why a guest could not build even an empty sandbox.
func errBlocked(dir state.Dir, cause error) error {
	self, _ := os.Executable()
	why, fix := thisHost().whyBlocked(cause, self, dir.Path("bin", "mcp-sandbox"))
	return hint.With(fmt.Errorf("the native backend cannot make namespaces here: %s (%w)", why, cause), "%s", fix)
}

const useEngine = "install Docker or Podman, and run: mcp-sandbox sandbox-all --backend container"

// whyBlocked names what stops the native backend, and one command that mends it if there is one. self is the running
// program, and kept the copy that entries name if self is in a place that does not last.
func (h host) whyBlocked(cause error, self, kept string) (why, fix string) {
	var major, minor int
	release := h.sysctl("kernel.osrelease")
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor)
	profile := cmp.Or(h.read("/proc/self/attr/apparmor/current"), h.read("/proc/self/attr/current"))
	enforced, confined := strings.CutSuffix(profile, " (enforce)")
	// A container shows its host's settings, which cannot be changed from inside.
	contained := h.has("/.dockerenv") || h.has("/run/.containerenv") || !slices.Contains([]string{"", "wsl"}, h.read("/run/systemd/container"))
	maskedProc := strings.Contains(cause.Error(), "mounting proc")
	switch {
	case release != "" && slices.Compare([]int{major, minor}, []int{5, 12}) < 0:
		return "it needs Linux 5.12, and this is " + release, "start a newer kernel, or " + useEngine
	case h.has("/.flatpak-info"):
		return "Flatpak forbids them to the app that started it", "use a build of that app that is not a Flatpak"
	case confined && strings.HasPrefix(enforced, "snap."):
		return "the snap that started it, " + enforced + ", is confined", "use a build of that app that is not a snap"
	case contained && maskedProc:
		return "this container hides parts of /proc", "start the container with --security-opt systempaths=unconfined (Podman: unmask=ALL)"
	case maskedProc:
		return "parts of /proc are hidden from the program that started it", "start that program outside its sandbox, or " + useEngine
	case errors.Is(cause, unix.ENOSPC):
		return h.whichLimit()
	case h.uid != 0 && h.sysctl("kernel.unprivileged_userns_clone") == "0" && !contained:
		return "kernel.unprivileged_userns_clone is off", setSysctl("kernel.unprivileged_userns_clone", 1)
	case contained:
		return "this container forbids them", "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined, which weakens it"
	case confined:
		return "it runs under the AppArmor profile " + enforced, "start it from a program that AppArmor does not confine, or " + useEngine
	case h.uid != 0 && h.sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor gives rights in them only to programs with a profile", h.addProfile(self, kept)
	}
	return "the system forbids them", "allow user namespaces, or " + useEngine
}

// whichLimit names the limit on namespaces that is 0, or else the one that is most often used up.
func (h host) whichLimit() (why, fix string) {
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts"} {
		if name := "user.max_" + kind + "_namespaces"; h.sysctl(name) == "0" {
			return name + " is 0", setSysctl(name, 15000)
		}
	}
	const name = "user.max_user_namespaces"
	var most int
	_, _ = fmt.Sscan(h.sysctl(name), &most)
	return "a limit on their number, such as " + name + ", is reached", setSysctl(name, most+15000)
}

// setSysctl returns the step that changes a setting now and at each boot. Its file sorts after the numbered ones.
func setSysctl(name string, value int) string {
	return fmt.Sprintf("run: echo %s=%d | sudo tee %s && sudo sysctl -p %[3]s", name, value, "/etc/sysctl.d/mcp-sandbox-"+name+".conf")
}

// addProfile returns the step that gives this program an AppArmor profile, which confines nothing.
func (h host) addProfile(self, kept string) string {
	// A program that two profiles name gets neither. The package has one, which it leaves out on an older system.
	if self == "/usr/bin/mcp-sandbox" && h.has("/usr/share/mcp-sandbox/apparmor") {
		return "run: sudo dpkg-reconfigure mcp-sandbox"
	}
	programs := literal(self)
	if self != kept && filepath.IsAbs(kept) && !strings.HasPrefix(self, "/usr/") {
		programs = "/{" + literal(self[1:]) + "," + literal(kept[1:]) + "}"
	}
	name := fmt.Sprint("mcp-sandbox-", h.uid)
	profile := fmt.Sprintf(`abi <abi/4.0>, profile %s "%s" flags=(unconfined) { userns, }`, name, programs)
	return fmt.Sprintf(`run: printf '%%s\n' %s | sudo tee /etc/apparmor.d/%s && sudo apparmor_parser -r /etc/apparmor.d/%[2]s`, plain.Word(profile), name)
}

// literal spells a path so that AppArmor sees no pattern in it.
func literal(path string) string {
	var spelled strings.Builder
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || strings.IndexByte(`"'\*?[]{},^@#`, b) >= 0 {
			fmt.Fprintf(&spelled, `\x%02x`, b)
		} else {
			spelled.WriteByte(b)
		}
	}
	return spelled.String()
}

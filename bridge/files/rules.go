// Package files holds the rules for paths: which of this machine's files nobody can share, and which only the user
// can. It reads no policy.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/winpath"
)

// Rules know which of this machine's paths a server must not get. All their paths are resolved.
type Rules struct {
	Home        string
	Ours        []string // the state folder and this program
	Configs     []string // the clients' user configs
	PathFolders []string

	engines []string       // where container engines listen
	moved   func() []moved // looked for when first needed
	own     []string       // where one server's own files are
}

// NewRules surveys the machine. configs are the clients' user configs, and pathFolders the folders on PATH.
func NewRules(dir state.Dir, configs, pathFolders []string) *Rules {
	r := &Rules{Home: Resolve(dir.Home), Ours: []string{Resolve(dir.Root)}}
	if self, err := os.Executable(); err == nil {
		r.Ours = append(r.Ours, Resolve(self))
	}
	settings, _ := dir.Settings() // a launch has failed on a broken file before it gets here
	if socket, ok := strings.CutPrefix(settings.Engine, "unix://"); ok {
		r.engines = []string{Resolve(socket)}
	}
	r.engines = append(r.engines, Resolve("/var/run/docker.sock"), "/run/podman/podman.sock", fmt.Sprintf("/run/user/%d/docker.sock", os.Getuid()))
	resolveFolder := resolver()
	for _, c := range configs {
		// Both a link and the file behind it decide what the client reads.
		named := filepath.Join(resolveFolder(filepath.Dir(c)), filepath.Base(c))
		if peek.Exists(c) {
			r.Configs = append(r.Configs, Resolve(c))
		}
		r.Configs = slices.Compact(append(r.Configs, named))
	}
	r.moved = sync.OnceValue(func() []moved { return findMoved(r.Home, settings.Variables) })
	for _, f := range append([]string{filepath.Join(r.Home, "bin")}, pathFolders...) {
		if filepath.IsAbs(f) {
			r.PathFolders = append(r.PathFolders, Resolve(f))
		}
	}
	return r
}

// Owning returns the rules for a server whose own code or data is at these resolved paths. Single files there are not
// another program's, even in a dot-folder.
func (r *Rules) Owning(paths ...string) *Rules {
	owning := *r
	owning.own = slices.Concat(r.own, paths)
	return &owning
}

// Forbid says why nobody, not even the user, can share path.
func (r *Rules) Forbid(path string) error {
	switch {
	case OffDrive(path):
	case WithinAny(path, r.Ours):
		return errors.New("it belongs to mcp-sandbox itself")
	case Within(r.Home, path) && !SamePath(path, r.Home), filepath.Dir(path) == path:
		return errors.New("it holds the whole home folder or the whole system")
	case WithinAny(path, []string{"/proc", "/sys", "/dev", "/sandbox"}):
		return errors.New("a sandbox has its own")
	case slices.Contains([]string{"docker.sock", "podman.sock", "containerd.sock", "docker.raw.sock"}, filepath.Base(path)),
		!SamePath(path, r.Home) && holdsAny(path, r.engines):
		return errors.New("the engine's socket gives control of this machine")
	case hasShortName(path):
		return errors.New("it is spelt with a short (8.3) name, and rules go by long names")
	}
	return refuseOnWindows(path)
}

// Sensitive says why not even a read-only view of path can be inferred, be it a server's own code.
func (r *Rules) Sensitive(path string) error {
	// These are known in any place, such as a backup.
	inStore := slices.ContainsFunc(Components(path), func(name string) bool {
		return slices.Contains([]string{".ssh", ".aws", ".gnupg", ".kube"}, strings.ToLower(name))
	})
	switch {
	case inStore:
		return errors.New("it holds credentials")
	case OverlapsAny(path, r.Configs):
		return errors.New("it holds a client's config, with the credentials of its servers")
	case OverlapsAny(path, r.Ours):
		return errors.New("it holds mcp-sandbox's own files")
	}
	return r.refuseHolder(path)
}

// Refuse says why spelled, or what it leads to, needs the user's say-so. The home folder itself passes, because it
// is shared child by child.
func (r *Rules) Refuse(spelled string, mode fs.FileMode) error {
	path := Resolve(spelled)
	if err := r.Forbid(path); err != nil || SamePath(path, r.Home) {
		return err
	}
	if err := r.Sensitive(path); err != nil {
		return err
	}
	switch {
	case !mode.IsDir() && !mode.IsRegular():
		return errors.New("it is a socket or a device")
	case !Within(path, r.Home) && IsSystem(path, mode):
		return errors.New("it belongs to the system")
	}
	return r.refuseAppData(spelled, path, mode)
}

// RefuseNew is Refuse for a path that has not been granted before. PATH differs between launches, so a granted
// share is not refused for it later; the PATH folders in it become read-only.
func (r *Rules) RefuseNew(path string, mode fs.FileMode) error {
	err := r.Refuse(path, mode)
	if path = Resolve(path); err == nil && mode.IsDir() && !SamePath(path, r.Home) && holdsAny(path, r.PathFolders) {
		return errors.New("it holds programs on your PATH")
	}
	return err
}

// IsSystem reports whether path is the system's. Places where people keep their own folders are let through.
func IsSystem(path string, mode fs.FileMode) bool {
	if onWindows {
		return winpath.IsSystem(path)
	}
	path = strings.TrimPrefix(path, "/private")
	for _, parent := range strings.Fields("/tmp /var/tmp /var/www /var/home /var/mnt /run/media /usr/src /opt /mnt /media /srv /Volumes") {
		if Within(path, parent) {
			return SamePath(path, parent) || strings.HasPrefix(path, "/tmp/.") || Within(path, "/opt/homebrew")
		}
	}
	if Within(path, "/var/folders") { // macOS keeps each user's temporary folder three levels down
		return strings.Count(path, "/") < 6
	}
	if mode.IsRegular() && WithinAny(path, strings.Fields("/etc/ssl/certs /etc/pki/ca-trust /usr/share /usr/local/share")) {
		return false
	}
	return WithinAny(path, strings.Fields("/bin /boot /etc /lib /lib32 /lib64 /libx32 /nix /root /run /sbin /snap /usr /var /home/linuxbrew /Applications /Library /System"))
}

// Caution says why the user should think twice before sharing path, or returns nil for an ordinary file or folder.
func (r *Rules) Caution(path string) error {
	resolved := Resolve(path)
	info, err := os.Stat(resolved)
	switch {
	case err != nil:
		return err
	case SamePath(resolved, r.Home):
		return errors.New("it is your whole home folder")
	}
	if err := r.RefuseNew(path, info.Mode()); err != nil {
		return err
	}
	if slices.ContainsFunc(Components(resolved), IsHostExecuted) {
		return errors.New("programs on this machine run code from it")
	}
	if r.AppData(resolved) { // what has passed is harmless only to read
		return errors.New("it is a program's own code or certificate, which this machine relies on")
	}
	return nil
}

// IsHostExecuted reports whether this system takes name for one of HostExecuted.
func IsHostExecuted(name string) bool {
	return slices.ContainsFunc(HostExecuted(), func(listed string) bool { return SamePath(name, listed) })
}

// HostExecuted lists the names in a folder that editors, shells, git and clients run code from, or that choose the
// secrets which a wrapper fetches.
func HostExecuted() []string {
	return []string{
		".git", ".envrc", ".vscode", ".cursor", ".codex", ".claude", ".gemini", ".zed", ".mcp.json", "mcp.json", "*.code-workspace",
		".agents", ".amazonq", ".continue", ".devin", ".junie", ".kilo", ".kilocode", ".kiro", ".opencode", ".qwen", ".roo",
		"opencode.json", "opencode.jsonc", "kilo.json", "kilo.jsonc", ".infisical.json",
	}
}

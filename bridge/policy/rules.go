package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/internal/state"
)

// Rules know which of this machine's paths a server must not get. All their paths are resolved.
type Rules struct {
	home        string
	ours        []string // the state folder and this program
	configs     []string
	credentials []string
	engines     []string // where container engines listen
	pathFolders []string
}

// NewRules surveys the machine. configs are the clients' user configs, and pathFolders the folders on PATH.
func NewRules(dir state.Dir, configs, pathFolders []string) *Rules {
	r := &Rules{home: resolve(dir.Home), ours: []string{resolve(dir.Root)}}
	if self, err := os.Executable(); err == nil {
		r.ours = append(r.ours, resolve(self))
	}
	settings, _ := dir.Settings() // a launch has failed on a broken file before it gets here
	if socket, ok := strings.CutPrefix(settings.Engine, "unix://"); ok {
		r.engines = []string{resolve(socket)}
	}
	r.engines = append(r.engines, resolve("/var/run/docker.sock"), "/run/podman/podman.sock", fmt.Sprintf("/run/user/%d/docker.sock", os.Getuid()))
	for _, c := range configs {
		// Both a link and the file behind it decide what the client reads.
		r.configs = appendNew(r.configs, resolve(c), filepath.Join(resolve(filepath.Dir(c)), filepath.Base(c)))
	}
	for _, c := range credentialStores() {
		r.credentials = append(r.credentials, resolve(filepath.Join(r.home, filepath.FromSlash(c))))
	}
	for _, f := range append([]string{filepath.Join(r.home, "bin")}, pathFolders...) {
		if filepath.IsAbs(f) {
			r.pathFolders = appendNew(r.pathFolders, resolve(f))
		}
	}
	return r
}

// credentialStores lists, from the home folder, where secrets and start-up files that hold them are kept.
func credentialStores() []string {
	stores := strings.Fields(`.ssh .aws .gnupg .kube .azure .docker .password-store .pki .mozilla .thunderbird .oci .terraform.d
		.netrc .npmrc .pypirc .pgpass .my.cnf .git-credentials .vault-token .Xauthority .claude.json .claude/.credentials.json
		.codex/auth.json .gemini/oauth_creds.json .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
		.bashrc .bash_profile .profile .zshrc .zshenv .zprofile .bash_history .zsh_history
		.config/gcloud .config/gh .config/op .config/git/credentials .config/containers/auth.json .config/rclone .config/sops
		.config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge .config/vivaldi .config/mozilla
		.local/share/keyrings .local/share/kwalletd .var/app snap
		Library/Keychains Library/Cookies Library/Safari
		AppData/Roaming/Mozilla AppData/Roaming/gcloud AppData/Roaming/Microsoft AppData/Local/Microsoft
		AppData/Local/Google/Chrome AppData/Local/BraveSoftware`)
	for _, browser := range []string{"Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc"} {
		stores = append(stores, "Library/Application Support/"+browser)
	}
	return stores
}

// forbid says why nobody, not even the user, can share path.
func (r *Rules) forbid(path string) error {
	switch {
	case withinAny(path, r.ours):
		return errors.New("it belongs to mcp-sandbox itself")
	case within(r.home, path) && !samePath(path, r.home), filepath.Dir(path) == path:
		return errors.New("it holds the whole home folder or the whole system")
	case withinAny(path, []string{"/proc", "/sys", "/dev", "/sandbox"}):
		return errors.New("a sandbox has its own")
	case slices.Contains([]string{"docker.sock", "podman.sock", "containerd.sock", "docker.raw.sock"}, filepath.Base(path)),
		!samePath(path, r.home) && holdsAny(path, r.engines):
		return errors.New("the engine's socket gives control of this machine")
	}
	return nil
}

// sensitive says why not even a read-only view of path can be inferred.
func (r *Rules) sensitive(path string) error {
	inStore := slices.ContainsFunc(components(path), func(name string) bool {
		return slices.Contains([]string{".ssh", ".aws", ".gnupg", ".kube"}, strings.ToLower(name))
	})
	switch {
	case inStore, overlapsAny(path, r.credentials):
		return errors.New("it holds credentials")
	case overlapsAny(path, r.configs):
		return errors.New("it holds a client's config")
	case overlapsAny(path, r.ours):
		return errors.New("it holds mcp-sandbox's own files")
	}
	return nil
}

// refuse says why path, which is resolved, needs the user's say-so. The home folder itself passes, because it
// is shared child by child.
func (r *Rules) refuse(path string, mode fs.FileMode) error {
	if err := r.forbid(path); err != nil || samePath(path, r.home) {
		return err
	}
	if err := r.sensitive(path); err != nil {
		return err
	}
	switch {
	case !mode.IsDir() && !mode.IsRegular():
		return errors.New("it is a socket or a device")
	case mode.IsDir() && r.appData(path):
		return errors.New("it is a folder of settings and application data")
	case !within(path, r.home) && system(path, mode):
		return errors.New("it belongs to the system")
	}
	return nil
}

// refuseNew is refuse for a path that has not been granted before. PATH differs between launches, so a granted
// share is not refused for it later; the PATH folders in it become read-only.
func (r *Rules) refuseNew(path string, mode fs.FileMode) error {
	err := r.refuse(path, mode)
	if err == nil && mode.IsDir() && !samePath(path, r.home) && holdsAny(path, r.pathFolders) {
		return errors.New("it holds programs on your PATH")
	}
	return err
}

// appData reports whether path is in one of the home's dot-folders, Library or AppData, cloud drives aside.
func (r *Rules) appData(path string) bool {
	if !within(path, r.home) || samePath(path, r.home) {
		return false
	}
	if withinAny(path, []string{filepath.Join(r.home, "Library", "CloudStorage"), filepath.Join(r.home, "Library", "Mobile Documents")}) {
		return false
	}
	top, _, _ := strings.Cut(strings.TrimLeft(filepath.ToSlash(path[len(r.home):]), "/"), "/")
	return strings.HasPrefix(top, ".") || strings.EqualFold(top, "Library") || strings.EqualFold(top, "AppData")
}

// system reports whether path is the system's. Places where people keep their own folders are let through.
func system(path string, mode fs.FileMode) bool {
	if runtime.GOOS == "windows" {
		top, _, _ := strings.Cut(strings.ToLower(strings.TrimLeft(path[len(filepath.VolumeName(path)):], `\`)), `\`)
		return slices.Contains([]string{"windows", "program files", "program files (x86)", "programdata"}, top)
	}
	path = strings.TrimPrefix(path, "/private")
	for _, parent := range strings.Fields("/tmp /var/tmp /var/www /var/home /var/mnt /run/media /usr/src /opt /mnt /media /srv /Volumes") {
		if within(path, parent) {
			return samePath(path, parent) || strings.HasPrefix(path, "/tmp/.") || within(path, "/opt/homebrew")
		}
	}
	if within(path, "/var/folders") { // macOS keeps each user's temporary folder three levels down
		return strings.Count(path, "/") < 6
	}
	if mode.IsRegular() && withinAny(path, strings.Fields("/etc/ssl/certs /etc/pki/ca-trust /usr/share /usr/local/share")) {
		return false
	}
	return withinAny(path, strings.Fields("/bin /boot /etc /lib /lib32 /lib64 /libx32 /nix /root /run /sbin /snap /usr /var /home/linuxbrew /Applications /Library /System"))
}

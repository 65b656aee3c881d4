package plan

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
)

// ImageDefaults are how an image that is itself a server asks to be run.
type ImageDefaults struct {
	Entrypoint, Cmd []string
	Workdir         string
	User            Account // or the one that the entry's --user names
}

// Account is a user of an image. Its name is "" if the image does not list it.
type Account struct {
	Name, Home string
	UID, GID   int
}

// Image is what a sandbox has beyond the usual, when its image is itself the server.
type Image struct {
	User    Account      // with a name, the image's own lists of users and groups are kept
	Volumes []wire.Mount // the engine's own: Source is a name, or "" for a copy of the image's folder that is thrown away
	Scratch []string     // folders in memory, beside /tmp
	OpenDir bool         // the working directory is one of Volumes, and may be closed to User
}

// ErrNeedsEngine is the answer to an entry that runs an image on a backend that takes none.
var ErrNeedsEngine = hint.With(errors.New("an image runs only on the container backend"), "use --backend container for it")

// addImage adds what `docker run` would have started, inside our own isolation.
func (p *Plan) addImage(in *Inputs) error {
	if !in.Policy.Traits().Images {
		return ErrNeedsEngine
	}
	command, own := in.Invocation.Command, p.Platform.Defaults
	d := command.Docker
	in.ImageID = p.Platform.Image
	if d.Entrypoint != nil {
		own.Entrypoint, own.Cmd = unlessEmpty(*d.Entrypoint), nil
	}
	if len(command.Args) > 0 {
		own.Cmd = command.Args
	}
	p.Argv, p.Dir = slices.Concat(own.Entrypoint, own.Cmd), cmp.Or(d.Workdir, own.Workdir, "/")
	if len(p.Argv) == 0 {
		return hint.With(fmt.Errorf("the image %s names no command", d.Image), "put one after the image in the entry")
	}
	p.Image = &Image{Scratch: slices.Clone(d.Tmpfs)}
	if err := p.addVolumes(in, d); err != nil {
		return err
	}
	p.addImageUser(own.User)
	p.addWorkdir(own.User)
	return nil
}

// addVolumes adds the folders that the policy grants, at the places that the entry names, and the engine's volumes.
func (p *Plan) addVolumes(in *Inputs, d *launch.Docker) error {
	for _, b := range d.Binds {
		if _, err := os.Stat(in.onHost(b.Source)); err != nil {
			return hint.With(fmt.Errorf("the volume at %s: %w", b.Target, err), "create the folder, then: mcp-sandbox sandbox-all %s", p.Name)
		}
		p.Mounts = append(p.Mounts, in.view.Bind(in.onHost(b.Source), b.Target, b.ReadOnly)...)
	}
	for _, v := range d.Volumes {
		if v.Source != "" && in.Policy.Confinement() != "" {
			own := "mcp-sandbox-" + in.Machine.Dir.ID() + "-" + p.Name + "-" + v.Source
			p.note(fmt.Sprintf("a project's or a plugin's entry gets no volume of yours, so %s stands in for %s", own, v.Source))
			v.Source = own
		}
		p.Image.Volumes = append(p.Image.Volumes, wire.Mount{Source: v.Source, Path: v.Target, ReadOnly: v.ReadOnly && v.Source != ""})
	}
	return nil
}

// addImageUser decides whom the image runs as, and gives that user a home that can be written.
func (p *Plan) addImageUser(user Account) {
	image := p.Image
	home := cmp.Or(p.Env["HOME"], machine.ParseEnv(p.Platform.Env)["HOME"], user.Home)
	taken := slices.Contains(image.Scratch, home) || slices.ContainsFunc(p.Mounts, func(m policy.Mount) bool { return m.Path == home }) ||
		slices.ContainsFunc(image.Volumes, func(m wire.Mount) bool { return m.Path == home })
	// Root without capabilities cannot use the user's folders, and what it wrote there would not be the user's.
	asUser := user.UID == 0 && p.Platform.UID != 0 && len(p.Mounts) > 0 && runtime.GOOS == "linux"
	switch {
	case !strings.HasPrefix(home, "/") || home == "/" || home == "/tmp":
		home = "/tmp"
	case taken:
	case asUser && home == "/root":
		image.Scratch = append(image.Scratch, home) // the image's own is closed to others
	default:
		image.Volumes = append(image.Volumes, wire.Mount{Path: home}) // a writable copy of the image's
	}
	if image.User = user; asUser {
		image.User = Account{UID: p.Platform.UID, GID: p.Platform.GID}
	}
	image.User.Home = home
}

// addWorkdir makes the working directory a copy that is thrown away, so that it can be written as under `docker run --rm`.
// user is the one that the image expects to run as.
func (p *Plan) addWorkdir(user Account) {
	image := p.Image
	p.Dir = path.Clean(p.Dir)
	holds := func(folder string) bool { return under(p.Dir, path.Clean(folder)) }
	if p.Dir == "/" || slices.ContainsFunc(append([]string{"/tmp", "/dev", "/proc", "/sys", "/sandbox"}, image.Scratch...), holds) ||
		slices.ContainsFunc(p.Mounts, func(m policy.Mount) bool { return holds(m.Path) }) ||
		slices.ContainsFunc(image.Volumes, func(m wire.Mount) bool { return holds(m.Path) }) {
		return
	}
	image.Volumes, image.OpenDir = append(image.Volumes, wire.Mount{Path: p.Dir}), image.User.UID != user.UID
}

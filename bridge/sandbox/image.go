package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

func errNeedsEngine() error {
	return hint.With(errors.New("an image runs only on the container backend"), "use --backend container for it")
}

// planImage plans what `docker run` would have started, inside our own walls.
func (s *site) planImage(ctx context.Context, p *plan, view *policy.View) error {
	engine, ok := s.backend.(*container.Engine)
	if !ok {
		return errNeedsEngine()
	}
	if err := s.tryNewestImage(ctx, engine); err != nil {
		return err
	}
	d := s.entry.Shape.Docker
	own, err := engine.Defaults(ctx, s.platform.Image)
	if err != nil {
		return err
	}
	if d.Entrypoint != nil {
		own.Entrypoint, own.Cmd = slices.DeleteFunc([]string{*d.Entrypoint}, func(s string) bool { return s == "" }), nil
	}
	if len(s.entry.Shape.Args) > 0 {
		own.Cmd = s.entry.Shape.Args
	}
	if p.argv, p.dir = slices.Concat(own.Entrypoint, own.Cmd), cmp.Or(d.Workdir, own.Workdir, "/"); len(p.argv) == 0 {
		return hint.With(fmt.Errorf("the image %s names no command", d.Image), "put one after the image in the entry")
	}
	volumes, err := s.planVolumes(ctx, p, view, engine)
	if err != nil {
		return err
	}
	user, err := s.imageUser(ctx, engine, cmp.Or(d.User, own.User))
	if err != nil {
		return err
	}
	home := cmp.Or(p.env["HOME"], machine.ParseEnv(s.platform.Env)["HOME"], user.home)
	scratch := slices.Clone(d.Tmpfs)
	taken := slices.Contains(scratch, home) || slices.ContainsFunc(slices.Concat(p.mounts, volumes), func(m wire.Mount) bool { return m.Path == home })
	// Root without capabilities cannot use the user's folders, and what it wrote there would not be the user's.
	asUser := user.uid == 0 && s.platform.UID != 0 && len(p.mounts) > 0 && runtime.GOOS == "linux"
	switch {
	case !strings.HasPrefix(home, "/") || home == "/" || home == "/tmp":
		home = "/tmp"
	case taken:
	case asUser && home == "/root":
		scratch = append(scratch, home) // the image's own is closed to others
	default:
		volumes = append(volumes, wire.Mount{Path: home}) // a writable copy of the image's
	}
	if !asUser {
		s.platform.UID, s.platform.GID = user.uid, user.gid
	}
	p.adjust = func(outer *backend.Spec, inner *wire.Spec) {
		outer.Volumes, outer.Scratch = volumes, scratch
		set := func(key, value string) {
			inner.Process.Env = append(slices.DeleteFunc(inner.Process.Env, func(v string) bool { return strings.HasPrefix(v, key+"=") }), key+"="+value)
		}
		if set("HOME", home); !asUser && user.name != "" {
			set("USER", user.name)
			set("LOGNAME", user.name)
			for _, file := range []string{"/etc/passwd", "/etc/group"} {
				outer.Mounts = slices.DeleteFunc(outer.Mounts, func(m wire.Mount) bool { return m.Path == file })
				delete(inner.Inodes, file)
			}
		}
	}
	return nil
}

// planVolumes adds the folders that the policy grants, at the places that the entry names, and returns the volumes.
func (s *site) planVolumes(ctx context.Context, p *plan, view *policy.View, engine *container.Engine) ([]wire.Mount, error) {
	d := s.entry.Shape.Docker
	for _, b := range d.Binds {
		if _, err := os.Stat(s.onHost(b.Source)); err != nil {
			return nil, hint.With(fmt.Errorf("the volume at %s: %w", b.Target, err), "create the folder, then: mcp-sandbox sandbox-all %s", s.Name)
		}
		for _, m := range view.Bind(s.onHost(b.Source), b.Target, b.ReadOnly) {
			if m.Hidden {
				m.Source = s.furniture.standIn(m.Source)
			}
			p.mounts = append(p.mounts, wire.Mount{Source: m.Source, Path: m.Path, ReadOnly: m.ReadOnly})
		}
	}
	var volumes []wire.Mount
	for _, v := range d.Volumes {
		if v.Source != "" && s.policy.Project != "" {
			own := "mcp-sandbox-" + owner(s.machine.Dir) + "-" + s.Name + "-" + v.Source
			p.event(fmt.Sprintf("a project's entry gets no volume of yours, so %s stands in for %s", own, v.Source))
			v.Source = own
		}
		if v.Source != "" {
			if err := engine.CheckVolume(ctx, v.Source); err != nil {
				return nil, err
			}
		}
		volumes = append(volumes, wire.Mount{Source: v.Source, Path: v.Target, ReadOnly: v.ReadOnly && v.Source != ""})
	}
	return volumes, nil
}

// account is a user of an image. Its name is "" if the image does not list it.
type account struct {
	name, home string
	uid, gid   int
}

func (s *site) imageUser(ctx context.Context, engine *container.Engine, spec string) (account, error) {
	if spec == "" || spec == "root" || spec == "0" {
		return account{name: "root", home: "/root"}, nil
	}
	passwd, group, err := engine.Accounts(ctx, s.platform.Image, s.hooks.ID)
	if err != nil {
		return account{}, err
	}
	return findAccount(spec, passwd, group)
}

// findAccount reads USER or USER:GROUP, each a name or a number, as an engine does.
func findAccount(spec, passwd, group string) (account, error) {
	lookUp := func(file, key string) []string {
		for line := range strings.Lines(file) {
			if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= 4 && (fields[0] == key || fields[2] == key) {
				return fields
			}
		}
		return nil
	}
	var a account
	uid, gid, _ := strings.Cut(spec, ":")
	if fields := lookUp(group, gid); gid != "" && fields != nil {
		gid = fields[2]
	}
	if fields := lookUp(passwd, uid); len(fields) >= 6 {
		a.name, a.home, uid, gid = fields[0], fields[5], fields[2], cmp.Or(gid, fields[3])
	}
	user, userErr := strconv.ParseUint(uid, 10, 31)
	primary, groupErr := strconv.ParseUint(cmp.Or(gid, "0"), 10, 31)
	if userErr != nil || groupErr != nil {
		return a, hint.With(fmt.Errorf("the image has no user %s", spec), "correct --user in the entry")
	}
	a.uid, a.gid = int(user), int(primary)
	return a, nil
}

// tryNewestImage puts the registry's newest image of the tag on trial, if there is a trial.
func (s *site) tryNewestImage(ctx context.Context, engine *container.Engine) error {
	ref, old := s.entry.Shape.Docker.Image, s.platform
	// An image that was built here has no registry, and one of its name in any other would be a stranger's.
	if s.trial == nil || old.Digest == "" {
		return nil
	}
	newest, err := engine.Newest(ctx, ref, s.hooks.Progress)
	if err == nil {
		s.platform, err = engine.Platform(ctx, newest, s.hooks.Progress)
	}
	short := func(id string) string { return fmt.Sprintf("%s %.12s", ref, strings.TrimPrefix(id, "sha256:")) }
	image := s.platform.Image
	s.trial.Key, s.trial.From, s.trial.To = ref, short(old.Image), short(image)
	if image != old.Image {
		s.trial.Keep = func(ctx context.Context) error { return engine.Tag(ctx, image, ref) }
	}
	return err
}

// insidePort returns the server's port that a published one leads to.
func insidePort(shape launch.Shape, port uint16) uint16 {
	if shape.Docker != nil {
		for _, published := range shape.Docker.Ports {
			if published.Outside == port {
				return published.Inside
			}
		}
	}
	return port
}

package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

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

// planImageHome decides whom the image runs as, and gives that user a home that can be written.
func (s *site) planImageHome(p *plan, user account, volumes []wire.Mount) {
	home := cmp.Or(p.env["HOME"], machine.ParseEnv(s.platform.Env)["HOME"], user.home)
	scratch := slices.Clone(s.entry.Shape.Docker.Tmpfs)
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
		set("HOME", home)
		if !asUser && user.name != "" {
			set("USER", user.name)
			set("LOGNAME", user.name)
			for _, file := range []string{"/etc/passwd", "/etc/group"} {
				outer.Mounts = slices.DeleteFunc(outer.Mounts, func(m wire.Mount) bool { return m.Path == file })
				delete(inner.Inodes, file)
			}
		}
	}
}

package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/sandbox/furniture"
	"mcp-sandbox/bridge/wire"
)

// specs turns a plan into what the backend and the guest are told.
func (s *site) specs(p plan) (backend.Spec, wire.Spec, error) {
	rules := p.rules()
	inner := wire.Spec{Files: p.files, Network: rules.Mode != address.None, Ports: wire.Ports{Outward: rules.Ports("")}}
	if inner.Network {
		var err error
		if inner.CA, err = s.machine.Network().Authorities(); err != nil {
			return backend.Spec{}, inner, err
		}
	}
	inner.CA = append(inner.CA, p.trust...)
	inner.Process = wire.Process{Argv: p.argv, Env: s.environ(p, inner.CA != nil), Dir: cmp.Or(p.dir, wire.HomeDir), Writable: []string{"/tmp"}}
	if p.keeper != nil {
		p.keeper.Equip(&inner)
	}
	mounts := slices.Concat(s.furniture.Mounts(), []wire.Mount{{Source: p.home, Path: wire.HomeDir}})
	for _, m := range p.mounts {
		mounts = append(slices.DeleteFunc(mounts, func(old wire.Mount) bool { return old.Path == m.Path }), m)
	}
	slices.SortStableFunc(mounts, func(a, b wire.Mount) int { return cmp.Compare(a.Path, b.Path) })
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	inner.BootID, inner.Inodes = strings.TrimSpace(string(bootID)), map[string]uint64{}
	for _, m := range mounts {
		inode, mode, err := identify(m.Source)
		if err != nil {
			return backend.Spec{}, inner, fmt.Errorf("sharing %s: %w", m.Source, err)
		}
		inner.Inodes[m.Path] = inode
		if mode&os.ModeSocket != 0 {
			inner.Process.Sockets = append(inner.Process.Sockets, m.Path)
		} else if !m.ReadOnly {
			inner.Process.Writable = append(inner.Process.Writable, m.Path)
		}
	}
	outer := backend.Spec{
		ID: s.hooks.ID, Name: s.Name, Platform: s.platform, Runtime: cmp.Or(s.policy.Runtime, s.machine.Settings.Runtime),
		Mounts: mounts, Network: inner.Network, Workspace: s.machine.Dir.Path(scratchFolder),
		Memory: int64(p.limits.Memory), CPUs: p.limits.CPUs, Processes: p.limits.Processes,
	}
	if p.adjust != nil {
		p.adjust(&outer, &inner)
	}
	return outer, inner, nil
}

// environ returns all that a sandbox's process is told: the image's variables, the time zone and locale, and the plan's.
func (s *site) environ(p plan, extraCA bool) []string {
	env := map[string]string{}
	for _, v := range s.platform.Env {
		key, value, _ := strings.Cut(v, "=")
		env[key] = value
	}
	path := slices.Concat(p.path, []string{cmp.Or(env["PATH"], machine.SystemPath)})
	if own := p.env["PATH"]; own != "" && runtime.GOOS != "windows" {
		path = slices.Insert(path, len(p.path), own)
	}
	for _, key := range []string{"LANG", "LC_ALL", "TZ"} {
		if value := s.machine.Getenv(key); value != "" {
			env[key] = value
		}
	}
	if link, err := os.Readlink("/etc/localtime"); err == nil && env["TZ"] == "" {
		if _, zone, ok := strings.Cut(link, "zoneinfo/"); ok {
			env["TZ"] = zone
		}
	}
	if extraCA {
		// Node reads only the first, and Python only the others.
		env["NODE_EXTRA_CA_CERTS"], env["SSL_CERT_FILE"], env["REQUESTS_CA_BUNDLE"] = wire.CAFile, wire.CABundle, wire.CABundle
	}
	env["USER"], env["LOGNAME"] = furniture.User, furniture.User
	maps.Copy(env, p.env)
	// An entry's own values of these name places that are not in there.
	env["HOME"], env["PATH"] = wire.HomeDir, strings.Join(path, ":")
	for _, key := range []string{"TMPDIR", "TMP", "TEMP"} {
		delete(env, key)
	}
	if p.tmp != "" {
		env["TMPDIR"] = p.tmp
	}
	var list []string
	for _, key := range slices.Sorted(maps.Keys(env)) {
		list = append(list, key+"="+env[key])
	}
	return list
}

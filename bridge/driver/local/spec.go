package local

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/driver/local/rename"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/state"
)

// specs turns a plan into what the backend and the guest are told. trust is authorities beside the machine's.
func specs(ctx context.Context, m *machine.Machine, p *plan.Plan, trust []byte) (outer Spec, inner wire.Spec, err error) {
	outer = Spec{Name: p.Name, Platform: p.Platform, Memory: int64(p.Limits.Memory), CPUs: p.Limits.CPUs, Processes: p.Limits.Processes}
	if image := p.Image; image != nil {
		outer.Volumes, outer.Scratch = image.Volumes, image.Scratch
		outer.Platform.UID, outer.Platform.GID = image.User.UID, image.User.GID
	}
	shares := ruledShares(p)
	outer.Checked = len(shares) > 0
	if err := makeTemp(p.Temp); err != nil {
		return outer, inner, err
	}
	if outer.Mounts, err = mounts(ctx, m.Dir, p, wire.Hides(shares)); err != nil {
		return outer, inner, err
	}

	inner = wire.Spec{Files: p.Files, Ports: p.Ports, Remaining: p.TTL}
	if p.Network {
		if inner.CA, err = m.Network().Authorities(); err != nil {
			return outer, inner, err
		}
	}
	inner.CA = append(inner.CA, trust...)
	inner.Process = wire.Process{Argv: p.Argv, Env: Environ(m, p, inner.CA != nil), Dir: cmp.Or(p.Dir, wire.HomeDir), Writable: []string{"/tmp"}, Shares: shares, Watch: p.Watch}
	inner.Process.Temp, inner.Process.OpenDir = plan.Inside(p.Temp), p.Image != nil && p.Image.OpenDir
	openForLogs(p.Logs, &outer, &inner.Process.Beside)
	slices.SortStableFunc(outer.Mounts, byPath)
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	inner.BootID, inner.Inodes, inner.Devices = strings.TrimSpace(string(bootID)), map[string]uint64{}, map[string]uint64{}
	err = describeMounts(&inner, outer.Mounts)
	return outer, inner, err
}

func byPath(a, b wire.Mount) int { return cmp.Compare(a.Path, b.Path) }

// describeMounts tells the guest what each mount must be, and what the server may do with it.
func describeMounts(inner *wire.Spec, mounts []wire.Mount) error {
	for _, m := range mounts {
		info, err := identify(m.Source)
		if err != nil {
			return fmt.Errorf("sharing %s: %w", m.Source, err)
		}
		inner.Devices[m.Path], inner.Inodes[m.Path], _ = numbers(info)
		mode := info.Mode()
		if mode&os.ModeSocket != 0 {
			inner.Process.Sockets = append(inner.Process.Sockets, m.Path)
		} else if !m.ReadOnly {
			inner.Process.Writable = append(inner.Process.Writable, m.Path)
		}
		if mode.IsRegular() && !m.ReadOnly {
			inner.Process.Beside.Files = append(inner.Process.Beside.Files, m.Path)
		}
	}
	return nil
}

// ruledShares returns the rules of the plan's mounts, parents first, or nothing if no call is to be checked.
func ruledShares(p *plan.Plan) (shares []wire.Share) {
	// The home has rules of its own, and some renames need the guest. A sandbox can do without those.
	if !hasRules(p) && (p.UserHome.Path == "" || p.Unchecked) {
		return nil
	}
	for _, m := range p.Mounts {
		if m.ReadOnly && !m.Rules.None() {
			m.Rules.ReadOnly = glob.New("")
		}
		shares = append(shares, wire.Share{Path: m.Path, Rules: m.Rules, Apart: m.Apart, Text: m.Text})
	}
	shares = append(shares, wire.Share{Path: wire.HomeDir})
	slices.SortStableFunc(shares, func(a, b wire.Share) int { return cmp.Compare(a.Path, b.Path) })
	return shares
}

// hasRules reports whether a mount has a rule that it does not hold by itself.
func hasRules(p *plan.Plan) bool {
	for _, m := range p.Mounts {
		if m.Ruled() {
			return true
		}
	}
	return false
}

// hostFiles returns what a rename between mounts goes by.
func hostFiles(outer Spec, inner wire.Spec) rename.Sandbox {
	files := rename.Sandbox{Mounts: slices.Clone(outer.Mounts), Inodes: inner.Inodes, Shares: inner.Process.Shares}
	for _, v := range outer.Volumes {
		files.Mounts = append(files.Mounts, wire.Mount{Path: v.Path})
	}
	for _, path := range outer.Scratch {
		files.Mounts = append(files.Mounts, wire.Mount{Path: path})
	}
	return files
}

// mounts returns all that a sandbox sees of this machine. Of two at one path, the later one stays.
func mounts(ctx context.Context, dir state.Dir, p *plan.Plan, hides bool) ([]wire.Mount, error) {
	given, err := openSupport(ctx, dir, p.Platform)
	if err != nil {
		return nil, err
	}
	all := append(given.mounts(), wire.Mount{Source: p.Home, Path: wire.HomeDir})
	if hides {
		all = append(all, given.standIns()...)
	}
	drop := func(path string) { all = slices.DeleteFunc(all, func(m wire.Mount) bool { return m.Path == path }) }
	for _, m := range p.Mounts {
		if drop(m.Path); m.Text != "" {
			if m.Source, err = given.script(m.Text); err != nil {
				return nil, err
			}
		} else if m.Hidden {
			m.Source = given.standIn(m.Source)
		}
		all = append(all, wire.Mount{Source: m.Source, Path: m.Path, ReadOnly: m.ReadOnly})
	}
	for name, text := range p.Scripts { // mounts, as nothing in wire.RunDir can be run
		source, err := given.script(text)
		if err != nil {
			return nil, err
		}
		all = append(all, wire.Mount{Source: source, Path: path.Join(plan.ScriptDir, name), ReadOnly: true})
	}
	if p.Image != nil && p.Image.User.Name != "" {
		drop("/etc/passwd")
		drop("/etc/group")
	}
	return all, nil
}

// Environ returns all that a sandbox's process is told: the image's variables, the time zone and locale, and the plan's.
func Environ(m *machine.Machine, p *plan.Plan, extraCA bool) []string {
	env := machine.Env{}
	for _, v := range p.Platform.Env {
		key, value, _ := strings.Cut(v, "=")
		env[key] = value
	}
	path := slices.Concat(p.Path, []string{cmp.Or(env["PATH"], machine.SystemPath)})
	if own := p.Env["PATH"]; own != "" && runtime.GOOS != "windows" {
		path = slices.Insert(path, len(p.Path), own)
	}
	if len(p.Scripts) > 0 && !slices.Contains(path, plan.ScriptDir) { // last, so that the image's own programs count
		path = append(path, plan.ScriptDir)
	}
	for _, key := range []string{"LANG", "LC_ALL", "TZ"} {
		if value := m.Given.Get(key); value != "" {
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
	env["USER"], env["LOGNAME"] = userName, userName
	maps.Copy(env, p.Env)
	// An entry's own values of these name places that are not in there.
	env["HOME"], env["PATH"] = cmp.Or(p.Platform.Home, wire.HomeDir), strings.Join(path, ":")
	for _, key := range []string{"TMPDIR", "TMP", "TEMP"} {
		delete(env, key)
	}
	if p.Tmp != "" {
		env["TMPDIR"] = p.Tmp
	}
	if p.Image != nil {
		env["HOME"] = p.Image.User.Home
		if name := p.Image.User.Name; name != "" {
			env["USER"], env["LOGNAME"] = name, name
		}
	}
	return env.List()
}

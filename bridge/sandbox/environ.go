package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/wire"
)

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
	env["USER"], env["LOGNAME"] = userName, userName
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

// inside returns where a path of the host is in a sandbox. That is the same place, except that C:\a is /c/a.
func inside(path string) string {
	volume := filepath.VolumeName(path)
	if volume == "" {
		return path
	}
	return "/" + strings.ToLower(strings.Trim(filepath.ToSlash(volume), "/:")) + filepath.ToSlash(path[len(volume):])
}

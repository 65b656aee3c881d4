package policy

import (
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy/endpoint"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/internal/lazy"
)

// Invocation is a server as its client launches it. For sandbox-all, its strings have the client's variables expanded
// where their value is certain, and left as ${...} where only the launch will tell.
type Invocation struct {
	Command     launch.Command
	Env         map[string]string // the server's variables; the value is "" where it is not known
	Dir         string            // the working directory, if it is known
	NamesDir    bool              // the entry itself sets Dir
	Project     string            // the project, for an entry in a project's config
	Config      string            // the config file
	CallTimeout time.Duration     // the entry's own timeout for tool calls
	Plugin      plugin.Launch     // the plugin or extension that it comes with, if any
	KeepsLogins bool              // its own data is to be copied even with credentials in it: see userdata.HadItsLogins
}

// byStranger reports whether the entry is a project's or a plugin's.
func (e Invocation) byStranger() bool { return e.Project != "" || e.Plugin.Root != "" }

// pathless reports whether a variable's value must not be searched for grants.
func pathless(key string) bool {
	return slices.Contains([]string{"PATH", "HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "SHELL", "TMPDIR", "TEMP", "TMP", "DOCKER_HOST", "NO_PROXY"}, strings.ToUpper(key))
}

// values returns the arguments and the variables' values that may name paths or hosts.
func (e Invocation) values() []string {
	if e.Command.Kind == launch.Image {
		return e.Command.Mentions() // the paths in its arguments and variables are the container's
	}
	e = e.asServerSees()
	values := slices.Concat(e.Command.Options, e.Command.Args, e.Command.Mentions())
	for _, key := range slices.Sorted(maps.Keys(e.Env)) {
		if !pathless(key) {
			values = append(values, e.Env[key])
		}
	}
	return values
}

var (
	optionPrefix = lazy.Regexp(`^--?[\w.-]+=`)
	fileScheme   = lazy.Regexp(`^(file://|file:|sqlite[\w+]*:///?|duckdb:///?)`)
)

// spelling is a part of a value that may be a path. Start and End are its place in the value.
type spelling struct {
	Text       string
	Start, End int
}

// spellings finds the paths that value may hold: itself, an option's value, a file URL, or a list.
func spellings(value string) []spelling {
	start := len(optionPrefix().FindString(value))
	if scheme := fileScheme().FindString(value[start:]); scheme != "" {
		start += len(scheme)
		raw, _, _ := strings.Cut(value[start:], "?")
		text, err := url.PathUnescape(raw)
		if err != nil {
			return nil
		}
		if onDrive := strings.TrimPrefix(text, "/"); filepath.VolumeName(onDrive) != "" && filepath.IsAbs(onDrive) { // file:///C:/a
			text = onDrive
		}
		// sqlite:///tmp/x.db is written for both a relative and an absolute path.
		if files.Absolute(text, "/", "/") == "" && strings.HasSuffix(scheme, "///") && !strings.HasPrefix(text, "${") {
			text, start, raw = "/"+text, start-1, "/"+raw
		}
		return []spelling{{text, start, start + len(raw)}}
	}
	found := []spelling{{value[start:], start, len(value)}}
	for _, separator := range []string{",", string(filepath.ListSeparator)} {
		items := strings.Split(value[start:], separator)
		if len(items) < 2 || slices.ContainsFunc(items, func(s string) bool { return files.Absolute(strings.TrimSpace(s), "/", "/") == "" }) {
			continue
		}
		at := start
		for _, item := range items {
			text := strings.TrimSpace(item)
			from := at + strings.Index(item, text)
			found = append(found, spelling{text, from, from + len(text)})
			at += len(item) + 1
		}
	}
	return found
}

var (
	urlInText = lazy.Regexp(`([A-Za-z][\w+.-]*)://(?:[^/?#\s"']*@)?([^/?#\s"'@;]+)`)
	hostPort  = lazy.Regexp(`^(localhost|[\w-]+(\.[\w-]+)+):\d{2,5}$`)
)

// hosts returns all the hosts that the entry names.
func (e Invocation) hosts() []network.Host {
	seen := e.asServerSees()
	hosts := appendNew(e.plainHosts(), endpoint.Apart(seen.Command.Args, seen.Env)...)
	for _, value := range e.values() {
		hosts = appendNew(hosts, endpoint.Implied(value)...)
	}
	return hosts
}

// plainHosts returns the hosts in the entry's URLs, HOST:PORT values, and pairs of variables such as PGHOST and PGPORT.
func (e Invocation) plainHosts() []network.Host {
	e = e.asServerSees()
	var hosts []network.Host
	add := func(s string, port uint16) {
		if h, err := network.Parse(s); err == nil && !strings.HasPrefix(h.Name, "*") {
			if h.Port == 0 {
				h.Port = port
			}
			if h.Port != 0 {
				hosts = appendNew(hosts, h)
			}
		}
	}
	callbacks := e.callbacks()
	for _, value := range e.values() {
		if slices.Contains(callbacks, value) {
			continue
		}
		for _, m := range urlInText().FindAllStringSubmatch(value, -1) {
			scheme, _, _ := strings.Cut(strings.ToLower(m[1]), "+")
			for host := range strings.SplitSeq(m[2], ",") {
				add(host, usualPort(scheme))
			}
		}
		if bare := optionPrefix().ReplaceAllString(value, ""); hostPort().MatchString(bare) {
			add(bare, 0)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(e.Env)) {
		prefix, ok := strings.CutSuffix(key, "HOST")
		if !ok || prefix == "" || pathless(key) {
			continue
		}
		if port := e.Env[prefix+"PORT"]; port != "" {
			add(e.Env[key]+":"+port, 0)
		} else {
			add(e.Env[key], usualPort(strings.ToLower(strings.Trim(prefix, "_"))))
		}
	}
	return hosts
}

func usualPort(service string) uint16 {
	return map[string]uint16{
		"http": 80, "ws": 80, "https": 443, "wss": 443, "pg": 5432, "postgres": 5432, "postgresql": 5432,
		"mysql": 3306, "mariadb": 3306, "redis": 6379, "rediss": 6379, "mongodb": 27017, "mongo": 27017,
		"mssql": 1433, "sqlserver": 1433, "amqp": 5672, "amqps": 5671, "bolt": 7687, "neo4j": 7687,
		"mqtt": 1883, "mqtts": 8883, "nats": 4222, "imaps": 993, "smtps": 465, "ldaps": 636,
	}[service]
}

var (
	callbackName = lazy.Regexp(`(?i)redirect|callback`)
	loopbackURL  = lazy.Regexp(`(?i)^https?://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)`)
)

// callbacks returns the values that say where the server itself listens for a sign-in. To grant one as a host would
// give that port to the guest, and the server could not have it.
func (e Invocation) callbacks() (values []string) {
	for key, value := range e.Env {
		if callbackName().MatchString(key) && loopbackURL().MatchString(value) {
			values = append(values, value)
		}
	}
	for i, arg := range e.Command.Args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined || !strings.HasPrefix(name, "-") {
			name, value = e.Command.Args[max(i-1, 0)], arg
		}
		if strings.HasPrefix(name, "-") && callbackName().MatchString(name) && loopbackURL().MatchString(value) {
			values = append(values, arg)
		}
	}
	return values
}

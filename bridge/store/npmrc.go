package store

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

// Npmrc is the user's npm configuration.
type Npmrc map[string]string

var npmVariable = lazy.Regexp(`\$\{([^}?]+)\??\}`)

// ReadNpmrc reads the files, each overriding those before it, and then npm's variables in environ.
func ReadNpmrc(environ map[string]string, files ...string) (Npmrc, error) {
	rc := Npmrc{"registry": "https://registry.npmjs.org/"} // npm's default, which some networks resolve to a mirror
	for _, path := range files {
		data, err := os.ReadFile(path)
		if err != nil {
			continue // as npm does
		}
		options := ini.LoadOptions{KeyValueDelimiters: "=", SkipUnrecognizableLines: true, SpaceBeforeInlineComment: true, IgnoreContinuation: true}
		file, err := ini.LoadSources(options, data)
		if err != nil { // its text may quote a token
			return nil, hint.With(fmt.Errorf("%s cannot be read as npm's settings", path), "correct that file")
		}
		for _, key := range file.Section("").Keys() {
			rc[key.Name()] = npmVariable().ReplaceAllStringFunc(key.Value(), func(v string) string {
				return environ[npmVariable().FindStringSubmatch(v)[1]]
			})
		}
	}
	for name, value := range environ {
		if key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_"); ok && value != "" {
			if !strings.HasPrefix(key, "//") {
				rc[strings.ReplaceAll(key, "_", "-")] = value
			} else {
				rc[name[len("npm_config_"):]] = value
			}
		}
	}
	return rc, nil
}

func isRegistry(key string) bool {
	return key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
}

// Hosts returns the configured registries, which an install may reach wherever they are.
func (rc Npmrc) Hosts() []address.Host {
	var hosts []address.Host
	for key, value := range rc {
		if isRegistry(key) {
			hosts = append(hosts, hostsOf(value)...)
		}
	}
	return hosts
}

// hostsOf returns the hosts of those URLs that have one, each with its port.
func hostsOf(urls ...string) []address.Host {
	var hosts []address.Host
	for _, value := range urls {
		u, err := url.Parse(value)
		if err != nil {
			continue
		}
		port := cmp.Or(u.Port(), "443")
		if u.Scheme == "http" {
			port = cmp.Or(u.Port(), "80")
		}
		if h, err := address.Parse(strings.TrimSuffix(u.Host, ":"+u.Port()) + ":" + port); err == nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// render returns the settings that an install needs, with or without the credentials, and in either case those.
func (rc Npmrc) render(credentials bool) (file []byte, secrets []string) {
	for _, key := range slices.Sorted(maps.Keys(rc)) {
		value := rc[key]
		switch {
		case strings.HasPrefix(key, "//") && !strings.HasSuffix(key, "file"):
			if secrets = append(secrets, value); !credentials {
				continue
			}
		case isRegistry(key):
			if u, err := url.Parse(value); err == nil && u.User != nil {
				password, _ := u.User.Password()
				if secrets = append(secrets, cmp.Or(password, u.User.Username())); !credentials {
					u.User = nil
					value = u.String()
				}
			}
		case !slices.Contains([]string{"strict-ssl", "ca", "before", "min-release-age", "legacy-peer-deps", "replace-registry-host"}, key):
			continue
		}
		file = fmt.Appendf(file, "%s=%q\n", key, strings.ReplaceAll(value, `\n`, "\n"))
	}
	return file, secrets
}

// WithoutCredentials returns the settings that may be shown to code that is not trusted.
func (rc Npmrc) WithoutCredentials() Npmrc {
	public := maps.Clone(rc)
	for key, value := range rc {
		if strings.HasPrefix(key, "//") {
			delete(public, key)
		} else if u, err := url.Parse(value); err == nil && isRegistry(key) {
			u.User = nil
			public[key] = u.String()
		}
	}
	return public
}

// Variables returns the registries as npm's variables.
func (rc Npmrc) Variables() map[string]string {
	variables := map[string]string{}
	for key, value := range rc {
		if isRegistry(key) {
			variables["npm_config_"+key] = value
		}
	}
	return variables
}

// RegistryOf returns the registry that a package comes from.
func (rc Npmrc) RegistryOf(spec string) string {
	scope, _, _ := strings.Cut(launch.PackageName(spec), "/")
	if registry := rc[scope+":registry"]; registry != "" {
		return registry
	}
	return rc["registry"]
}

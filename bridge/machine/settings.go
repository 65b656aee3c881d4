package machine

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Setting is one key of `config`.
type Setting struct {
	Key      string
	field    func(*state.Settings) *string
	fallback string
	check    func(value *string) error // may respell the value
}

// Settings returns every setting that a user can change by name.
func Settings() []Setting {
	type s = state.Settings
	return []Setting{
		{"backend", func(s *s) *string { return &s.Backend }, backend.Auto, func(v *string) error { return backend.Check(*v) }},
		{"engine", func(s *s) *string { return &s.Engine }, "", func(v *string) error { return CheckEngine(*v) }},
		{"runtime", func(s *s) *string { return &s.Runtime }, "", nil},
		{"images.node", func(s *s) *string { return &s.Images.Node }, s{}.NodeImage(), nil},
		{"images.python", func(s *s) *string { return &s.Images.Python }, s{}.PythonImage(), nil},
		{"images.browser", func(s *s) *string { return &s.Images.Browser }, s{}.BrowserImage(), nil},
		{"node", func(s *s) *string { return &s.Node }, "", checkFile},
		{"vm_kernel", func(s *s) *string { return &s.VMKernel }, "", checkFile},
		{"vm_emulate", func(s *s) *string { return (*string)(&s.VMEmulate) }, "false", func(v *string) error { return new(state.Switch).UnmarshalText([]byte(*v)) }},
		{"registry", func(s *s) *string { return &s.Registry }, "", checkURL("http", "https")},
		{"python_index", func(s *s) *string { return &s.PythonIndex }, "", checkURL("http", "https")},
		{"netrc_hosts", func(s *s) *string { return &s.NetrcHosts }, "", checkHosts},
		{"proxy", func(s *s) *string { return &s.Proxy }, "", checkURL("http", "https", "socks5", "socks5h")},
		{"no_proxy", func(s *s) *string { return &s.NoProxy }, "", nil},
		{"ca", func(s *s) *string { return &s.CA }, "", checkFile},
	}
}

// SettingCalled returns the setting with that key.
func SettingCalled(key string) (Setting, error) {
	var keys []string
	for _, s := range Settings() {
		if keys = append(keys, s.Key); s.Key == key {
			return s, nil
		}
	}
	return Setting{}, fmt.Errorf("there is no setting %q; there are %s", key, strings.Join(keys, ", "))
}

// Get returns the value in force, without any password in it.
func (s Setting) Get(settings state.Settings) string {
	value := cmp.Or(*s.field(&settings), s.fallback)
	if at := strings.LastIndexByte(value, '@'); at >= 0 && (s.Key == "proxy" || s.Key == "registry" || s.Key == "python_index") {
		scheme, _, found := strings.Cut(value[:at], "://")
		if !found {
			return "***" + value[at:]
		}
		return scheme + "://***" + value[at:]
	}
	return value
}

// Set checks and stores a value. An empty one restores the default.
func (s Setting) Set(settings *state.Settings, value string) error {
	if value != "" && s.check != nil {
		if err := s.check(&value); err != nil {
			return fmt.Errorf("%s: %w", s.Key, err)
		}
	}
	*s.field(settings) = value
	return nil
}

func checkFile(path *string) (err error) {
	if *path, err = filepath.Abs(*path); err != nil {
		return err
	}
	info, err := os.Stat(*path)
	if err == nil && info.IsDir() {
		return errors.New("it must be a file, not a folder")
	}
	return err
}

func checkHosts(list *string) error {
	for _, host := range strings.Fields(strings.ReplaceAll(*list, ",", " ")) {
		if u, err := url.Parse("https://" + host); err != nil || u.Host != host || strings.Contains(host, "*") {
			return errors.New("it must be a list of HOST or HOST:PORT, with commas between")
		}
	}
	return nil
}

func checkURL(schemes ...string) func(*string) error {
	return func(value *string) error {
		if u, err := url.Parse(*value); err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme) {
			return fmt.Errorf("it must be a URL that starts with %s://", strings.Join(schemes, ":// or "))
		}
		return nil
	}
}

// CheckEngine refuses an engine on another machine, whose folders would be shared in place of the user's.
func CheckEngine(engine string) error {
	u, err := url.Parse(engine)
	if err == nil && (u.Scheme == "unix" || u.Scheme == "npipe") {
		return nil
	}
	if err == nil && u.Scheme == "tcp" {
		if name, _ := network.Name(u.Hostname()); name == network.Localhost {
			return nil
		}
	}
	return hint.With(errors.New("the container engine must be on this machine, at a unix://, npipe:// or loopback tcp:// address"),
		"mcp-sandbox config set engine ADDRESS")
}

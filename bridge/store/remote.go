package store

import (
	"context"
	"maps"
	"net/url"
	"os"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/state"
)

// Records returns shell patterns for the files in a job's folder that a remote Run must bring back. Of those in a
// bin folder, only the names count.
func (s Store) Records() string {
	if s.Shape.Kind == launch.NPM {
		return "package-lock.json"
	}
	return "venv/pyvenv.cfg venv/bin/* venv/lib/*/site-packages/*.dist-info/RECORD venv/lib/*/site-packages/*.dist-info/direct_url.json"
}

// InstallRemote installs the packages on another machine, which keeps nothing for the next launch. The versions
// are the pinned ones. With record, a first install pins them. With a trial, they are the newest, as for Try.
func (s Store) InstallRemote(ctx context.Context, record bool, trial *Trial) (Installed, error) {
	old, err := s.readPin()
	if err != nil {
		return Installed{}, err
	}
	dir, err := os.MkdirTemp("", "mcp-sandbox-")
	if err != nil {
		return Installed{}, err
	}
	defer RemoveAll(dir)
	if trial != nil {
		fresh, err := s.fill(ctx, dir, pin{})
		if s.compare(trial, old, fresh); err != nil {
			trial.To = ""
		}
		return s.installed(fresh), err
	}
	p, err := s.fill(ctx, dir, old)
	if err != nil || !record || old.Packages != nil {
		return s.installed(p), err
	}
	unlock, err := s.State.Lock(ctx, "store-"+s.key())
	if err != nil {
		return Installed{}, err
	}
	defer unlock()
	if other, err := s.readPin(); err != nil || other.Packages != nil {
		return s.installed(p), err
	}
	return s.installed(p), state.WriteTOML(s.path("pin.toml"), p)
}

// WithoutLogins leaves out those of .netrc.
func (x Indexes) WithoutLogins() Indexes {
	x.logins = nil
	return x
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

package state

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
)

const settingsFormat = 1

// Settings hold what applies to every server, and what was learnt of this machine by sandbox-all, because
// a launch obeys no variable.
type Settings struct {
	Format   int    `toml:"format"`
	Backend  string `toml:"backend,omitempty" comment:"For servers that are sandboxed from now on: auto, or one that mcp-sandbox run --help lists."`
	Engine   string `toml:"engine,omitempty" comment:"Address of the Docker or Podman engine."`
	Rootless bool   `toml:"rootless,omitempty" comment:"What the engine last said of itself."`
	Runtime  string `toml:"runtime,omitempty" comment:"The engine's runtime, such as runsc."`
	Node     string `toml:"node,omitempty" comment:"The Node.js that runs servers which have no image."`

	VMKernel  string `toml:"vm_kernel,omitempty" comment:"The kernel that the vm backend boots. Without it, this machine's own."`
	VMEmulate Switch `toml:"vm_emulate,omitempty" comment:"Whether the vm backend may emulate a processor where KVM does not work."`

	Registry    string `toml:"registry,omitempty" comment:"The npm registry. Without it, ~/.npmrc decides."`
	PythonIndex string `toml:"python_index,omitempty" comment:"The index of Python packages. Without it, uv.toml decides."`
	NetrcHosts  string `toml:"netrc_hosts,omitempty" comment:"Hosts whose login in ~/.netrc an install may use, beside those of your indexes."`
	Proxy       string `toml:"proxy,omitempty" comment:"Proxy for sandboxes' connections to the internet."`
	NoProxy     string `toml:"no_proxy,omitempty" comment:"Hosts that are dialled without the proxy."`
	CA          string `toml:"ca,omitempty" comment:"PEM file of extra certificate authorities that sandboxes trust."`

	PathFolders []string `toml:"path_folders,omitempty,multiline" comment:"Folders on your PATH, which no server gets unasked."`

	Variables map[string]string `toml:"variables,omitempty" comment:"Your shell's variables that launches need, as sandbox-all or update last saw them."`

	Images  Images            `toml:"images,omitempty"`
	Digests map[string]string `toml:"digests,omitempty" comment:"What each image was when first used. Delete a line to follow its tag again."`
}

// Switch is a setting that is "true" or "false". In the file it needs no quotes.
type Switch string

// On reports whether it is "true".
func (s Switch) On() bool { return s == "true" }

// UnmarshalText refuses any other word.
func (s *Switch) UnmarshalText(text []byte) error {
	if *s = Switch(text); !s.On() && *s != "false" {
		return errors.New("it must be true or false")
	}
	return nil
}

// Images are the default container images, by what they must hold.
type Images struct {
	Node    string `toml:"node,omitempty"`
	Browser string `toml:"browser,omitempty"`
	Python  string `toml:"python,omitempty"`
}

// NodeImage returns the image for npm packages and scripts.
func (s Settings) NodeImage() string { return cmp.Or(s.Images.Node, "node:22-bookworm") }

// PythonImage returns the image for Python packages and scripts. It must have uv, and git for packages from git.
func (s Settings) PythonImage() string {
	return cmp.Or(s.Images.Python, "ghcr.io/astral-sh/uv:python3.13-trixie")
}

// BrowserImage returns the image for servers that drive a browser. It holds Node and Chromium.
func (s Settings) BrowserImage() string {
	return cmp.Or(s.Images.Browser, "mcr.microsoft.com/playwright:v1.64.1-noble")
}

// SettingsPath returns the settings file.
func (d Dir) SettingsPath() string { return d.Path("settings.toml") }

// Settings reads the settings. A missing file gives the defaults.
func (d Dir) Settings() (Settings, error) {
	var s Settings
	if err := ReadTOML(d.SettingsPath(), settingsFormat, &s); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Settings{}, err
	}
	return s, nil
}

// UpdateSettings changes the settings under a lock.
func (d Dir) UpdateSettings(ctx context.Context, change func(*Settings) error) error {
	unlock, err := d.Lock(ctx, "settings")
	if err != nil {
		return err
	}
	defer unlock()
	s, err := d.Settings()
	if err != nil {
		return err
	}
	if err := change(&s); err != nil {
		return err
	}
	s.Format = settingsFormat
	return WriteTOML(d.SettingsPath(), s)
}

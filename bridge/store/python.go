package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/wipe"
)

const venv = wire.StoreDir + "/venv"

// title names what a Python store holds, for people.
func (s Store) title() string {
	if s.Command.Kind == launch.PyPI {
		return launch.DistributionName(s.Command.Packages[0])
	}
	return filepath.Base(s.Source.Origin)
}

// uvInstall is one install of a Python environment.
type uvInstall struct {
	Store
	job        Job // what all its steps share
	loginProxy loginProxy
	options    []string // where and how to find packages
	dry        bool     // versions are chosen, and nothing is installed
}

func (s Store) installPython(ctx context.Context, dir string, p versions) (versions, error) {
	u := &uvInstall{Store: s, job: Job{Dir: dir, Env: uvEnvironment()}}
	closeProxy, err := u.findIndexes()
	if err != nil {
		return p, err
	}
	defer closeProxy()
	fmt.Fprintf(s.Progress, "installing %s\n", s.title())
	if err := u.fill(ctx, p); err != nil {
		return p, err
	}
	found, err := readVenv(dir, "venv")
	if err == nil && p.Packages == nil {
		p, err = found.versions(s.Command, u.loginProxy.restore)
	}
	if err != nil {
		return p, fmt.Errorf("installing %s: %w", s.title(), err)
	}
	return p, nil
}

func uvEnvironment() []string {
	return []string{
		"VIRTUAL_ENV=" + venv, "UV_PROJECT_ENVIRONMENT=" + venv, "UV_PYTHON_INSTALL_DIR=" + wire.StoreDir + "/python",
		"UV_LINK_MODE=copy", "UV_NO_PROGRESS=1", "NO_COLOR=1", "UV_HTTP_RETRIES=1", "GIT_TERMINAL_PROMPT=0",
		"UV_CONCURRENT_INSTALLS=4", "UV_CONCURRENT_BUILDS=2", // threads count against the process limit
		"UV_COMPILE_BYTECODE=1", // launches cannot write it
	}
}

// findIndexes settles where packages come from. The entry's indexes come before the user's, as they do for uv.
func (u *uvInstall) findIndexes() (closeProxy func(), err error) {
	own, err := u.Indexes()
	if err != nil {
		return nil, err
	}
	py := u.Command.Python
	named := slices.Concat(py.Indexes, py.Links, []string{u.Command.Registry}, u.Source.Indexes)
	for _, spec := range slices.Concat(u.Command.Packages, u.Source.Packages) {
		if at := strings.Index(spec, "://"); at >= 0 {
			named = append(named, spec[strings.LastIndexAny(spec[:at], "@ ")+1:])
		}
	}
	for _, address := range slices.Concat(named, own.All()) {
		u.loginProxy.add(address, own)
	}
	for i, address := range named {
		named[i] = strings.TrimPrefix(launch.WithLogin(address, nil), "git+")
	}
	u.job.Hosts, u.job.Named = network.HostsOf(own.All()...), network.HostsOf(named...)
	proxied, closeProxy, err := u.loginProxy.open(func() (http.RoundTripper, error) { return u.Reach(u.job.Hosts, u.job.Named) })
	if err != nil {
		return nil, err
	}
	u.job.Hosts = append(u.job.Hosts, network.HostsOf(proxied...)...)
	add := func(option string, addresses ...string) {
		for _, address := range addresses {
			if address != "" {
				u.options = append(u.options, option+"="+u.loginProxy.redirect(address))
			}
		}
	}
	add("--index", slices.Concat(py.Indexes, own.Extra)...)
	add("--find-links", py.Links...)
	if u.Source.HasDefault {
		own.Default = ""
	}
	add("--default-index", cmp.Or(u.Command.Registry, own.Default))
	u.options = append(u.options, py.Resolve...)
	for _, option := range own.Resolve {
		name, _, _ := strings.Cut(option, "=")
		if !slices.ContainsFunc(py.Resolve, func(o string) bool { return strings.HasPrefix(o, name+"=") }) {
			u.options = append(u.options, option)
		}
	}
	return closeProxy, nil
}

var needsPython = lazy.Regexp(`does\s+not\s+satisfy\s+Python(>=\d+\.\d+)`)

// fill makes the environment. As uvx does, it takes a newer Python if a package turns out to need one.
func (u *uvInstall) fill(ctx context.Context, p versions) error {
	version := cmp.Or(u.Command.Version, u.Source.Version)
	output, err := u.fillWith(ctx, p, version)
	if m := needsPython().FindStringSubmatch(output); err != nil && m != nil && u.Command.Version == "" {
		output, err = u.fillWith(ctx, p, m[1])
	}
	if _, exited := errors.AsType[ExitError](err); exited {
		output = u.loginProxy.restore(output)
		advice := uvAdvice(output)
		if host := u.loginProxy.withheld; host != "" {
			advice = fmt.Sprintf("if it needs your login in ~/.netrc, add the host to those that get theirs: mcp-sandbox config set netrc_hosts %s; otherwise %s", host, advice)
		}
		doing := "installing"
		if u.dry {
			doing = "looking up"
		}
		return hint.With(fmt.Errorf("%s %s: %w\n%s", doing, u.title(), err, output), "%s", advice)
	}
	return err
}

func (u *uvInstall) fillWith(ctx context.Context, p versions, version string) (output string, err error) {
	job := u.job
	if version != "" {
		job.Env = append(slices.Clone(job.Env), "UV_PYTHON="+version)
	}
	job.Argv = []string{"uv", "venv", "--quiet", "--no-config", "--no-project", venv}
	wipe.Folder(filepath.Join(job.Dir, "venv"))
	if project := u.Source.Project; project != nil {
		defer wipe.Folder(job.Dir + draftSuffix)
		draft, err := project.draft(job.Dir+draftSuffix, u.loginProxy.redirect)
		if err != nil {
			return "", err
		}
		// The draft has no history to take a version from.
		job.Mounts, job.Env = []wire.Mount{draft}, append(job.Env, "SETUPTOOLS_SCM_PRETEND_VERSION=0.0.0")
		job.Argv = slices.Concat([]string{"uv", "sync", "--quiet", "--project", project.Inside(project.Dir)}, u.Command.Python.Sync, u.options)
	}
	if output, err = u.Run(ctx, job); err != nil {
		return output, err
	}
	specs := slices.Concat(u.Command.Packages, u.Source.Packages)
	if len(specs) == 0 {
		return "", nil
	}
	var constraints []string
	if u.Command.Kind == launch.PyPI {
		for _, locked := range p.Packages {
			if _, commit, fromGit := strings.Cut(locked, commitMark); fromGit {
				specs[0] = launch.AtRevision(specs[0], commit)
			} else {
				constraints = append(constraints, locked)
			}
		}
	}
	job = u.job
	job.Files = map[string][]byte{
		"requirements.txt": []byte(u.loginProxy.redirect(strings.Join(specs, "\n"))),
		"constraints.txt":  []byte(strings.Join(constraints, "\n")),
	}
	if job.Argv = []string{"uv", "pip", "install", "-r"}; u.dry {
		job.Argv = []string{"uv", "pip", "compile", "--no-header", "--no-annotate", "-o", wire.StoreDir + "/" + resolvedFile}
	}
	job.Argv = slices.Concat(job.Argv, []string{wire.RunDir + "/requirements.txt", "--quiet", "--no-config", "--python", venv,
		"-c", wire.RunDir + "/constraints.txt"}, pipOptions(u.options))
	return u.Run(ctx, job)
}

// pipOptions respells the options that `uv pip` has other names for.
func pipOptions(options []string) []string {
	respell := strings.NewReplacer("--no-build-package=", "--only-binary=", "--no-binary-package=", "--no-binary=")
	options = slices.Clone(options)
	for i, option := range options {
		options[i] = respell.Replace(option)
		if option == "--no-binary" {
			options[i] = "--no-binary=:all:"
		}
	}
	return options
}

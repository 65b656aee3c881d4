package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/hint"
)

// installNPM works in two sandboxes. The first downloads: it has the registry's credentials, and runs no code
// of any package. The second runs the install scripts, and has no credentials.
func (s Store) installNPM(ctx context.Context, dir string, p versions) (versions, error) {
	rc, err := s.Npmrc()
	if err != nil {
		return p, err
	}
	specs := p.Packages
	if specs == nil {
		specs = s.Command.Packages
	}
	names := namesOf(specs)
	what := strings.Join(names, ", ")
	fmt.Fprintf(s.Progress, "installing %s\n", what)
	tree, err := s.download(ctx, dir, rc, "installing", specs)
	if err != nil {
		return p, err
	}
	if p.Packages == nil {
		p.Asked = names
		if p.Packages, p.Bin, err = tree.versions(s.Command); err != nil {
			return p, fmt.Errorf("installing %s: %w", what, err)
		}
	}
	if tree.hasScripts() && rc["ignore-scripts"] != "true" {
		fmt.Fprintf(s.Progress, "running the install scripts of %s, in a sandbox\n", what)
		// Many scripts only report or fetch extras. Whether the server works without is seen when it starts.
		if output, err := s.npm(ctx, dir, rc, false, []string{"rebuild"}); ctx.Err() != nil {
			return p, ctx.Err()
		} else if _, exited := errors.AsType[ExitError](err); exited {
			fmt.Fprintf(s.Progress, "warning: an install script of %s failed:\n%s\n", what, output)
		} else if err != nil {
			return p, err
		}
	}
	return p, nil
}

func namesOf(specs []string) (names []string) {
	for _, spec := range specs {
		names = append(names, launch.PackageName(spec))
	}
	return names
}

// download has npm install specs into dir, and returns what it chose. doing begins an error.
func (s Store) download(ctx context.Context, dir string, rc machine.Npmrc, doing string, specs []string, options ...string) (tree, error) {
	doing += " " + strings.Join(namesOf(specs), ", ")
	if err := os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"private":true}`), 0o600); err != nil {
		return tree{}, err
	}
	if output, err := s.npm(ctx, dir, rc, true, slices.Concat([]string{"install", "--save-exact"}, options, []string{"--"}, specs)); err != nil {
		return tree{}, hint.With(fmt.Errorf("%s: %w\n%s", doing, err, output), "%s", npmAdvice(output))
	}
	chosen, err := readTree(dir)
	if err != nil {
		return tree{}, fmt.Errorf("%s: %w", doing, err)
	}
	return chosen, nil
}

func (s Store) npm(ctx context.Context, dir string, rc machine.Npmrc, download bool, args []string) (string, error) {
	hosts := rc.Hosts()
	rc = rc.WithoutPlainLogins(append([]string{s.Command.Registry}, s.Command.Packages...)).WithRegistry(s.Command.Registry)
	file, secrets := rc.Render(download)
	settings := []string{"userconfig=" + wire.RunDir + "/npmrc", "audit=false", "fund=false", "update_notifier=false",
		"loglevel=error", "logs_max=0", "fetch_retries=1", "fetch_retry_mintimeout=1000", "omit_lockfile_registry_resolved=true"}
	// From version 12 npm leaves these out, to protect the machine that it runs on. Here a sandbox does that.
	for _, key := range []string{"allow-git", "allow-remote"} {
		settings = append(settings, strings.ReplaceAll(key, "-", "_")+"="+cmp.Or(rc[key], "all"))
	}
	if !download && rc["allow-scripts"] == "" {
		settings = append(settings, "dangerously_allow_all_scripts=true")
	}
	if download {
		settings = append(settings, "ignore_scripts=true")
		if len(secrets) > 0 {
			// npm builds git and folder dependencies in spite of ignore-scripts.
			settings = append(settings, "git=/bin/false", "script_shell=/bin/false")
		}
	}
	job := Job{Dir: dir, Argv: append([]string{"npm"}, args...), Files: map[string][]byte{"npmrc": file}, Hosts: hosts, Named: s.npmHosts()}
	for _, setting := range settings {
		job.Env = append(job.Env, "npm_config_"+setting)
	}
	output, err := s.Run(ctx, job)
	for _, secret := range slices.DeleteFunc(secrets, func(s string) bool { return len(s) < 4 }) {
		output = strings.ReplaceAll(output, secret, "***")
	}
	return output, err
}

// npmHosts returns the hosts of the entry's registry, and of its packages that are given as URLs.
func (s Store) npmHosts() []network.Host {
	urls := []string{s.Command.Registry}
	for _, spec := range s.Command.Packages {
		if at := strings.Index(spec, "://"); at > 0 {
			urls = append(urls, spec[strings.LastIndexByte(spec[:at], '@')+1:])
		}
	}
	return network.HostsOf(urls...)
}

package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
)

// Newest is what an update would move a server to.
type Newest struct {
	From, To string // the versions, for people
	Differs  bool
	Skipped  string // why it cannot be told
}

// Newest asks the registries for the newest versions that the command allows, as an install would. It installs nothing,
// and writes only to dir, which is empty.
func (s Store) Newest(ctx context.Context, dir string) (Newest, error) {
	old, err := s.readLocked()
	found := Newest{From: s.describe(old)}
	switch {
	case err != nil:
		return found, err
	case old.Packages == nil:
		found.Skipped = "it is not installed yet, and its first start takes the newest version"
		return found, nil
	case slices.ContainsFunc(s.Command.Packages, func(spec string) bool { return strings.Contains(spec, "://") }):
		found.Skipped = "it comes from an address and not from a registry, so only an install can tell"
		return found, nil
	}
	resolve := s.resolvePython
	if s.Command.Kind == launch.NPM {
		resolve = s.resolveNPM
	}
	packages, err := resolve(ctx, dir)
	found.To, found.Differs = s.describe(versions{Packages: packages}), err == nil && !slices.Equal(packages, old.Packages)
	return found, err
}

func (s Store) resolveNPM(ctx context.Context, dir string) ([]string, error) {
	rc, err := s.Npmrc()
	if err != nil {
		return nil, err
	}
	tree, err := s.download(ctx, dir, rc, "looking up", s.Command.Packages, "--package-lock-only")
	if err != nil {
		return nil, err
	}
	specs, _, err := tree.versions(s.Command)
	return specs, err
}

func (s Store) resolvePython(ctx context.Context, dir string) (packages []string, err error) {
	u := &uvInstall{Store: s, job: Job{Dir: dir, Env: uvEnvironment()}, dry: true}
	closeProxy, err := u.findIndexes()
	if err != nil {
		return nil, err
	}
	defer closeProxy()
	if err := u.fill(ctx, versions{}); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	resolved, err := readSmall(root, resolvedFile)
	if err != nil {
		return nil, hint.With(errors.New("uv left no list of versions"), "upgrade uv")
	}
	chosen := map[string]string{}
	for line := range strings.Lines(string(resolved)) {
		if name, version, ok := strings.Cut(strings.TrimSpace(line), "=="); ok {
			chosen[launch.DistributionName(name)] = version
		}
	}
	for _, spec := range s.Command.Packages {
		if name := launch.DistributionName(spec); chosen[name] != "" { // a marker may leave one out
			packages = append(packages, distribution{name: name, version: chosen[name]}.locked())
		}
	}
	if packages == nil {
		return nil, fmt.Errorf("uv named no version of %s", s.title())
	}
	return packages, nil
}

// resolvedFile is where uv lists what it would install, in a job's folder.
const resolvedFile = "resolved.txt"

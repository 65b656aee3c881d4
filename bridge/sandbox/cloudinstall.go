package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

const cloudStore = e2b.Work + "/store"

// npmrc returns the user's registries, without their credentials.
func (c *cloudSite) npmrc() (store.Npmrc, error) {
	rc, err := c.machine.Npmrc()
	return rc.WithoutCredentials(), err
}

func (c *cloudSite) reaches(registry string) bool {
	return !e2b.LocalURL(registry) || c.account.Nearby()
}

// registryVariables lets a setup install from where the user would.
func (c *cloudSite) registryVariables() map[string]string {
	rc, _ := c.npmrc() // an install reports a bad file
	variables := rc.Variables()
	maps.DeleteFunc(variables, func(_, registry string) bool { return !c.reaches(registry) })
	return variables
}

func (c *cloudSite) indexes() (store.Indexes, error) {
	x, err := c.machine.Indexes()
	return x.WithoutLogins(), err
}

// registries returns every address that the server's packages may come from.
func (c *cloudSite) registries() (urls []string, err error) {
	switch shape := c.shape; shape.Kind {
	case launch.NPM:
		rc, err := c.npmrc()
		if err != nil {
			return nil, err
		}
		rc["registry"] = cmp.Or(shape.Registry, rc["registry"])
		for _, spec := range shape.Packages {
			urls = append(urls, rc.RegistryOf(spec), spec)
		}
		return urls, nil
	case launch.PyPI:
		x, err := c.indexes()
		return slices.Concat([]string{cmp.Or(shape.Registry, x.Default)}, x.Extra, shape.Python.Indexes, shape.Python.Links, shape.Packages), err
	}
	return nil, nil
}

var webAddress = lazy.Regexp(`https?://\S+`)

// checkRegistries refuses a package whose registry E2B cannot use. To take it from the public one instead could
// install somebody else's package of that name.
func (c *cloudSite) checkRegistries() error {
	urls, err := c.registries()
	for _, address := range webAddress().FindAllString(strings.Join(urls, " "), -1) {
		if u, bad := url.Parse(address); bad == nil && (u.User != nil || !c.reaches(address)) {
			return hint.With(fmt.Errorf("its packages come from %s, which is on your own network or needs a password", u.Host),
				"use a local backend, or name a public registry in the entry")
		}
	}
	return err
}

// install installs the server's package, if it is one, and puts its program in front of the server's arguments.
func (c *cloudSite) install(ctx context.Context) error {
	if c.shape.Kind == launch.PyPI || slices.Contains([]string{"uv", "uvx"}, c.shape.Program) {
		if err := c.installUv(ctx); err != nil {
			return err
		}
	}
	if c.shape.Kind == launch.Host {
		return nil
	}
	packages := store.Store{State: c.machine.Dir, Shape: c.shape, Npmrc: c.npmrc, Indexes: c.indexes, Progress: c.hooks.Progress}
	packages.Reach = func(_, _ []address.Host) (http.RoundTripper, error) {
		return nil, errors.New("a login to an index cannot be used on E2B")
	}
	packages.Run = func(ctx context.Context, job store.Job) (string, error) {
		output, err := c.runStep(ctx, job)
		if err == nil {
			err = c.fetchRecords(ctx, packages.Records(), job.Dir)
		}
		return output, err
	}
	// Other servers share the pin, so a machine that the entry has had a hand in does not get to choose it.
	pristine := c.policy.Setup == "" && cmp.Or(c.policy.Template, e2b.DefaultTemplate) == e2b.DefaultTemplate
	installed, err := packages.InstallRemote(ctx, pristine, c.trial)
	c.server.Argv, c.server.Path = slices.Insert(c.server.Argv, 0, installed.Bin), slices.Insert(c.server.Path, 0, inCloud(installed.Programs))
	if c.shape.Kind == launch.PyPI {
		c.server.Env["VIRTUAL_ENV"] = cloudStore + "/venv"
	}
	return err
}

// installUv takes uv from the Python index, unless the template has it.
func (c *cloudSite) installUv(ctx context.Context) error {
	const script = `command -v uv || exec python3 -m pip install --quiet --disable-pip-version-check --only-binary :all: --target "$0" uv`
	job := e2b.Command{Argv: []string{"sh", "-c", script, e2b.Work + "/uv"}}
	// Never the entry's index: this uv's word decides the pin.
	if x, _ := c.indexes(); x.Default != "" && c.reaches(x.Default) && !strings.Contains(x.Default, "@") {
		job.Env = map[string]string{"PIP_INDEX_URL": x.Default}
	}
	c.server.Path = []string{e2b.Work + "/uv/bin"}
	if output, err := c.runJob(ctx, job); err != nil {
		return hint.With(fmt.Errorf("installing uv in the sandbox: %w\n%s", err, output), "use a --template that has uv, or Python with pip")
	}
	return nil
}

// inCloud moves the places that a store names to where a VM's user can write.
func inCloud(text string) string {
	return strings.NewReplacer(wire.StoreDir, cloudStore, wire.RunDir, e2b.Work).Replace(text)
}

// runStep runs a step of a store's install in the VM.
func (c *cloudSite) runStep(ctx context.Context, job store.Job) (string, error) {
	if !c.hasStore {
		if err := c.vm.Upload(ctx, cloudStore+"/package.json", []byte(`{"private":true}`)); err != nil {
			return "", err
		}
		c.hasStore = true
	}
	for name, content := range job.Files {
		if err := c.vm.Upload(ctx, e2b.Work+"/"+name, content); err != nil {
			return "", err
		}
	}
	// A second try with another Python finds the first one's environment there.
	step := e2b.Command{Env: map[string]string{"UV_VENV_CLEAR": "1"}, Path: c.server.Path, Dir: cloudStore}
	for _, word := range job.Argv {
		step.Argv = append(step.Argv, inCloud(word))
	}
	for _, variable := range job.Env {
		key, value, _ := strings.Cut(variable, "=")
		step.Env[key] = inCloud(value)
	}
	return c.runJob(ctx, step)
}

// fetchRecords brings back the files from which a store reads what was installed. The VM is not trusted, so they
// become plain files under dir, whatever they were.
func (c *cloudSite) fetchRecords(ctx context.Context, patterns, dir string) error {
	const file = e2b.Work + "/records.tar"
	pack := e2b.Command{Argv: []string{"sh", "-c", `tar -cf "$0" --ignore-failed-read --no-recursion ` + patterns, file}, Dir: cloudStore}
	if output, err := c.runJob(ctx, pack); err != nil {
		return fmt.Errorf("reading what was installed: %v\n%s", err, output)
	}
	archive, err := c.vm.Download(ctx, file)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	records := tar.NewReader(bytes.NewReader(archive))
	for room := int64(len(archive)); ; {
		header, err := records.Next()
		if err != nil {
			return nil // the store reports what it misses
		}
		content, _ := io.ReadAll(io.LimitReader(records, room)) // a sparse file is larger than its archive
		room -= int64(len(content))
		if err := cmp.Or(root.MkdirAll(path.Dir(header.Name), 0o700), root.WriteFile(header.Name, content, 0o600)); err != nil {
			return fmt.Errorf("reading what was installed: %w", err)
		}
	}
}

// runJob runs a command to its end, and returns the last of its output.
func (c *cloudSite) runJob(ctx context.Context, job e2b.Command) (string, error) {
	var output tail
	job.Stderr = &output
	code, err := c.vm.Run(ctx, job, &output)
	if err == nil && code != 0 {
		err = store.ExitError(code)
	}
	return strings.TrimSpace(output.String()), err
}

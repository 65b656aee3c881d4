package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/sandbox/keeper"
	"mcp-sandbox/bridge/sandbox/parcel"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

// cloudSite is one start on E2B. The install and the server share a VM, so the order is what protects the user:
// the secrets arrive last, after the network has been narrowed.
type cloudSite struct {
	*Recipe
	hooks   Hooks
	account e2b.Account
	shape   launch.Shape
	copied  []string
	archive []byte // of the copies; nil without any
	server  e2b.Command

	vm       *e2b.VM
	hasStore bool
}

func (r *Recipe) newCloudSite(hooks Hooks) *cloudSite {
	c := &cloudSite{Recipe: r, hooks: hooks.withDefaults(), shape: r.entry.Shape}
	if c.shape.Kind != launch.Host {
		c.shape = withInstallVariables(c.shape, r.entry.Env)
	}
	return c
}

func (r *Recipe) startInCloud(ctx context.Context, hooks Hooks) (*Process, error) {
	c := r.newCloudSite(hooks)
	client, err := c.plan(ctx)
	if err != nil {
		return nil, err
	}
	c.vm, err = client.Create(ctx, e2b.Spec{State: r.machine.Dir, Launch: c.hooks.ID, Name: r.Name, Template: r.policy.Template, Limit: installTTL})
	if err != nil {
		return nil, err
	}
	process, err := c.boot(ctx)
	if err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), c.vm.Remove())
	}
	return process, nil
}

// plan does all that can fail before anything is paid for.
func (c *cloudSite) plan(ctx context.Context) (*e2b.Client, error) {
	if c.shape.Kind != launch.Host && !c.shape.FitsCloud() {
		return nil, hint.With(errors.New("its command needs files of this machine, which a sandbox on E2B does not have"), "use a local backend, or add --backend e2b and --fs to its entry")
	}
	if len(c.policy.Secrets) > 0 {
		return nil, hint.With(errors.New("its policy keeps secrets outside the sandbox, which E2B cannot do"), "use a local backend, or remove each [[secret]] from %s", c.policyFile())
	}
	copies, err := c.readCopies()
	if err == nil && len(copies) > 0 {
		c.copied = copies.Folders()
		c.archive, err = copies.Archive()
	}
	if err == nil {
		_, _, err = firewallOf(keeper.EgressOf(c.policy))
	}
	if err == nil {
		c.account, _, err = c.machine.CloudAccount(ctx, c.Name != "")
	}
	if err != nil {
		return nil, err
	}
	c.planServer(copies)
	if err := cmp.Or(c.withholdKey(), c.checkRegistries()); err != nil {
		return nil, err
	}
	for _, tie := range c.policy.Ties() {
		c.hooks.Event(fmt.Sprintf("a sandbox on E2B does not get %s; --fs sends a copy of files, and a local backend has the rest", tie))
	}
	return c.machine.CloudClient(c.account)
}

// planServer gives the server its arguments and variables. Its program comes first, once that is installed.
func (c *cloudSite) planServer(copies parcel.List) {
	shape := c.shape
	c.server = e2b.Command{Env: map[string]string{}, Stderr: c.hooks.Stderr}
	for _, word := range slices.Concat(unlessEmpty(shape.Program), shape.Options, unlessEmpty(shape.Script), shape.Args) {
		c.server.Argv = append(c.server.Argv, copies.Respell(word))
	}
	for key, value := range c.entry.Env {
		// An entry's own values of these name places that are not in there, and an index's login is no server's business.
		if !slices.Contains([]string{"HOME", "PATH", "TMPDIR", "TMP", "TEMP"}, key) && !store.IsIndexVariable(key) {
			c.server.Env[key] = copies.Respell(value)
		}
	}
}

func unlessEmpty(word string) []string {
	if word == "" {
		return nil
	}
	return []string{word}
}

// withholdKey refuses to hand a server the key with which it could enter the user's other sandboxes.
func (c *cloudSite) withholdKey() error {
	words := slices.Concat(c.server.Argv, slices.Collect(maps.Values(c.server.Env)), []string{c.policy.Setup})
	if strings.Contains(strings.Join(words, " "), c.account.Key) || bytes.Contains(c.archive, []byte(c.account.Key)) {
		return hint.With(errors.New("the server's variables, arguments or copied files hold your E2B key, which would let it into your other sandboxes"),
			"leave the key out, or give the server a key of another team")
	}
	return nil
}

func firewallOf(rules egress.Rules) (e2b.Firewall, []string, error) {
	f, looser, err := e2b.FirewallFor(rules.Mode, slices.Concat(rules.Hosts, rules.PublicHosts), rules.Denied)
	return f, looser, hint.With(err, "give it an allowlist without that host, or use a local backend")
}

func (c *cloudSite) boot(ctx context.Context) (*Process, error) {
	if err := c.hooks.Created(backend.Handle{Backend: launch.E2B, VM: c.vm.ID}); err != nil {
		return nil, err
	}
	if c.policy.Setup != "" {
		if err := c.sendCopies(ctx); err != nil {
			return nil, err
		}
		if err := c.runSetup(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.install(ctx); err != nil {
		return nil, err
	}
	server := &cloudServer{vm: c.vm, rules: keeper.Follow(c.decided()).Egress, event: c.hooks.Event, done: make(chan struct{})}
	if err := server.applyRules(ctx); err != nil {
		return nil, err
	}
	// Unless a setup needs them, the user's files arrive only now, when install scripts can no longer send them anywhere.
	if err := c.sendCopies(ctx); err != nil {
		return nil, err
	}
	wanted := time.Now().Add(c.TTL)
	deadline, err := server.SetDeadline(wanted)
	if err != nil {
		return nil, err
	}
	if deadline.Before(wanted) {
		c.hooks.Event(fmt.Sprintf("your E2B plan ends this sandbox after %s, and not after %s", duration.Format(time.Until(deadline).Round(time.Minute)), duration.Format(c.TTL)))
	}
	c.server.Stderr = io.MultiWriter(&server.said, c.server.Stderr)
	if server.process, err = c.vm.Start(ctx, c.server); err != nil {
		return nil, err
	}
	go server.follow()
	return &Process{Stdin: server.process, Stdout: server.process, Deadline: deadline, Control: server, copied: c.copied}, nil
}

func (c *cloudSite) sendCopies(ctx context.Context) error {
	const file = e2b.Work + "/copies.tar"
	if c.archive == nil {
		return nil
	}
	if err := c.vm.Upload(ctx, file, c.archive); err != nil {
		return err
	}
	c.archive = nil
	// As root, since a copy may go anywhere. The archive gives everything in it to the user.
	output, err := c.runJob(ctx, e2b.Command{User: e2b.Root, Argv: []string{"sh", "-c", `tar -xpf "$0" -C / --no-overwrite-dir && rm "$0"`, file}})
	if err != nil {
		return hint.With(fmt.Errorf("unpacking the copies: %w\n%s", err, output), "check each --fs target, and that the template has tar")
	}
	return nil
}

func (c *cloudSite) runSetup(ctx context.Context) error {
	var said tail
	fmt.Fprintln(c.hooks.Progress, "running the setup command")
	setup := e2b.Command{Argv: []string{"bash", "-c", c.policy.Setup}, Env: c.registryVariables(), Stderr: io.MultiWriter(&said, c.hooks.Progress)}
	code, err := c.vm.Run(ctx, setup, io.Discard)
	return setupError(code, err, &said)
}

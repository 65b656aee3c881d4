package plan

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

const compileCache = "NODE_COMPILE_CACHE"

// Begin plans what the server runs, and what must be installed for that. On a backend without shares the plan is
// then whole. With an error, only the plan's Notes count.
func Begin(ctx context.Context, in *Inputs, platform Platform) (*Plan, error) {
	p := &Plan{
		Name: in.Run.Name, Platform: platform, Template: in.Policy.Template,
		Limits: Limits{in.Policy.Limits, in.policyFile()}, TTL: in.Policy.Times().TTL,
	}
	p.noteUnsetVariables(in)
	p.Notes = append(p.Notes, in.Policy.Overruled...)
	err := p.addServer(ctx, in)
	if err == nil {
		err = cmp.Or(p.refuseCode(in), p.hideDenied(in))
	}
	return p, err
}

func (p *Plan) addServer(ctx context.Context, in *Inputs) error {
	if !in.Policy.Traits().Shares {
		return p.addRemote(in)
	}
	p.Env, p.Notes = in.serverVariables(), append(p.Notes, in.Invocation.Command.Notes...)
	if err := p.addCopies(in); err != nil {
		return err
	}
	return p.addCommand(ctx, in)
}

// Finish adds the server's arguments and files. It comes after the install, which may take minutes, so that what is
// hidden and read-only is decided from the files as they are at the start. home is the folder on the host that is the
// server's private home, or holds that and its copies if it is Staged.
func (p *Plan) Finish(ctx context.Context, in *Inputs, installed store.Installed, home string) error {
	if p.Home = home; p.Install != nil {
		p.Mounts = append(p.Mounts, policy.Mount{Source: peek.Resolved(installed.Dir), Path: wire.StoreDir, ReadOnly: true})
		if p.Argv == nil {
			p.Argv = []string{installed.Bin}
		}
		if _, own := p.Env[compileCache]; !own && peek.Exists(filepath.Join(installed.Dir, store.CompileCache)) {
			p.Env[compileCache] = path.Join(wire.StoreDir, store.CompileCache)
			p.Env[compileCache+"_READONLY"] = "1" // an older Node tries to write, and fails without a word
		}
	}
	if p.Image == nil {
		p.addUserPrograms(ctx, in)
		if err := p.addArguments(in); err != nil {
			return err
		}
	}
	if in.Policy.Traits().Egress { // or nothing would replace a placeholder
		p.addSecrets(in)
	}
	if in.Staged() {
		if err := p.addStage(ctx, in); err != nil {
			return err
		}
	}
	p.addGit(ctx, in)
	p.addKnown(in)
	p.addBrowserIfDriven(in, installed.Dir)
	p.addUserData(in)
	p.addLogs(in)
	p.addTemp(in)
	p.addHome(in)

	told := map[string]bool{}
	for _, refusal := range slices.Concat(in.Refused, in.view.Refused) {
		err := refusal.Under(in.Policy.System).Err(in.Run.Name)
		if !told[refusal.Subject()] && !slices.Contains(in.Policy.Overruled, err.Error()) {
			told[refusal.Subject()] = true
			p.note(hint.Text(err))
		}
	}
	return p.hideDenied(in)
}

// addUserData points the server at the data that is copied into its private home.
func (p *Plan) addUserData(in *Inputs) {
	for _, item := range in.Policy.Carry {
		if item.Variable != "" && in.Invocation.Env[item.Variable] == item.Value {
			p.Env[item.Variable] = path.Join(wire.HomeDir, item.To)
		}
	}
}

func (in *Inputs) policyFile() string {
	if in.Run.Name == "" {
		return "the policy that --name gives it"
	}
	return policy.Path(in.Machine.Dir, in.Run.Name)
}

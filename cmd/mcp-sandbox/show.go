package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newShow() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "show NAME",
		Short:             "Show what a server may reach, has reached and was refused",
		Example:           "  mcp-sandbox show github\n  mcp-sandbox show github --json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completePolicies,
		RunE: onServer(func(cmd *cobra.Command, dir state.Dir, name string) error {
			s, err := manage.Show(dir, name)
			if s != nil && asJSON {
				return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(serverAsJSON(s)), err)
			} else if s != nil {
				facts{stdout(cmd)}.server(s, dir.Home)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// server prints all about a server. A terminal gets first what it may reach, and what needs the user.
func (f facts) server(s *manage.Server, home string) {
	if f.Terminal() {
		f.Verdict(screen.Plain, "%s may reach: %s", s.Name, s.Policy.Reach(home))
		f.attention(s)
		f.Gap()
		s.PolicyPath = shortPath(home, s.PolicyPath)
		for i, share := range s.Shares {
			s.Shares[i].Path = shortPath(home, share.Path)
		}
	}
	f.identity(s)
	f.files(s)
	f.network(s)
	f.machine(s.Policy)
	f.inPipe("Cannot start", s.Barred)
	f.browser(s.Policy)
	f.say("Browser", s.Browser)
	f.secrets(s)
	f.tools(s)
	f.pins(s)
	f.limits(s)
	f.past(s)
	f.say("Backend lacks", s.Policy.Traits().Lacks...)
	f.cloud(s.Policy)
}

// attention prints what the user may want to act on, each with its command.
func (f facts) attention(s *manage.Server) {
	need := func(label, what, command string) {
		f.Gap()
		lines := f.In(screen.Warn).Label(label, labelWidth)
		if lines.Note(plain.Line(what)); command != "" {
			lines.Next(command)
		}
	}
	if s.Barred != "" {
		need("Cannot start", s.Barred, "")
	}
	for _, name := range s.Successors {
		need("Not in use", successor(s, name), "mcp-sandbox show "+name)
	}
	if s.PinsErr != nil {
		need("Pins", hint.Text(s.PinsErr), "")
	} else if s.ToReview != nil {
		need("To review", s.ToReview.String(), "mcp-sandbox approve "+s.Name)
	}
	if len(s.Appeared) > 0 {
		need("Appeared", strings.Join(s.Appeared, ", ")+": "+readAppeared, "")
	}
	for _, r := range s.Refused {
		need("Refused", refusalText(r), r.Command(s.Name))
	}
}

const readAppeared = "unless you made these, read them before a program runs them"

func successor(s *manage.Server, name string) string {
	return fmt.Sprintf("no entry has this policy; %s now has %s", s.Name, name)
}

func refusalText(r history.Refusal) string {
	return fmt.Sprintf("%s (%s)", r, r.At.Local().Format("2006-01-02 15:04"))
}

// inPipe is say for what a terminal has had from attention.
func (f facts) inPipe(label string, lines ...string) {
	if !f.Terminal() {
		f.say(label, lines...)
	}
}

func (f facts) identity(s *manage.Server) {
	p := s.Policy
	for _, name := range s.Successors {
		f.inPipe("Not in use", successor(s, name)+" (mcp-sandbox show "+name+")")
	}
	f.say("Program", p.Program)
	f.say("Project", p.Project)
	if p.Plugin.Name != "" {
		f.say("Plugin", p.Plugin.Name+", whose hooks and commands run outside the sandbox")
	}
	f.say("Policy", s.PolicyPath)
	f.say("Backend", cmp.Or(s.Backend, "chosen at its first launch"))
	f.say("Image", p.Image)
	f.say("Runtime", p.Runtime)
	f.variables(p)
}

func (f facts) variables(p *policy.Policy) {
	names := slices.DeleteFunc(slices.Clone(p.Env), p.Variables.Settles)
	for _, key := range p.Variables.Passed {
		names = append(names, key+" (from its client)")
	}
	f.say("Variables", strings.Join(names, ", "))
	f.say("Never passed", strings.Join(p.Variables.Denied, ", "))
	f.say("May fetch", p.Variables.Fetch...)
}

// files leaves out the setup's text, which may hold a secret.
func (f facts) files(s *manage.Server) {
	var copies, shares []string
	for _, c := range s.Policy.Copies {
		if c.To != "" {
			c.Path += " at " + c.To
		}
		copies = append(copies, c.Path)
	}
	for _, c := range s.Policy.CopiedByName() {
		copies = append(copies, c.InWords())
	}
	f.say("Copies", copies...)
	if s.Policy.Setup != "" {
		f.say("Setup", "the command in its policy runs first, with an open network")
	}
	for _, share := range s.Shares {
		if share.ReadOnly {
			share.Path += " (read-only)"
		}
		shares = append(shares, share.Path)
	}
	if project := s.Policy.ProjectInWords(); project != "" {
		shares = append(shares, project+", without its secret files")
	}
	if len(shares) == 0 {
		shares = []string{"none"}
	}
	f.say("Files", shares...)
	denied := s.Policy.DeniedPaths
	if s.Policy.OpenProject == policy.Denied {
		denied = append(slices.Clip(denied), "the open project")
	}
	f.say("Denied paths", denied...)
	switch {
	case len(s.Shares) == 0 && s.PathRules == nil:
	case s.PathRules == nil:
		f.say("Path rules", "its next start will show how they hold here")
	case s.PathRules.Unchecked == "":
		f.say("Path rules", "hold at every moment")
	default:
		f.say("Path rules",
			"hold when a request is delivered, not at every moment: "+s.PathRules.Unchecked,
			"a protected name that appears during a request is moved aside, and at other times only reported",
		)
	}
	if len(s.Appeared) > 0 {
		f.inPipe("Appeared", append(s.Appeared, "  "+readAppeared)...)
	}
}

func (f facts) network(s *manage.Server) {
	modes := map[network.Mode]string{network.None: "none", network.Allowlist: "allowlist: only its hosts", network.Public: "public: any public address"}
	f.say("Network", modes[s.Policy.Net])
	f.say("Hosts", spell(s.Hosts)...)
	f.say("Denied hosts", spell(s.Policy.DeniedHosts)...)
}

// machine prints the machine policy, if there is one, and what it takes from a server.
func (f facts) machine(p *policy.Policy) {
	f.say("Machine rules", append([]string{p.System.File}, p.System.Rules()...)...)
	f.say("Overruled", p.Overruled...)
}

func (f facts) secrets(s *manage.Server) {
	var lines []string
	for _, route := range s.SecretsOutside {
		lines = append(lines, fmt.Sprintf("%s: kept outside, and put in for %s at %s", route.Key, route.Host, strings.Join(spell(route.Places()), ", ")))
	}
	for _, key := range s.SecretsInside {
		lines = append(lines, key+": passed in, so the server holds it")
	}
	f.say("Secrets", lines...)
}

func (f facts) tools(s *manage.Server) {
	names := map[bool][]string{}
	for _, t := range s.Tools {
		names[t.On] = append(names[t.On], plain.Word(t.Name))
	}
	f.say("Tools", strings.Join(names[true], ", "))
	f.say("Tools off", strings.Join(names[false], ", "))
}

func (f facts) pins(s *manage.Server) {
	rule, waiting := "changed tools are withheld, and new ones flagged", ""
	switch s.Policy.Pins {
	case policy.PinStrict:
		rule = "changed and new tools are withheld"
	case policy.PinWarn:
		rule = "changed and new tools are only flagged"
	}
	if s.PinsErr != nil {
		waiting = hint.Text(s.PinsErr)
	} else if s.ToReview != nil {
		waiting = fmt.Sprintf("to review: %s (mcp-sandbox approve %s)", *s.ToReview, s.Name)
	}
	f.say("Pins", rule)
	f.inPipe("", waiting)
}

func (f facts) limits(s *manage.Server) {
	size := "its template's memory and CPUs"
	if p := s.Policy; p.Traits().Limits {
		size = describeLimits(p.Limits, s.Held)
	} else if p.Traits().Local {
		size = "none on memory, CPUs or processes"
	}
	idle := "never"
	if s.Idle > 0 {
		idle = duration.Format(s.Idle)
	}
	f.say("Limits", size, fmt.Sprintf("ttl %s, idle %s, call_timeout %s", duration.Format(s.TTL), idle, duration.Format(s.CallTimeout)))
	if s.Held != nil {
		f.say("Not enforced", s.Held.Weaker...)
	}
}

// describeLimits names no limit without saying how far it held in the server's latest sandbox.
func describeLimits(l policy.Limits, held *history.Limits) string {
	but := func(gap backend.Gap, words string) string {
		if held != nil && slices.Contains(held.Gaps, gap) {
			return " (" + words + ")"
		}
		return ""
	}
	memory, _ := l.Memory.MarshalText()
	text := fmt.Sprintf("%s of memory%s, %g CPUs%s, %d processes%s",
		memory, but(backend.MemoryGap, "only each process's heap; shared memory is not limited")+but(backend.SwapGap, "swap is not limited"),
		l.CPUs, but(backend.CPUGap, "not enforced"), l.Processes, but(backend.ProcessGap, "not enforced"))
	if held == nil {
		text += " (its next start will show which of these hold here)"
	}
	return text
}

func (f facts) past(s *manage.Server) {
	reached := spell(s.Reached)
	slices.Sort(reached)
	switch {
	case !s.Policy.Traits().Egress:
		reached = nil
	case len(reached) == 0:
		reached = []string{"no host on record"}
	case s.ReachedMore:
		reached = append(reached, "and more, which were not recorded")
	case s.Policy.Net == network.Public:
		reached = append(reached, "  to narrow it to these: mcp-sandbox allow "+s.Name+" --net allowlist")
	}
	f.say("Reached", reached...)
	var refused []string
	for _, r := range s.Refused {
		refused = append(refused, refusalText(r))
		if command := r.Command(s.Name); command != "" {
			refused = append(refused, "  to grant it: "+command)
		}
	}
	f.inPipe("Refused", refused...)
}

func (f facts) cloud(p *policy.Policy) {
	if p.Traits().Local {
		return
	}
	f.say("Template", cmp.Or(p.Template, backend.DefaultTemplate))
	f.say("Not on E2B", p.LocalNeeds()...)
	f.say("E2B lacks", cloudLacks()...)
	f.say("E2B sees", cloudSees)
}

const cloudSees = "its variables, its copies and all messages, and logs those from the client"

func cloudLacks() []string {
	return []string{
		"shares: it gets only copies, and nothing comes back",
		"a lasting home: each sandbox installs the server anew",
		"DNS control: with any name on its allowlist, it can look up every name",
		"an egress log: what it reaches and is refused is not recorded",
		"secrets kept outside: its variables are in the sandbox",
	}
}

package manage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

// Tool is one of a server's tools. Allow and Deny switch it, by policy.Change.Tools.
type Tool struct {
	pins.Tool
	On     bool `json:"on"`     // the user has not switched it off; its pin may still withhold it
	Listed bool `json:"listed"` // if not, only the policy names it
}

// toolsOf returns, by name, the tools that a server has listed and those that its policy denies.
func toolsOf(dir state.Dir, name string, p *policy.Policy) (tools []Tool, err error) {
	listed, err := pins.Tools(dir, name, p.Program)
	for _, t := range listed {
		tools = append(tools, Tool{Tool: t, On: !slices.Contains(p.DeniedTools, t.Name), Listed: true})
	}
	for _, off := range p.DeniedTools {
		if !slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == off }) {
			tools = append(tools, Tool{Tool: pins.Tool{Name: off}})
		}
	}
	slices.SortFunc(tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return tools, err
}

// checkTools refuses a tool that none of the servers has. If none has listed its tools, it returns those that it
// could not check.
func checkTools(dir state.Dir, servers, wanted []string) (unchecked []string, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	var known []string
	listed := false
	for _, name := range servers {
		p, err := policy.Load(dir, name)
		if err != nil {
			continue // the edit reports it
		}
		tools, _ := toolsOf(dir, name, p) // pins that cannot be read must not stand in the way of a denial
		for _, t := range tools {
			known, listed = append(known, t.Name), listed || t.Listed
		}
		known = append(known, p.ExpectedTools...)
	}
	unknown := slices.DeleteFunc(slices.Clone(wanted), func(tool string) bool { return slices.Contains(known, tool) })
	if len(unknown) == 0 || !listed {
		return unknown, nil
	}
	slices.Sort(known)
	return nil, hint.With(fmt.Errorf("%s has no tool called %s, so nothing was changed", servers[0], plain.Line(unknown[0])),
		"its tools are %s", plain.Line(strings.Join(slices.Compact(known), ", ")))
}

// checkBridges returns an error if a denied tool can still be called.
func checkBridges(dir state.Dir, name string) error {
	old := running.IgnoringDeniedTools(dir, name)
	if len(old) == 0 {
		return nil
	}
	client := cmp.Or(old[0].Client, "its client")
	return hint.With(fmt.Errorf("the policy is changed, but %s still runs %s with an earlier mcp-sandbox, which offers every tool", client, name), "restart %s", client)
}

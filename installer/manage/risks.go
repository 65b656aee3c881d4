package manage

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/variables"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

// Risk is a part of a change that needs the user's yes.
type Risk struct {
	What, Question string
	resolved       string // where a path led when it was described
}

// Confirm notes the user's yes in the change.
func (r Risk) Confirm(change *policy.Change) {
	if r.resolved != "" {
		change.Confirmed = append(slices.Clip(change.Confirmed), r.resolved)
	}
}

// Risks returns what to ask before Allow is given a change: variables that look like credentials, secrets from a vault,
// and credential or system paths. It changes nothing.
func Risks(dir state.Dir, name string, change policy.Change) (risks []Risk, err error) {
	p, err := policy.Load(dir, name)
	if err != nil {
		return nil, err
	}
	secrets := slices.DeleteFunc(slices.Clone(change.Env), func(key string) bool { return !variables.Credential(key, os.Getenv(key)) })
	if secrets = append(secrets, change.Fetch...); len(secrets) > 0 {
		risks = append(risks, Risk{
			What:     fmt.Sprintf("%s: that may be a credential, and %s may reach: %s", strings.Join(secrets, ", "), name, p.Reach(dir.Home)),
			Question: fmt.Sprintf("Let %s have it?", name),
		})
	}
	rules, err := installer.New(dir).Rules()
	for err == nil {
		err = policy.Allow(rules, p, change)
		path, unconfirmed := errors.AsType[*policy.UnconfirmedError](err)
		if !unconfirmed {
			return risks, err
		}
		use := map[bool]string{true: "read", false: "read and change"}[path.ReadOnly]
		risks = append(risks, Risk{
			What:     fmt.Sprintf("%s: %v%s", path.Path, path.Holds, contents(path.Resolved)),
			Question: fmt.Sprintf("Let %s %s it?", name, use), resolved: path.Resolved,
		})
		risks[len(risks)-1].Confirm(&change)
		p, err = policy.Load(dir, name)
	}
	return nil, err
}

// contents names the first of the things in a folder, in brackets. It is "" for a file.
func contents(dir string) string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if names = plain.Few(names, 6); names == nil {
		return ""
	}
	return " (in it: " + strings.Join(names, ", ") + ")"
}

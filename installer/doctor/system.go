package doctor

import (
	"strings"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/system"
)

// machinePolicy lists the rules of the machine policy, if there is one, and each server whose policy they bar.
func (d doctor) machinePolicy() []Check {
	const part = "machine policy"
	ceiling, err := system.Load(d.state.Home)
	if err != nil {
		return []Check{fromError(part, "readable", Failed, err)}
	}
	if ceiling.File == "" {
		return nil
	}
	checks := []Check{{Part: part, Name: "in force", Status: OK, Detail: strings.Join(append([]string{ceiling.File}, ceiling.Rules()...), "; ")}}
	for _, name := range policy.Names(d.state) {
		if p, err := policy.Load(d.state, name); err == nil { // policies reports the error
			if err := p.Under(ceiling).Barred(); err != nil {
				checks = append(checks, fromError(part, name, Failed, err))
			}
		}
	}
	return checks
}

package doctor

import (
	"fmt"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/internal/plain"
)

// policies returns the stored policies, and a check for each that cannot be read.
func (d doctor) policies() (readable []*policy.Policy, checks []Check) {
	for _, name := range policy.Names(d.state) {
		if p, err := policy.Load(d.state, name); err != nil {
			checks = append(checks, fromError("policies", name, Failed, err))
		} else {
			readable = append(readable, p)
		}
	}
	return readable, checks
}

func (d doctor) entries() []Check {
	const part = "entries"
	report, err := installer.New(d.state).Scan(installer.Selection{})
	if err != nil {
		return []Check{fromError(part, "scan", Failed, err)}
	}
	var checks []Check
	sandboxed := 0
	for _, file := range report.Files {
		if file.Error != "" {
			checks = append(checks, Check{Part: part, Name: file.Client, Status: Failed, Detail: file.Error})
		}
		for _, s := range file.Servers {
			if s.Status == installer.Sandboxed {
				sandboxed++
			}
			if !s.Status.Flagged() {
				continue
			}
			check := Check{part, s.Name, Warning, fmt.Sprintf("%s in %s", s.Status, file.Path), "mcp-sandbox exempt -- " + plain.Word(s.Name)}
			if s.Reason != "" {
				check.Detail += ": " + s.Reason
			}
			if s.Fixable {
				check.Fix = "mcp-sandbox sandbox-all"
			}
			if s.Status == installer.Suspect {
				check.Status = Failed
			}
			checks = append(checks, check)
		}
	}
	return append([]Check{{Part: part, Name: "sandboxed", Status: OK, Detail: fmt.Sprint(sandboxed)}}, checks...)
}

func (d doctor) guard() []Check {
	if guard.Running(d.state) {
		return []Check{{Part: "guard", Name: "running", Status: OK}}
	}
	return []Check{{"guard", "running", Warning, "no, so new entries go unnoticed", "start mcp-sandbox-tray or mcp-sandbox guard; mcp-sandbox autostart on does so at login"}}
}

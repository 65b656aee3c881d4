package history

import "mcp-sandbox/bridge/policy"

// Change returns what the refusal's Command would ask of `allow`. It is empty if there is no such command.
func (b Refusal) Change() (c policy.Change) {
	grant := []string{b.Grant}
	switch {
	case b.Grant == "":
	case b.Project:
		c.Project = policy.Write
	case b.Kind == OwnPage:
		c.OwnPages = true
	case b.Kind == Host, b.Kind == Page:
		c.Hosts, c.SignIn = grant, b.Kind == Page
	case b.Kind == Listen:
		c.Listen = grant
	case b.Kind == Variable:
		c.Env = grant
	case b.Kind == Path:
		if c.Paths = grant; b.ReadOnly {
			c.Paths[0] += ":ro"
		}
		if b.WithPath != "" {
			c.Paths = append(c.Paths, b.WithPath)
		}
		if b.WithHost != "" {
			c.Hosts = []string{b.WithHost}
		}
		if b.WithProject {
			c.Project = policy.Write
		}
	}
	return c
}

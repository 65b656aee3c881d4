package policy

import "mcp-sandbox/bridge/catalog"

// inferSignIn lets a known server sign in. A repository's author chose the hosts of a project's entry, so the user
// is asked before those get the browser.
func (p *Policy) inferSignIn() {
	row, _ := catalog.Find(p.Program)
	p.SignIn = row.SignIn && p.Project == ""
}

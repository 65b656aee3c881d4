package sandbox

import "mcp-sandbox/bridge/pins"

// PinTerms returns what the policy says about the server's pins.
func (r *Recipe) PinTerms() pins.Terms {
	return pins.Terms{Program: r.policy.Program, Mode: r.policy.Pins, Expected: r.policy.ExpectedTools}
}

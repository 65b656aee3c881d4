package policy

import (
	"mcp-sandbox/bridge/catalog"
	"mcp-sandbox/bridge/pins"
)

// inferPins spells the mode out even where it is the default, so that the file shows how to change it.
func (p *Policy) inferPins(strict bool) {
	row, _ := catalog.Find(p.Program)
	if p.Pins, p.ExpectedTools = pins.Changed, row.ExpectedTools; strict {
		p.Pins = pins.Strict
	}
}

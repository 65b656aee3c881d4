//go:build !linux

package container

import "mcp-sandbox/bridge/backend"

// openPipes has none to give: containers run in a virtual machine here.
func (*Engine) openPipes(backend.Spec) *pipes { return nil }

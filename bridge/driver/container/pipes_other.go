//go:build !linux

package container

import "mcp-sandbox/bridge/driver/local"

// onThisKernel is false: containers run in a virtual machine here.
func (*Engine) onThisKernel() bool { return false }

// openPipes has none to give.
func (*Engine) openPipes(local.Spec) *pipes { return nil }

// Package e2bstand stands in for E2B on loopback: the control API and the daemon of each VM, on one port, with the
// quirks that E2B's source shows. A VM is a scratch folder that real processes are chrooted into, with this
// machine's /usr read-only. It is for Linux only, imports nothing of the project, and is held to E2B's own SDK by
// TestE2BServiceBehavesForItsOwnSDK.
//
// It is no sandbox. Of a firewall it enforces only "no network at all", and only on processes that start later.
package e2bstand

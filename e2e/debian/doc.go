// Package debian boots a Debian 12 guest under QEMU, for the tests that need what the test machine lacks: systemd,
// cgroup v2, AppArmor, or an engine on another kernel. .ci/setup-distros builds its disk, which no boot changes.
//
// The guest can reach nothing. Commands go in by SSH, through one port on loopback, so each user has a real login session.
//
//	guest := debian.Boot(t, debian.Config{Shares: []debian.Share{{Path: home}}})
//	out := guest.MustRun(t, debian.User, "docker version")
//
// e2e/distros boots one for all such tests.
package debian

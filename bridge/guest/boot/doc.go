// Package boot is what the guest does first in a virtual machine, where there is no other program: it loads the kernel's
// modules, finds the bridge's port, mounts the host's files, makes the server's cgroup and keeps the clock.
package boot

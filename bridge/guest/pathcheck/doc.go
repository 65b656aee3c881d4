// Package pathcheck holds a server to the rules on paths inside its shares, at every moment.
//
// A mount can cover only what exists, and the kernel drops it when the host replaces the file. So seccomp stops the
// server at each system call that changes a file by name, and at each open if a path is hidden. The guest reads the
// call's paths once, works out where they lead, applies the rules, and makes the call itself, following no link. It
// never lets such a call of the server's own go on, as the server could change a path after it was checked.
//
// filter_linux.go picks the calls, serve_linux.go takes them, resolve_linux.go finds where a path leads,
// short_linux.go keeps short names out of it, rules_linux.go decides, and open_linux.go, pipe_linux.go and
// change_linux.go act.
package pathcheck

// Package relay keeps one client connected to a server whose sandbox comes and goes. It passes lines both ways,
// ends a sandbox that has expired, is idle or hangs, replays the session to the next one, and sees to it that every
// request gets exactly one answer. It knows sandboxes only through Config, and imports jsonrpc and internal packages.
//
// Each direction has one goroutine, which reads a line, notes it under the relay's mutex and writes it on itself:
// there is no queue to grow, and a peer that stops reading stops the other. Nothing blocks while it holds the mutex,
// so deadlines are kept whatever the peers do.
package relay

// Package rig is what the end-to-end tests stand on: the built commands, scratch homes, engines, and real
// clients and servers. It treats the product as a user does, so it imports nothing of the project. It is for
// Linux only, and so is every test file that uses it (//go:build linux).
//
// Main runs the tests in a network namespace that has only loopback. There they find a caching mirror of the
// npm registry and the machine's test image registry, and whatever they listen on themselves. Nothing else can be
// resolved or dialled, by the product, by Codex or by a server, until a test plays a vendor with Home.PlayVendor.
//
//	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
//		home := rig.NewHome(t, rig.On(backend))
//		client := home.Connect(home.Command(home.CLI, "run", "--", "npx", "-y", rig.Everything.Spec()), nil)
//		got := client.MustCall("echo", map[string]string{"message": "hi"})
//		client.Close()
//		home.WaitClean()
//	})
//
// A part that the machine lacks skips the test by name, or fails it when CI=true. .ci/setup provides them all.
package rig

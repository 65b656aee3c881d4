// Package e2e holds the tests that run the built commands as a user would, against real clients, servers and
// engines. They stand on the package rig, and need Linux.
package e2e

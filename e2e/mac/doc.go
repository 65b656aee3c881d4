// Package mac is the containment suite for a Mac, where the rig cannot run. It tries the built command on seatbelt there, and
// on native on Linux, which shows that the suite itself is right.
package mac

// Package plan turns a launch that its policy admits into a Plan: one sandbox, as plain data. It reads the user's
// files to do so, and leaves every start, install and copy to its caller.
//
// Begin and Finish are the way in. command.go picks among npm.go, uv.go, program.go and image.go by the kind of command,
// and each other file adds one thing that any server may need.
package plan

import (
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan/copyin"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/secret"
)

// Platform is the inside of a backend's sandboxes.
type Platform struct {
	Arch  string // as GOARCH
	Image string // the image's id
	Env   []string
	// UID and GID are the server's, such that the files that it writes belong to the user.
	UID, GID int
	Home     string        // the server's, if it is not wire.HomeDir
	System   []string      // the paths of this machine that every sandbox shows, whole
	Defaults ImageDefaults // only for an image that is itself the server
}

// Plan is one sandbox.
type Plan struct {
	Name     string // the server's, if it has one
	Platform Platform
	Template string // on E2B

	Argv []string
	Env  map[string]string
	Path []string // in front of the sandbox's own PATH
	Dir  string
	Tmp  string // TMPDIR, if the entry or the catalog names it

	Home      string // on the host; a backend with shares needs one
	UserHome  UserHome
	Withheld  []string // files of the server's older data that were not copied into Home
	Output    string   // a folder among Mounts that may have yet to be made
	Temp      string   // another, for temporary files that the client can open
	Mounts    []policy.Mount
	Logs      Logs
	Unchecked bool              // the guest cannot check the server's calls
	Scripts   map[string]string // programs of ours, by their names in ScriptDir
	Files     map[string][]byte // by their names in wire.RunDir
	Browser   string            // if it may start one, whose profile is in Home, what the user is told of that
	Image     *Image            // set for an image that is itself the server

	Network bool // it starts with a way out
	Ports   wire.Ports
	Secrets []secret.Kept // they stay outside, and Argv and Env have their placeholders
	Trust   []byte        // authorities beside the machine's, as PEM

	Watch wire.Watch // if set, the guest tells of the paths that the server tries and lacks, where it can

	Limits Limits
	TTL    time.Duration

	// These are done before the server starts.
	Install *Install
	Build   *Build
	Copies  copyin.List
	Setup   *Plan

	Notes []string // for the log
}

// Limits bound a sandbox's use of the machine.
type Limits struct {
	policy.Limits
	File string // where the user raises one
}

func (p *Plan) note(text string) { p.Notes = append(p.Notes, text) }

// Empty returns the plan of a sandbox with the server's name, platform and limits, and none of its files or variables.
func (p *Plan) Empty() *Plan {
	return &Plan{Name: p.Name, Platform: p.Platform, Limits: p.Limits}
}

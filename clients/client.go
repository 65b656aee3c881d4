// Package clients knows where MCP clients keep their configs, how each reads an entry, and how to change an
// entry's command without touching the rest. It knows nothing of sandboxes, and writes no file.
package clients

import (
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/process"
)

// Client is one MCP client: a row of the table in All. What it leaves out is as most clients have it.
type Client struct {
	ID   string // as on the command line and in JSON
	Name string // as people know it
	// Overwrites says that the client may save its config from memory, losing edits made while it runs.
	Overwrites bool
	// NoProject says that the client opens no project, so the folder that it starts a server in means nothing.
	NoProject bool
	// InTerminal says that the client is started from a shell, and so has the user's PATH.
	InTerminal bool

	syntax document.Syntax
	strict bool   // it rejects comments and trailing commas in JSON
	bom    bool   // it reads UTF-8 with a byte-order mark
	key    string // the table of servers, if not mcpServers
	form   form
	// tables takes key's place where that depends on the file, or where a file has several.
	tables func(*File) []table
	// nested says under which key an entry keeps its launch, and what the program is called there. It returns ""
	// for an entry that has them at its top.
	nested func(entry *document.Value) (key, program string)
	// lock says how the client keeps other writers from one of its files.
	lock func(*File) Lock
	// misplaced are tables where people put servers that this client does not read, if not the usual ones.
	misplaced [][]string
	splits    bool // a command without args is a command line
	processes []string

	// userFiles are the user's configs, as patterns. It must be cheap and read no file.
	userFiles    func(System) []place
	projectFiles []string // patterns, relative to a project
	// projects lists the folders that the client has opened.
	projects func(f *finder, user []*File) []string
	// beyond reads the servers that are in no config of the user's or a project's.
	beyond func(f *finder, c *Client, user []*File) []*File
	// pluginFolder returns the folder of the plugins whose overrides go in one of the user's configs.
	pluginFolder func(s System, config string) pluginFolder
	// overrider is how the user's config can override a project's entry, if it can.
	overrider overrider
	// details reads the fields of an entry that only this client has.
	details func(v *document.Value, e *Entry)
	// finish adds what the rest of a file, or the client's other state, says of the file's entries.
	finish func(f *finder, file *File)
	// layer merges entries of one name across files.
	layer  func(f *finder, files []*File)
	expand expander
	// resembles tells the client's files by their content.
	resembles func(root *document.Value) bool
}

// All returns the supported clients. A file that several read is listed under the first, whose id its entries carry.
func All() []*Client {
	return slices.Concat([]*Client{claudeDesktop(), cursor(), codex(), claudeCode(), vscode(), gemini()}, usual(), []*Client{zed(), opencode(), kilo(), goose(), continueClient()})
}

// ByID returns the client with that id.
func ByID(id string) (*Client, error) {
	var ids []string
	for _, c := range All() {
		if c.ID == id {
			return c, nil
		}
		ids = append(ids, c.ID)
	}
	return nil, fmt.Errorf("unknown client %q: choose %s", id, strings.Join(ids, ", "))
}

// UserPaths returns every client's user-level config files, whether they exist or not. It parses nothing.
func UserPaths(s System) []string {
	var paths []string
	for _, c := range All() {
		for _, p := range c.userFiles(s) {
			paths = append(paths, p.paths(func(string) {})...)
		}
	}
	return paths
}

// MachineFolder returns the folder of the client's settings for the whole machine, or "" if none is known.
func (c *Client) MachineFolder(s System) string {
	if c.pluginFolder == nil {
		return ""
	}
	return c.pluginFolder(s, "").machine
}

// Running reports whether the user has the client open. It is false where that cannot be told.
func (c *Client) Running() bool { return len(c.processes) > 0 && process.Running(c.processes) }

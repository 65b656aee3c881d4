// Package plugins finds the plugins and extensions that a client has installed, tells whether each is switched on, and
// fills in its placeholders and settings as that client does. Each client has a file.
package plugins

import (
	"path/filepath"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/where"
	"mcp-sandbox/internal/peek"
)

// Search is how this package sees the machine.
type Search struct {
	OS, Home string
	Getenv   func(string) string
	// Project is the folder that the client has open. Without one, a plugin is on if it is on anywhere.
	Project string
	// Machine is the folder of the client's settings for the whole machine.
	Machine string
	// Read returns nil for a file that does not exist, and an error for one that cannot be read.
	Read func(path string, syntax document.Syntax) (*document.Value, error)
	// List returns the paths in a folder.
	List func(dir string) []string
}

// Plugin is the installed version of a plugin or an extension.
type Plugin struct {
	ID         string // the same for every version
	Root, Data string // Data is "" where the client gives it no folder
	// Lists are where it lists servers. Of two servers with one name, the first counts.
	Lists []List
	// Extras are lists that only add to the servers of the same names.
	Extras []List
	// Prefix is what the client puts before the name of each.
	Prefix string
	// Off says where it is switched off, if it is.
	Off string
	// Fixed says why its servers cannot be sandboxed, if so.
	Fixed string
	// Err is about a file of the client's without which its state is not known.
	Err error
	// Choices has, by a server's name, what the user has set for it in the client's config.
	Choices *document.Value
	// Merged says that the client merges a server's entry with its override, variables and all, unless that StandsAlone.
	Merged bool

	clientsFile  string // the one outside Root in which its client has its servers
	overrideKeys func(original *document.Value, variables []string) []*document.Value
	placeholders map[string]string
	settings     map[string]setting // by placeholder
	project      string             // the placeholder for the open project
	setsProject  bool               // it is also set as a variable
	variables    style
	sets         []string // placeholders and settings that the server also gets as variables
	spreads      bool     // a setting that is a list becomes several arguments, and is not filled in elsewhere
	inRoot       bool     // a relative cwd starts in Root
	startsInRoot bool     // so does a server that names none
}

// List is a table of servers in a file.
type List struct {
	Path  string
	Table *document.Value
	Keys  []string // those that lead to it, unless it is in an array
	// Err says why the file cannot be read.
	Err error
	// Bundle says that Path is an archive or an address, which the client unpacks itself.
	Bundle bool
}

// Strays reports whether a list is in a file outside the plugin, to which .. or a link has led. That may be a config of the user's.
func (p *Plugin) Strays(list List) bool {
	return list.Path != p.clientsFile && !where.Within(peek.Resolved(list.Path), peek.Resolved(p.Root))
}

// read keeps the first error in Err.
func (p *Plugin) read(s Search, path string, syntax document.Syntax) *document.Value {
	root, err := s.Read(path, syntax)
	if p.Err == nil {
		p.Err = err
	}
	return root
}

// addFile adds a file that has servers under mcpServers, or at its top.
func (p *Plugin) addFile(s Search, name string) {
	path := filepath.Join(p.Root, name)
	switch root, err := s.Read(path, document.JSON); {
	case root.Get("mcpServers").Kind() >= document.Array:
		p.Lists = append(p.Lists, List{Path: path, Table: root.Get("mcpServers"), Keys: []string{"mcpServers"}})
	case root != nil || err != nil:
		p.Lists = append(p.Lists, List{Path: path, Table: root, Err: err})
	}
}

// addDeclared adds what a manifest has under mcpServers: servers, a file's name, or a list of either, of which the last
// counts most.
func (p *Plugin) addDeclared(s Search, manifest string, declared *document.Value) {
	switch name := declared.Text(); {
	case declared.Kind() == document.Table:
		p.Lists = append(p.Lists, List{Path: manifest, Table: declared, Keys: []string{declared.Key}})
	case declared.Kind() == document.Array:
		items := declared.Children()
		for i := range items {
			p.addDeclared(s, manifest, items[len(items)-1-i])
		}
	case strings.HasSuffix(name, ".mcpb"), strings.HasSuffix(name, ".dxt"):
		p.Lists = append(p.Lists, List{Path: manifest, Table: declared, Bundle: true})
	case name != "":
		p.addFile(s, name)
	}
}

func (s Search) separator() string {
	if s.OS == "windows" {
		return `\`
	}
	return "/"
}

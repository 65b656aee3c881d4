package clients

import "mcp-sandbox/clients/document"

// plugin reads a plugin's list of servers. The client replaces that file at each update, so it is never rewritten.
func (f *finder) plugin(c *Client, path string) *File {
	file := &File{Source: Source{Client: c, Path: path, Scope: Plugin}}
	if !file.load(document.JSON) {
		return file
	}
	servers := file.root().Get("mcpServers")
	if servers == nil {
		servers = file.root()
	}
	f.entries(file, servers)
	file.Warnings = nil // they are for the plugin's author, not its user
	file.fix("it comes with a plugin, whose files " + c.Name + " manages")
	return file
}

func (f *File) fix(reason string) {
	for _, e := range f.Entries {
		e.Fixed = reason
	}
}

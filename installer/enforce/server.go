package enforce

import (
	"slices"
	"strings"

	"mcp-sandbox/internal/peek"
)

// Found is a scan of one client.
type Found struct {
	Servers []Server
	// Read are the files that could be read, and Looked those where a config of the user's or a project's was looked for.
	Read, Looked []string
	// Unread says why one of the user's own configs could not be read, or is "".
	Unread string
}

// Standing is what a list is to do with a server.
type Standing int

// The standings.
const (
	Refuse Standing = iota
	// Keep is for an entry that starts the bridge and is suspect. It stays listed, so that the bridge can say what is wrong.
	Keep
	Admit
)

// Server is an entry as its client compares it with a list.
type Server struct {
	Name    string
	Command []string // empty for a remote server
	Masked  []string // Command with what may be secret hidden
	URL     string
	// Plugin is the id of the plugin from which the client starts it, with no override.
	Plugin string
	// From is the user's or the project's file that has it, if any.
	From, Project string
	Standing      Standing
	// Bridged says that its program is ours, and Accepted that the user has exempted or undone it.
	Bridged, Accepted, Disabled bool
	// OwnName and OwnCommand are what it would be without a sandbox, which is how a list of the user's knows it.
	OwnName    string
	OwnCommand []string

	// Next is what it is about to become. CallOff is told why, if the client starts it now and would not then.
	Next    *Server
	CallOff func(error)
}

func (s Server) remote() bool { return len(s.Command) == 0 }

func (s Server) own() Server { return Server{Name: s.OwnName, Command: s.OwnCommand, URL: s.URL} }

// secretAt reports whether a word of the command may hold a secret, and not only stand for one.
func (s Server) secretAt(i int) bool {
	return s.Masked[i] != s.Command[i] && !strings.Contains(s.Command[i], "${")
}

func (s Server) hasSecret() bool {
	for i := range s.Command {
		if s.secretAt(i) {
			return true
		}
	}
	return false
}

// wanted returns the servers that are to start, now and after the coming change. Those that are to be kept are among them if
// listed says so.
func (f Found) wanted(listed func(Server) bool) (servers []Server) {
	for _, s := range f.Servers {
		if s.Standing == Admit || s.Standing == Keep && listed(s) {
			servers = append(servers, s)
		}
		if s.Next != nil {
			servers = append(servers, *s.Next)
		}
	}
	return servers
}

// unseen reports whether a file is there, and the scan does not tell what it has.
func (f Found) unseen(path string) bool { return peek.Exists(path) && !slices.Contains(f.Read, path) }

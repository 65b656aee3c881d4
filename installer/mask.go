package installer

import "mcp-sandbox/bridge/secret"

// maskWords returns a command of the server's, wrapped or not, with its secrets hidden.
func (s *Server) maskWords(command []string) []string {
	return secret.NewMask(s.Command, s.entry.Env).Words(command)
}

// scrub hides the server's secrets in a message.
func (s *Server) scrub(text string) string {
	if text == "" {
		return ""
	}
	return secret.NewMask(s.Command, s.entry.Env).Message(text, s.entry.Command)
}

package paste

import (
	"cmp"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

var assignment = lazy.Regexp(`^[A-Za-z_]\w*=`)

// readAdding reads the words of a client's own command for adding a server. Their flags may stand anywhere before "--",
// and one that is not the client's belongs to the server once its command has begun.
func readAdding(words []string) (Block, error) {
	verb := slices.IndexFunc(words, func(word string) bool { return slices.Contains([]string{"add", "add-json", "--add-mcp"}, word) })
	if verb < 0 {
		return Block{}, nil
	}
	var (
		block           Block
		s               = newentry.Server{Env: map[string]string{}, Headers: map[string]string{}}
		plain           []string
		transport, name string
	)
	for rest := words[verb+1:]; len(rest) > 0; {
		word := rest[0]
		rest = rest[1:]
		flag, value, joined := strings.Cut(word, "=")
		take := func() string {
			if !joined && len(rest) > 0 {
				value, rest = rest[0], rest[1:]
			}
			return value
		}
		switch flag {
		case "--":
			plain, rest = append(plain, rest...), nil
		case "-e", "--env":
			key, value, assigns := strings.Cut(take(), "=")
			if !assigns {
				return Block{}, hint.With(faultAt(1, "%s is not followed by KEY=VALUE", flag), `if it is the server's own flag, put "--" before its command`)
			}
			s.Env[key] = value
		case "-H", "--header":
			key, value, named := strings.Cut(take(), ":")
			if !named {
				return Block{}, faultAt(1, `%s is not followed by "KEY: VALUE"`, flag)
			}
			s.Headers[strings.TrimSpace(key)] = strings.TrimSpace(value)
		case "-t", "--transport", "--type":
			if transport = take(); !slices.Contains([]string{"stdio", "http", "sse"}, transport) {
				return Block{}, notTheClients(flag)
			}
		case "--url":
			if len(plain) > 1 {
				plain = append(plain, word)
			} else {
				s.URL = take()
			}
		case "-s", "--scope":
			if !slices.Contains([]string{"user", "project", "local"}, take()) {
				return Block{}, notTheClients(flag)
			} else if value != "user" {
				block.Notes = append(block.Notes, "its --scope is not followed: --config names a project's file")
			}
		case "--trust":
			s.Other = append(s.Other, document.NewScalar("trust", "true"))
		case "--bearer-token-env-var":
			s.Other = append(s.Other, document.NewString("bearer_token_env_var", take()))
		default:
			switch {
			case len(plain) < 2 && assignment().MatchString(word): // Claude Code's --env takes several
				s.Env[flag] = value
			case len(plain) < 2 && strings.HasPrefix(word, "-"):
				return Block{}, hint.With(faultAt(1, "the flag %s is not known here", flag), "take it out of the line")
			default:
				plain = append(plain, word)
			}
		}
	}
	if words[verb] != "--add-mcp" && len(plain) > 0 {
		name, plain = plain[0], plain[1:]
	}
	switch {
	case len(plain) == 0 && s.URL == "":
		return Block{}, faultAt(1, "the line does not have both a name and a command")
	case words[verb] != "add":
		return readArgument(strings.Join(plain, " "), name, block.Notes)
	case len(plain) == 1 && (transport == "http" || transport == "sse" || strings.HasPrefix(plain[0], "https://") || strings.HasPrefix(plain[0], "http://")):
		s.URL = plain[0]
	case s.URL == "":
		s.Command = plain
	}
	s.Name, s.SSE = name, transport == "sse"
	block.Servers = []newentry.Server{s}
	return block, nil
}

func notTheClients(flag string) error {
	return hint.With(faultAt(1, "%s has a value that the client does not take", flag), `if it is the server's own flag, put "--" before its command`)
}

// readArgument reads an entry that a command is given as JSON.
func readArgument(text, name string, notes []string) (Block, error) {
	block, _, err := readJSON(text)
	if err == nil && len(block.Servers) != 1 {
		err = faultAt(1, "the JSON in the line is not one server")
	}
	if err != nil {
		return Block{}, err
	}
	block.Servers[0].Name, block.Notes = cmp.Or(name, block.Servers[0].Name), notes
	return block, nil
}

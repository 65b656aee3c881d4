// Package newentry says where a client takes a new entry, and spells one as that client's own tools would.
package newentry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/cmdline"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/hint"
)

// Server is an entry in no client's terms.
type Server struct {
	Name    string
	Command []string // empty for a remote server
	Env     map[string]string
	Cwd     string

	URL     string
	SSE     bool // the URL speaks the older transport
	Headers map[string]string

	// Other are the keys that were pasted besides those. A client gets only those that Keeps names.
	Other []*document.Value

	Secrets    []string // values in it that the user gave as secrets, whatever they look like
	Unfinished bool     // it still has placeholders, so it will do only for a dry run
}

// dialect is what a client wants in an entry besides its clients.Layout.
type dialect struct {
	local string // the type of a local server, if it has to be said
	// url is the key of a remote server's address, or "" where that is not known. http and sse are its types.
	url, http, sse string
	// keeps are pasted keys that mean the same here as in the README, and approve no call for the user.
	keeps []string
}

func dialectOf(c *clients.Client) dialect {
	geminiKeys := []string{"includeTools", "excludeTools"}
	return map[string]dialect{
		"claude-code": {local: "stdio", url: "url", http: "http", sse: "sse"},
		"cursor":      {url: "url"},
		"codex": {url: "url", keeps: []string{
			"env_vars", "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec", "enabled_tools", "disabled_tools",
			"bearer_token_env_var", "env_http_headers",
		}},
		"vscode":      {local: "stdio", url: "url", http: "http", sse: "sse"},
		"gemini":      {url: "httpUrl", keeps: geminiKeys},
		"qwen":        {url: "httpUrl", keeps: geminiKeys},
		"windsurf":    {url: "serverUrl"},
		"antigravity": {url: "serverUrl"},
		"copilot":     {local: "local", url: "url", http: "http", sse: "sse"},
		"zed":         {url: "url"},
		"opencode":    {local: "local", url: "url", http: "remote", sse: "remote"},
		"kilo":        {local: "local", url: "url", http: "remote", sse: "remote"},
		"goose":       {local: "stdio"},
	}[c.ID]
}

// Keeps reports whether a key of Other reaches the file.
func Keeps(f *clients.File, key string) bool {
	return slices.Contains(dialectOf(f.Client).keeps, key) || key == "envFile" && f.Layout().EnvFile
}

// Amendment returns what adds the server to the file.
func (s Server) Amendment(f *clients.File) (clients.Amendment, error) {
	layout, d := f.Layout(), dialectOf(f.Client)
	if !layout.ByName {
		return clients.Amendment{}, hint.With(fmt.Errorf("%s:1: it does not list its servers by name", f.Path), "leave out --config")
	}
	values := s.local(layout, d)
	if len(s.Command) == 0 {
		if d.url == "" || s.SSE && f.Client.ID == "codex" {
			return clients.Amendment{}, hint.With(
				fmt.Errorf("%s is a remote server, with nothing to sandbox, and cannot be added to %s from here", s.Name, f.Client.Name),
				"add it in %s itself", f.Client.Name)
		}
		values = s.remote(f.Client, d)
	}
	switch f.Client.ID {
	case "copilot":
		values = append(values, document.NewList("tools", "*"))
	case "goose":
		values = append(values, document.NewString("name", s.Name), document.NewScalar("enabled", "true"))
	}
	for _, v := range s.Other {
		if Keeps(f, v.Key) {
			values = append(values, v)
		}
	}
	return clients.Amendment{Keys: layout.Table, Value: document.NewTable(s.Name, values...)}, nil
}

// local and remote leave a nil for each key that is not needed, which a table passes over.
func (s Server) local(layout clients.Layout, d dialect) []*document.Value {
	values := []*document.Value{text("type", d.local)}
	switch {
	case len(s.Command) == 0:
		return nil
	case layout.OneList:
		values = append(values, document.NewList(layout.Program, s.Command...))
	case layout.Splits && len(s.Command) == 1:
		values = append(values, text(layout.Program, cmdline.Quote(s.Command[0])), document.NewList("args"))
	default:
		values = append(values, text(layout.Program, s.Command[0]), document.NewList("args", s.Command[1:]...))
	}
	if values = append(values, table(layout.Env, s.Env)); layout.Cwd {
		values = append(values, text("cwd", s.Cwd))
	}
	return values
}

func (s Server) remote(c *clients.Client, d dialect) []*document.Value {
	if s.SSE {
		if d.http = d.sse; d.url == "httpUrl" {
			d.url = "url"
		}
	}
	headers := cmp.Or(map[string]string{"codex": "http_headers"}[c.ID], "headers")
	return []*document.Value{text("type", d.http), text(d.url, s.URL), table(headers, s.Headers)}
}

func text(key, value string) *document.Value {
	if value == "" {
		return nil
	}
	return document.NewString(key, value)
}

func table(key string, pairs map[string]string) *document.Value {
	if len(pairs) == 0 {
		return nil
	}
	var values []*document.Value
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		values = append(values, document.NewString(name, pairs[name]))
	}
	return document.NewTable(key, values...)
}

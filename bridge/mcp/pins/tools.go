package pins

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"mcp-sandbox/internal/state"
)

// Tool is one that a server has listed. Its name and description are the server's text.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"` // as it was pinned, without secrets
	Changed     bool   `json:"changed"`     // the server says something else of it now
	New         bool   `json:"new"`         // the user has yet to see it
}

// Tools returns, by name, the tools that program has listed as the server called name.
func Tools(dir state.Dir, name, program string) (tools []Tool, err error) {
	r, err := (&file{dir: dir, name: name}).load(nil)
	if err != nil || r.Program != program {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Tools)) {
		if p := r.Tools[name]; !p.Gone {
			tools = append(tools, Tool{name, gjson.Get(string(p.Accepted[0]), "description").Str, p.Changed != "", p.New})
		}
	}
	return tools, nil
}

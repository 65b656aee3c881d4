package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/joho/godotenv"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/hint"
)

// planVariables adds the variables that the command itself sets or loads. Those that tell an installer where to
// log in are kept for the install, and are not the server's.
func (s *site) planVariables(p *plan, view *policy.View) error {
	for _, file := range s.entry.Shape.EnvFiles {
		loaded, err := s.readEnvFile(view, file)
		if err != nil {
			return err
		}
		maps.Copy(loaded, p.env)
		p.env = loaded
	}
	s.uvVariables = maps.Clone(p.env)
	maps.DeleteFunc(p.env, func(key, _ string) bool { return store.IsIndexVariable(key) })
	return nil
}

func (r *Recipe) readEnvFile(view *policy.View, file string) (map[string]string, error) {
	path, err := r.namedFile(view, file)
	if err != nil {
		return nil, err
	}
	loaded, err := godotenv.Parse(strings.NewReader(strings.TrimPrefix(head(path, 1<<20), "\ufeff")))
	if err != nil { // its text would quote the file
		return nil, hint.With(fmt.Errorf("%s is not lines of KEY=VALUE", path), "correct that file")
	}
	delete(loaded, "")
	return loaded, nil
}

// namedFile returns the real path of a file that the bridge reads for the server, who must have been granted it.
func (r *Recipe) namedFile(view *policy.View, file string) (string, error) {
	path := resolved(r.onHost(file))
	if _, err := os.Stat(path); err != nil {
		return "", hint.With(err, "create it, or correct its path in the entry")
	}
	if !view.Shows(path) || view.Hides(path) {
		return "", policy.Refusal{Flag: "--path", Value: path + ":ro", Why: errors.New("the command reads it, and the policy does not list it")}.Err(r.Name)
	}
	return path, nil
}

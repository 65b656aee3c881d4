package clients

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"mcp-sandbox/clients/document"
)

// readEnvFile adds the variables of the entry's env file beneath its own.
func (f *finder) readEnvFile(file *File, e *Entry) {
	if e.envFile == "" {
		return
	}
	path := file.expand(f.System, e.envFile, true)
	if !filepath.IsAbs(path) {
		path = filepath.Join(cmp.Or(file.Project, filepath.Dir(file.Path)), path)
	}
	f.WatchFiles = append(f.WatchFiles, path)
	raw, err := readBounded(path)
	var variables map[string]string
	if err == nil {
		variables, err = document.ParseEnv(raw, true)
	}
	if err != nil {
		file.warn(e.value, "the env file of %q, %s: %v", e.Name, path, cause(err))
		return
	}
	e.EnvFile, e.Loaded = path, slices.Sorted(maps.Keys(variables))
	maps.Copy(variables, e.Env)
	e.Env = variables
}

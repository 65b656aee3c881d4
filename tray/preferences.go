package tray

import (
	"errors"
	"io/fs"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

const (
	preferencesFile   = "tray.toml"
	preferencesFormat = 1
)

type preferences struct {
	Format int  `toml:"format"`
	Auto   bool `toml:"auto_sandbox" comment:"Sandbox new entries without asking."`
}

func loadPreferences(dir state.Dir) (preferences, error) {
	var p preferences
	if err := state.ReadTOML(dir.Path(preferencesFile), preferencesFormat, &p); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return preferences{}, err
	}
	return p, nil
}

func (p preferences) save(dir state.Dir) error {
	p.Format = preferencesFormat
	return hint.With(state.WriteTOML(dir.Path(preferencesFile), p), "make %s writable", dir.Root)
}

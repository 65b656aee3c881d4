package installer

import (
	"bytes"
	"fmt"
)

// Dependents describes what would stop working without this program: the entries that launch it, and the files that
// cannot be read and may hold such entries.
func (in *Installer) Dependents() ([]string, error) {
	j, err := in.newJudge()
	if err != nil {
		return nil, err
	}
	report, err := j.scan(Selection{})
	if err != nil {
		return nil, err
	}
	wrapped := map[string]bool{}
	for _, h := range j.record.Entries {
		wrapped[h.Path] = wrapped[h.Path] || h.Wrapped
	}
	var found []string
	for _, f := range report.Files {
		if f.Error != "" && (wrapped[f.Path] || bytes.Contains(f.config.Raw, []byte(programName))) {
			found = append(found, f.Path+", which cannot be read")
		}
		for _, s := range f.Servers {
			if s.wrapper != nil && s.wrapper.ours {
				found = append(found, fmt.Sprintf("%s in %s", s.Name, f.Path))
			}
		}
	}
	return found, nil
}

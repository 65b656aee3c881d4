package installer

import "context"

// Exempt stops the selected entries from being flagged or sandboxed until they change, or with exempt false, ends
// that. It returns a report that has only the selected entries, with their new status.
func (in *Installer) Exempt(ctx context.Context, sel Selection, exempt bool) (*Report, error) {
	sc, report, unlock, err := in.begin(ctx, sel, false)
	if err != nil {
		return nil, err
	}
	defer unlock()
	selected := &Report{Files: []*File{}}
	for _, file := range report.Files {
		var servers []*Server
		for _, s := range file.Servers {
			if !sel.has(s) {
				continue
			}
			if exempt && s.Status.Flagged() {
				sc.record.note(s).Exempt = s.Fingerprint
			} else if !exempt && s.Status == Exempt {
				sc.record.note(s).Exempt = ""
			}
			servers = append(servers, sc.server(s.file, s.entry))
		}
		if file.Servers = servers; servers != nil {
			selected.Files = append(selected.Files, file)
		}
	}
	if err := in.saveRecord(sc.record); err != nil {
		return selected, err
	}
	selected.Notes = sc.keepLists(nil)
	return selected, nil
}

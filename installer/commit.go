package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// attempts bounds how often a file is planned and written, when its client keeps writing to it meanwhile.
const attempts = 3

// commit writes a file's edits. If the file has changed since it was read, it is read and planned again.
func (sc *scanner) commit(ctx context.Context, f *FilePlan, replan func(*Report) (*FilePlan, error)) *FilePlan {
	write := func() error {
		if slices.ContainsFunc(f.Steps, (*Step).writes) {
			current := f.config.Unchanged()
			if sc.keepLists(f); current {
				f.config.CatchUp() // the list may be in this very file
			}
		}
		return sc.write(ctx, f)
	}
	err := write()
	for attempt := 1; attempt < attempts && errors.Is(err, configfile.ErrChanged); attempt++ {
		var again *FilePlan
		if again, err = sc.planAgain(f, replan); err != nil {
			break
		}
		f = again
		err = write()
	}
	if err != nil {
		f.fail(hint.Default(fmt.Errorf("%s:1: %w", f.Path, err), "quit %s and try again", f.config.Client.Name))
	}
	for path, steps := range f.amendingSteps() {
		failAmending(steps, sc.amend(ctx, f, path, steps))
	}
	return f
}

// rehearse finds what would keep a file's steps from being written, and writes nothing.
func (sc *scanner) rehearse(f *FilePlan) {
	f.rewrite()
	for path, steps := range f.amendingSteps() {
		_, _, err := sc.amended(clients.ReadOrEmpty(sc.system, path, f.config.Client), steps)
		failAmending(steps, err)
	}
}

// amendingSteps returns the steps that add or remove an override, by the file which that is in.
func (f *FilePlan) amendingSteps() map[string][]*Step {
	steps := map[string][]*Step{}
	for _, s := range f.Steps {
		if s.amend != nil {
			steps[s.amend.Path] = append(steps[s.amend.Path], s)
		}
	}
	return steps
}

// failAmending does nothing for a nil error.
func failAmending(steps []*Step, err error) {
	for _, s := range steps {
		switch {
		case err == nil:
		case s.edit == nil:
			s.leave(err)
		default: // its own entry is written by now
			s.amend, s.Status, s.Result, s.Reason = nil, Suspect, Failing, "its override could not be removed: "+hint.Text(err)
		}
	}
}

// amended returns the bytes of a user's config after the steps, and what adding to it has made by then.
func (sc *scanner) amended(file *clients.File, steps []*Step) ([]byte, clients.Made, error) {
	var edits []*clients.OverrideEdit
	for _, s := range steps {
		edits = append(edits, s.amend)
	}
	amendments, err := file.Amendments(edits)
	if err = cmp.Or(err, configfile.CheckWritable(file.Path)); err != nil {
		return nil, clients.Made{}, err
	}
	return file.Amend(amendments, sc.record.Amended[file.Path].Made)
}

// amend writes the steps' overrides into the config at path.
func (sc *scanner) amend(ctx context.Context, f *FilePlan, path string, steps []*Step) error {
	var made clients.Made
	err := sc.change(ctx, f, path, func(file *clients.File) (raw []byte, err error) {
		raw, made, err = sc.amended(file, steps)
		return raw, err
	})
	if err != nil {
		return err
	}
	client := f.config.Client
	sc.record.Amended[path] = amendedFile{client.ID, made}
	if !slices.ContainsFunc(clients.ReadOrEmpty(sc.system, path, client).Entries, func(e *clients.Entry) bool { return e.Mark() != "" }) {
		delete(sc.record.Amended, path)
	}
	return nil
}

// change gives the config at path the bytes that edit makes of it, or deletes it for nil. Whole entries are placed by
// name, so it is read only now, under its client's lock.
func (sc *scanner) change(ctx context.Context, f *FilePlan, path string, edit func(*clients.File) ([]byte, error)) error {
	err := configfile.ErrChanged
	for attempt := 0; attempt < attempts && errors.Is(err, configfile.ErrChanged); attempt++ {
		err = sc.changeOnce(ctx, f, path, edit)
	}
	return hint.Default(err, "quit %s and try again", f.config.Client.Name)
}

func (sc *scanner) changeOnce(ctx context.Context, f *FilePlan, path string, edit func(*clients.File) ([]byte, error)) error {
	client := f.config.Client
	if kind := (&clients.File{Source: clients.Source{Client: client, Path: path}}).Lock(); kind != clients.NoLock && peek.Exists(filepath.Dir(path)) && configfile.CheckWritable(path) == nil {
		release, err := configfile.LockAsClient(ctx, path, kind)
		if err != nil {
			return fmt.Errorf("%s:1: %w", path, err)
		}
		defer release()
	}
	file := clients.ReadOrEmpty(sc.system, path, client)
	raw, err := edit(file)
	if err != nil {
		return err
	}
	var backup string
	if err := configfile.Put(file, raw, func() (err error) { backup, err = sc.backUp(file); return err }); err != nil {
		return fmt.Errorf("%s:1: %w", path, err)
	}
	f.Backup = cmp.Or(f.Backup, backup)
	return nil
}

// planAgain gives replan a report that has only f's file, as that is now.
func (sc *scanner) planAgain(f *FilePlan, replan func(*Report) (*FilePlan, error)) (*FilePlan, error) {
	report, err := sc.scan(Selection{Client: f.Client, Config: f.Path})
	if err != nil {
		return nil, err
	}
	if len(report.Files) == 0 {
		return nil, configfile.ErrChanged
	}
	return replan(report)
}

func (in *Installer) write(ctx context.Context, f *FilePlan) error {
	if len(f.edits()) == 0 {
		return nil
	}
	// Such a client writes too often for a plan to stay current, but it waits while we hold its lock.
	if kind := f.config.Lock(); kind != clients.NoLock && configfile.CheckWritable(f.Path) == nil {
		release, err := configfile.LockAsClient(ctx, f.Path, kind)
		if err != nil {
			return err
		}
		defer release()
		f.config.CatchUp()
	}
	raw := f.rewrite()
	if raw == nil {
		return nil
	}
	var backup string
	err := configfile.Replace(f.config, raw, func() (err error) { backup, err = in.backUp(f.config); return err })
	if err == nil {
		f.Backup = backup
	}
	return err
}

func (in *Installer) backUp(file *clients.File) (string, error) {
	path, err := configfile.BackUp(in.state, file.Client.ID+"-"+fingerprint([]string{file.Path})[:8], file)
	if err != nil {
		return "", in.stateError(fmt.Errorf("backing it up: %w", err))
	}
	return path, nil
}

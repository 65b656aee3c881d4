package installer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"mcp-sandbox/clients"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
)

// attempts bounds how often a file is planned and written, when its client keeps writing to it meanwhile.
const attempts = 3

var errChanged = errors.New("it changed while it was being rewritten")

// commit writes a file's edits. If the file has changed since it was read, it is read and planned again.
func (j *judge) commit(ctx context.Context, f *FilePlan, replan func(*Report) (*FilePlan, error)) *FilePlan {
	err := j.write(ctx, f)
	for attempt := 1; attempt < attempts && errors.Is(err, errChanged); attempt++ {
		var again *FilePlan
		if again, err = j.planAgain(f, replan); err != nil {
			break
		}
		f = again
		err = j.write(ctx, f)
	}
	if err != nil {
		f.fail(hint.Default(fmt.Errorf("%s:1: %w", f.Path, err), "quit %s and try again", f.config.Client.Name))
	}
	return f
}

// planAgain gives replan a report that has only f's file, as that is now.
func (j *judge) planAgain(f *FilePlan, replan func(*Report) (*FilePlan, error)) (*FilePlan, error) {
	report, err := j.scan(Selection{Client: f.Client, Config: f.Path})
	if err != nil {
		return nil, err
	}
	if len(report.Files) == 0 {
		return nil, errChanged
	}
	return replan(report)
}

func (in *Installer) write(ctx context.Context, f *FilePlan) error {
	if len(f.edits()) == 0 {
		return nil
	}
	// Such a client writes too often for a plan to stay current, but it waits while we hold its lock.
	if kind := f.config.Lock(); kind != clients.NoLock && checkWritable(f.Path) == nil {
		release, err := lockAsClient(ctx, f.Path, kind)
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
	target, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return errChanged
	}
	info, err := os.Stat(target)
	if err != nil {
		return errChanged
	}
	backup, err := in.backUp(f.config)
	if err != nil {
		return in.stateError(fmt.Errorf("backing it up: %w", err))
	}
	atomicfile.RemoveLeftovers(filepath.Dir(target)) // the lock on the configs keeps any other run from writing
	err = atomicfile.Replace(target, raw, atomicfile.Options{
		Prepare: func(tmp *os.File) error { return copyAttributes(tmp, target, info) },
		Commit: func() error {
			if !f.config.Unchanged() {
				return errChanged
			}
			return nil
		},
	})
	if err != nil && !errors.Is(err, errChanged) {
		return hint.With(withoutPath(err), "the file is as it was; make sure that its folder is yours and its disk has room")
	}
	if err == nil {
		f.Backup = backup
	}
	return err
}

// withoutPath drops the name of the temporary file, which means nothing to the user.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", pathErr.Op, pathErr.Err)
	}
	return err
}

// checkWritable respects a read-only file, though a rename could replace it and root could write to it.
func checkWritable(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil // the write finds out, and plans again
	}
	if info, err := os.Stat(target); err == nil && info.Mode().Perm()&0o222 == 0 || !mayWrite(target) {
		return hint.With(fmt.Errorf("%s:1: the file is read-only", path), "make %s writable, or change it where it is managed", target)
	}
	if dir := filepath.Dir(target); !mayWrite(dir) {
		return hint.With(fmt.Errorf("%s:1: its folder is read-only", path), "make %s writable", dir)
	}
	return nil
}

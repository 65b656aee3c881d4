package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/winpath"
)

// This file applies winpath on Windows. Other systems meet only short names, on a Windows drive that they have mounted, as WSL does.

const onWindows = runtime.GOOS == "windows"

// OffDrive reports whether a clean path is a network path or a device of Windows. To look at one is to connect to it.
func OffDrive(path string) bool { return onWindows && strings.HasPrefix(path, `\\`) }

// Outside returns the path of this machine for one in a sandbox, or "" if there is none.
func Outside(inside string) string {
	switch {
	case onWindows:
		return winpath.Outside(inside)
	case filepath.IsAbs(inside):
		return filepath.Clean(inside)
	}
	return ""
}

// OneSpelling resolves a path on Windows, whose other spellings mean nothing in a sandbox. Elsewhere a link is a link there too.
func OneSpelling(path string) string {
	if onWindows {
		return Resolve(path)
	}
	return path
}

// CheckSpelling refuses a path or a pattern that the user gave, if Windows would not read it as the rules do.
func CheckSpelling(text string) error {
	if err := winpath.RefuseSpelling(text); onWindows && err != nil {
		return hint.With(fmt.Errorf("%s cannot be used: %w", text, err), "name a file or folder, from its drive letter on")
	}
	return nil
}

// CheckDenial refuses a resolved path or a pattern that might leave the files which it stands for in sight, under other names.
func CheckDenial(denied string) error {
	switch {
	case OffDrive(denied):
		return hint.With(fmt.Errorf("%s is not on a drive of this machine, so it is never shared", denied), "if it leads back to this machine, deny that folder")
	case hasShortName(denied), onWindows && strings.HasPrefix(denied, glob.Anywhere) && slices.ContainsFunc(Components(denied), glob.MayBeShort):
		return hint.With(fmt.Errorf("%s has a short (8.3) name in it, and rules go by long names", denied), "spell the name out, or put ? for the ~")
	}
	return nil
}

// hasShortName reports whether a name in path stands for a file that its folder lists under another.
func hasShortName(path string) bool {
	for ; strings.Contains(path, "~") && filepath.Dir(path) != path; path = filepath.Dir(path) {
		if name := filepath.Base(path); glob.MayBeShort(name) && peek.Exists(path) {
			listed, _ := os.ReadDir(filepath.Dir(path))
			if !slices.ContainsFunc(listed, func(e os.DirEntry) bool { return SamePath(e.Name(), name) }) {
				return true
			}
		}
	}
	return false
}

// refuseOnWindows says why a path that Resolve has returned is not known to be what it seems.
func refuseOnWindows(path string) error {
	if !onWindows || !filepath.IsAbs(path) {
		return nil
	}
	if err := winpath.Refuse(path); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil {
		if _, err := peek.Real(path); err != nil || peek.IsLink(path, info.Mode()) {
			return errors.New("it is a whole volume, or Windows cannot say where it leads")
		}
	}
	return nil
}

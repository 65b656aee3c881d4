// Package winpath knows how Windows spells a path. It goes by the text alone, so it runs, and is tested, on every system.
// What only the disk can tell, such as where a junction leads, comes from peek.Real.
package winpath

import (
	"errors"
	"path"
	"slices"
	"strings"

	"mcp-sandbox/internal/lazy"
)

// verbatim begins a path whose names Windows takes as they are.
const verbatim = `\\?\`

var (
	devicePrefix = lazy.Regexp(`^(\\\\[?.]|\\\?\?)\\`)
	// Windows shares each drive under its letter and a dollar.
	ownDrive   = lazy.Regexp(`(?i)^\\\\(?:localhost|127(?:\.\d+){3})\\([a-z])\$(?:\\|$)`)
	ownContent = lazy.Regexp(`(?i)::\$DATA$|:(\$I30)?:\$INDEX_ALLOCATION$`)
	device     = lazy.Regexp(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *$`)
	wsl        = lazy.Regexp(`(?i)^\\\\wsl(\$|\.localhost)(\\|$)`)
)

func hasDrive(s string) bool {
	return len(s) >= 2 && s[1] == ':' && 'a' <= s[0]|0x20 && s[0]|0x20 <= 'z'
}

// OnDrive reports whether s starts at the root of a drive with a letter.
func OnDrive(s string) bool { return hasDrive(s) && len(s) > 2 && (s[2] == '\\' || s[2] == '/') }

// Clean returns the plain spelling of an absolute path: C:\a or \\host\share\a. It drops prefixes such as \\?\, the dots
// and spaces that Windows ignores at a name's end, and the name of a file's own stream. What has no plain spelling keeps \\?\.
func Clean(s string) string {
	asIs := strings.HasPrefix(s, verbatim) || strings.HasPrefix(s, `\??\`)
	s = strings.ReplaceAll(s, "/", `\`)
	if prefix := devicePrefix().FindString(s); prefix != "" {
		switch s = s[len(prefix):]; {
		case len(s) >= 4 && strings.EqualFold(s[:4], `UNC\`):
			s = `\` + s[3:]
		case !OnDrive(s), strings.Contains(s+`\`, `\..\`): // after a prefix, .. can leave the drive
			return verbatim + s
		}
	}
	if m := ownDrive().FindStringSubmatch(s); m != nil {
		s = strings.ToUpper(m[1]) + `:\` + s[len(m[0]):]
	}
	top, rest, ok := split(s)
	if !ok {
		return s
	}
	var names []string
	for name := range strings.SplitSeq(path.Clean("/"+strings.ReplaceAll(rest, `\`, "/")), "/") {
		plain := name
		for before := ""; plain != before; {
			before, plain = plain, strings.TrimRight(ownContent().ReplaceAllString(plain, ""), ". ")
		}
		if asIs && plain != ownContent().ReplaceAllString(name, "") {
			return verbatim + strings.Replace(top, `\\`, `UNC\`, 1) + rest
		}
		if plain != "" {
			names = append(names, plain)
		}
	}
	return top + strings.Join(names, `\`)
}

// split cuts a path with backslashes after its drive or its network share, and the backslash that follows.
func split(s string) (top, rest string, ok bool) {
	if OnDrive(s) {
		return s[:3], s[3:], true
	}
	parts := append(strings.SplitN(s, `\`, 5), "")
	if !strings.HasPrefix(s, `\\`) || len(parts) < 5 || slices.Contains([]string{"", ".", "?"}, parts[2]) || parts[3] == "" {
		return "", "", false
	}
	return strings.Join(parts[:4], `\`) + `\`, parts[4], true
}

// Resolve returns the one form in which paths are compared. follow says what a path that exists really is, and the names
// that do not exist are added to that. A path that is not on a drive is not followed: to open it would be to sign in to its host.
func Resolve(s string, follow func(string) (string, error)) string {
	if s = Clean(s); !OnDrive(s) {
		return s
	}
	s = strings.ToUpper(s[:1]) + s[1:]
	for end := len(s); ; end = max(strings.LastIndexByte(s[:end], '\\'), len(`C:\`)) {
		found, err := follow(s[:end])
		switch {
		case err == nil && end == len(s):
			return found
		case err == nil:
			return strings.TrimSuffix(found, `\`) + `\` + strings.TrimPrefix(s[end:], `\`)
		case end == len(`C:\`):
			return s
		}
	}
}

// RefuseSpelling says why s, which may be relative or a pattern, does not name a file or folder in a way that rules can go by.
func RefuseSpelling(s string) error {
	s = Clean(s)
	_, rest, absolute := split(s)
	switch {
	case strings.HasPrefix(s, verbatim):
		return errors.New("it is a device, a volume with no drive letter, or has a name that ends in a dot or a space")
	case absolute:
	case hasDrive(s), strings.HasPrefix(s, `\`):
		return errors.New(`it is not a whole path, such as C:\Users\me`)
	default:
		rest = s
	}
	if strings.Contains(rest, ":") {
		return errors.New("it is an alternate data stream, and not a file")
	}
	if slices.ContainsFunc(strings.Split(rest, `\`), device().MatchString) {
		return errors.New("it is a device")
	}
	return nil
}

// Refuse says why a resolved path cannot be shared. The rules know this machine's files by their drive letters, and a
// network path could be another name for any of them.
func Refuse(resolved string) error {
	switch err := RefuseSpelling(resolved); {
	case wsl().MatchString(resolved):
		return errors.New("it is inside WSL, where only the Linux build of mcp-sandbox knows what to protect")
	case err == nil && !OnDrive(resolved):
		return errors.New("it is on the network, and only this machine's drives can be shared")
	default:
		return err
	}
}

// IsSystem reports whether a resolved path is Windows' own, or among installed programs, on any drive.
func IsSystem(resolved string) bool {
	_, rest, _ := split(resolved)
	top, _, _ := strings.Cut(strings.ToLower(rest), `\`)
	return slices.Contains([]string{
		"windows", "windows.old", "program files", "program files (x86)", "program files (arm)", "programdata", "recovery",
		"$recycle.bin", "system volume information", "pagefile.sys", "swapfile.sys", "hiberfil.sys",
	}, top)
}

// Inside returns where a clean path is in a Linux sandbox: C:\a is /c/a. Any other text comes back as it is.
func Inside(s string) string {
	if !OnDrive(s) {
		return s
	}
	return "/" + strings.ToLower(s[:1]) + strings.TrimSuffix(strings.ReplaceAll(s[2:], `\`, "/"), "/")
}

// Outside is the reverse of Inside. It returns "" for a sandbox's path that is on no drive, or has a name which Windows would read as more.
func Outside(inside string) string {
	inside = path.Clean(inside)
	drive, rest, _ := strings.Cut(strings.TrimPrefix(inside, "/"), "/")
	if !path.IsAbs(inside) || len(drive) != 1 || drive[0] < 'a' || drive[0] > 'z' || strings.ContainsAny(rest, `\:`) {
		return ""
	}
	return Clean(strings.ToUpper(drive) + `:\` + rest)
}

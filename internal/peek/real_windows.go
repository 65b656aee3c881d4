package peek

import (
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"mcp-sandbox/internal/winpath"
)

// Real returns the path that an existing one leads to, as Windows itself names the open file: with no link, junction,
// short name, or drive letter that stands for a folder. filepath.EvalSymlinks follows no junction, and fails below one.
func Real(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return filepath.EvalSymlinks(path)
	}
	file, err := hold(winpath.Clean(path))
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = windows.CloseHandle(file) }()
	final, err := finalName(file)
	if err != nil { // some RAM disks and file servers cannot say
		return filepath.EvalSymlinks(path)
	}
	plain := winpath.Clean(final)
	// A drive may be mapped to this machine's own share, and the junctions behind that were followed out of sight.
	if strings.HasPrefix(final, `\\?\UNC\`) && winpath.OnDrive(plain) && !strings.EqualFold(plain, path) {
		return Real(plain)
	}
	return plain, nil
}

// hold asks for no access, so it opens files that are locked or unreadable too.
func hold(path string) (windows.Handle, error) {
	if winpath.OnDrive(path) {
		path = `\\?\` + path // or it could have only 260 characters
	}
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	return windows.CreateFile(name, 0, 0, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
}

func finalName(file windows.Handle) (string, error) {
	for size := uint32(windows.MAX_PATH); ; {
		buffer := make([]uint16, size+1)
		needed, err := windows.GetFinalPathNameByHandle(file, &buffer[0], size+1, 0)
		if err != nil || needed <= size {
			return windows.UTF16ToString(buffer), err
		}
		size = needed
	}
}

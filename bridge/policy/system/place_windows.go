package system

import (
	"fmt"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// place finds %ProgramData% in the machine's part of the registry. The call for known folders would fill in
// %SystemDrive% from this process's variables.
func place() string {
	root, _ := windows.GetSystemWindowsDirectory() // it fails only if its buffer is too small, and that is grown
	drive := filepath.VolumeName(root)
	data := drive + `\ProgramData`
	if key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SOFTWARE\Microsoft\Windows NT\CurrentVersion\ProfileList`, registry.QUERY_VALUE); err == nil {
		defer key.Close()
		value, _, _ := key.GetStringValue("ProgramData")
		if value = strings.Replace(value, "%SystemDrive%", drive, 1); filepath.IsAbs(value) {
			data = value
		}
	}
	return filepath.Join(data, "mcp-sandbox", "policy.toml")
}

const (
	deleteChild = 0x40
	mayReplace  = windows.DELETE | windows.WRITE_DAC | windows.WRITE_OWNER | windows.GENERIC_ALL | deleteChild
	mayWrite    = windows.FILE_WRITE_DATA | windows.FILE_APPEND_DATA | windows.GENERIC_WRITE
)

// checkWriters refuses a file that anybody but an administrator could change or replace. Any user may add files to a
// folder in ProgramData, but is then their owner.
func checkWriters(file string) error {
	for path, rights := range map[string]windows.ACCESS_MASK{file: mayReplace | mayWrite, filepath.Dir(file): mayReplace} {
		switch only, err := onlyAdministrators(path, rights); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case !only:
			return fmt.Errorf("%s: %s must belong to Administrators or SYSTEM, and be writable by nobody else", file, path)
		}
	}
	return nil
}

func onlyAdministrators(path string, rights windows.ACCESS_MASK) (bool, error) {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return false, err
	}
	owner, _, err := descriptor.Owner()
	if err != nil || owner == nil || !administrator(owner) {
		return false, err
	}
	list, _, err := descriptor.DACL()
	if err != nil || list == nil { // with no list, everybody has every right
		return false, err
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(list, i, &entry); err != nil {
			return false, err
		}
		grants := entry.Header.AceType != windows.ACCESS_DENIED_ACE_TYPE && entry.Header.AceFlags&windows.INHERIT_ONLY_ACE == 0 && entry.Mask&rights != 0
		if grants && !administrator((*windows.SID)(unsafe.Pointer(&entry.SidStart))) {
			return false, nil
		}
	}
	return true, nil
}

func administrator(sid *windows.SID) bool {
	return sid.IsWellKnown(windows.WinBuiltinAdministratorsSid) || sid.IsWellKnown(windows.WinLocalSystemSid)
}

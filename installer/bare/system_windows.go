package bare

import (
	"os"
	"sync"

	psutil "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/windows"
)

// In an elevated process, gopsutil's init switches on the right to open every other process. Nothing here needs that,
// and the bridge and the programs that it starts would have it too.
func init() {
	var token windows.Token
	if windows.OpenProcessToken(windows.CurrentProcess(), windows.TOKEN_ADJUST_PRIVILEGES, &token) != nil {
		return
	}
	defer token.Close()
	off := windows.Tokenprivileges{PrivilegeCount: 1}
	if windows.LookupPrivilegeValue(nil, windows.StringToUTF16Ptr("SeDebugPrivilege"), &off.Privileges[0].Luid) == nil {
		_ = windows.AdjustTokenPrivileges(token, false, &off, 0, nil, nil)
	}
}

var self = sync.OnceValue(func() string { return owner(&psutil.Process{Pid: int32(os.Getpid())}) })

func owner(p *psutil.Process) string {
	name, _ := p.Username()
	return name
}

// detailsOf leaves out the home, as HOME need not be the user's folder.
func detailsOf(p *psutil.Process) details {
	dir, _ := p.Cwd()
	return details{own: self() != "" && owner(p) == self(), dir: dir}
}

// freeze does nothing: Windows has no signal for it.
func freeze(*os.Process) {}

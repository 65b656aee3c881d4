package guest

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/guest/wire"
)

// openerAddress says where the guest waits for an opener. It is TCP, as Landlock keeps the server from the guest's
// unix sockets.
const openerAddress = wire.RunDir + "/opener"

// installOpener makes the guest's own program the sandbox's browser.
func installOpener() (*net.TCPListener, error) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	err = cmp.Or(
		os.WriteFile(openerAddress, []byte(l.Addr().String()), 0o444), os.Chmod(openerAddress, 0o444),
		os.Mkdir(wire.OpenerDir, 0o755), os.Chmod(wire.OpenerDir, 0o755),
	)
	for _, name := range openerNames() {
		err = cmp.Or(err, os.Symlink(wire.GuestPath, filepath.Join(wire.OpenerDir, name)))
	}
	return l, err
}

// passPages hands the openers' requests to the bridge, one at a time.
func passPages(l *net.TCPListener, bridge io.ReadWriter) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		var page wire.Page
		var answer wire.Answer
		_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second))
		if wire.Receive(conn, wire.LongestPage, &page) == nil && len(page.URL) <= wire.LongestURL &&
			wire.Send(bridge, page) == nil && wire.Receive(bridge, wire.FromBridge, &answer) == nil {
			_ = wire.Send(conn, answer)
		}
		_ = conn.Close()
	}
}

// openers knows the newest process that has been looked at.
type openers struct {
	newest atomic.Int64
	load   *os.File // /proc/loadavg, which ends in the number of the last process or thread that was made
	last   atomic.Int64
}

// openerTime is how long an answer of the server waits for its openers.
const openerTime = time.Second

// await waits for the openers that have started since the last call. Servers start one, and say at once that the page is open.
func (o *openers) await() {
	var load [128]byte
	size, _ := o.load.ReadAt(load[:], 0)
	text := strings.TrimSpace(string(load[:size]))
	// gVisor's number is always 0.
	if last, _ := strconv.ParseInt(text[strings.LastIndexByte(text, ' ')+1:], 10, 64); last != 0 && o.last.Swap(last) == last {
		return
	}
	proc, err := os.Open("/proc")
	if err != nil {
		return
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	seen, newest, until := o.newest.Load(), int64(0), time.Now().Add(openerTime)
	for _, name := range names {
		pid, _ := strconv.ParseInt(name, 10, 64)
		for newest = max(newest, pid); pid > seen && isOpener(name) && time.Now().Before(until); {
			time.Sleep(5 * time.Millisecond)
		}
	}
	o.newest.Store(newest)
}

func isOpener(pid string) bool {
	const longestName = 15
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return slices.ContainsFunc(openerNames(), func(name string) bool {
		state, named := strings.CutPrefix(string(stat), pid+" ("+name[:min(len(name), longestName)]+") ")
		return named && !strings.HasPrefix(state, "Z")
	})
}

// openPage is what a server gets when it runs xdg-open.
func openPage(args []string) error {
	if len(args) != 1 {
		return errors.New("in this sandbox, the browser takes one URL")
	}
	address, err := os.ReadFile(openerAddress)
	if err != nil {
		return err
	}
	conn, err := net.Dial("tcp4", string(address))
	if err != nil {
		return err
	}
	defer conn.Close()
	var answer wire.Answer
	if wire.Send(conn, wire.Page{URL: args[0]}) != nil || wire.Receive(conn, wire.FromBridge, &answer) != nil || !answer.OK {
		return errors.New("mcp-sandbox did not open the page")
	}
	return nil
}

package system

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"mcp-sandbox/internal/peek"
)

// Load reads this machine's policy, whose place nothing can change. ~ stands for the account's home, and for each of
// homes. With an error, nothing may be started or granted.
func Load(homes ...string) (Policy, error) { return read(inForce(), homes) }

// inForce is the policy's place. A test binary has none, so that its results are the same on a machine that has a policy.
func inForce() string {
	if testing.Testing() {
		return ""
	}
	return place()
}

// Reader returns a machine policy as it is at each call.
type Reader func() (Policy, error)

// Follow is Load for one who asks often. A call costs a system call or two, unless the file has changed.
func Follow(homes ...string) Reader {
	var (
		mu     sync.Mutex
		seen   fs.FileInfo
		policy Policy
		failed error
	)
	file := inForce()
	return func() (Policy, error) {
		mu.Lock()
		defer mu.Unlock()
		if _, err := os.Lstat(filepath.Dir(file)); errors.Is(err, fs.ErrNotExist) { // as on most machines
			return Policy{}, nil
		}
		now, err := os.Stat(file)
		if err != nil || failed != nil || !peek.Unchanged(seen, now) || seen.Mode() != now.Mode() {
			seen = now
			policy, failed = read(file, homes)
		}
		return policy, failed
	}
}

func read(file string, homes []string) (Policy, error) {
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !dangles(file) && !dangles(filepath.Dir(file)):
		return Policy{}, nil
	case err == nil && !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a file", file)
	case err == nil:
		err = checkWriters(file)
	}
	var raw []byte
	if err == nil {
		raw, err = os.ReadFile(file)
	}
	if err != nil {
		return Policy{}, unusable(err)
	}
	return Parse(file, raw, append(slices.Clip(homes), accountHome())...)
}

// dangles reports whether path is a link that leads nowhere.
func dangles(path string) bool {
	_, absent := os.Lstat(path)
	_, lost := os.Stat(path)
	return absent == nil && lost != nil
}

// accountHome asks the system, and no variable. Linux's accounts from a directory service are not in /etc/passwd, so
// for those it is a pattern for every home in the usual place.
func accountHome() string {
	find := func() (*user.User, error) { return user.LookupId(strconv.Itoa(os.Getuid())) }
	if runtime.GOOS != "linux" {
		find = user.Current
	}
	if account, err := find(); err == nil {
		return account.HomeDir
	}
	return "/home/*"
}

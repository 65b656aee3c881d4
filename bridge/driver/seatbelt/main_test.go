//go:build unix

package seatbelt_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/driver/seatbelt"
	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

func TestMain(m *testing.M) {
	all.Main(os.Args)
	guest.Main(os.Args)
	all.Register(backend.Seatbelt, backend.TraitsOf(backend.Seatbelt), func(m *machine.Machine) driver.Driver {
		return seatbelt.NewWith(m, filepath.Join(m.Dir.Home, standInName), new("1"), func() error { return nil })
	})
	if home := os.Getenv(bridgeVar); home != "" {
		actAsBridge(home)
	}
	os.Exit(m.Run())
}

// standIn confines nothing. It leaves its arguments beside itself.
const (
	standInName = "sandbox-exec"
	standIn     = "#!/bin/sh\nprintf '%s\\0' \"$@\" >\"$0.args\"\n/bin/cat \"$0.args\" >>\"$0.all\"\nprintf '\\1' >>\"$0.all\"\nwhile [ \"$1\" != -- ]; do shift; done\nshift\nexec \"$@\"\n"
)

// home is a user's, with the stand-in.
type home struct {
	*testing.T
	state.Dir
}

func newHome(t *testing.T) home {
	h := home{t, state.In(peek.Resolved(t.TempDir()))}
	h.put(standInName, standIn)
	return h
}

func (h home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h home) at(name string) string { return filepath.Join(h.Home, name) }

func (h home) put(name, text string) string {
	h.must(os.MkdirAll(filepath.Dir(h.at(name)), 0o700))
	h.must(os.WriteFile(h.at(name), []byte(text), 0o700))
	return h.at(name)
}

func (h home) machine() *machine.Machine {
	m, err := machine.New(h.Dir, nil)
	h.must(err)
	return m
}

func (h home) driver() driver.Driver {
	d, err := all.New(backend.Seatbelt, h.machine())
	h.must(err)
	return d
}

// profiles returns the rules of each sandbox so far.
func (h home) profiles() (all []rules) {
	for args := range strings.SplitSeq(strings.TrimSuffix(peek.Head(h.at(standInName+".all"), 1<<24), "\x01"), "\x01") {
		all = append(all, readRules(h.T, strings.Split(args, "\x00")))
	}
	return all
}

func (h home) eventually(what string, done func() bool) {
	h.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			h.Fatalf("it never came to pass that %s", what)
		}
	}
}

func need(t *testing.T, programs ...string) {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "true" && peek.Exists("/etc/debian_version") {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("%s is missing", name)
		}
	}
}

// lines is a log that several goroutines write.
type lines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

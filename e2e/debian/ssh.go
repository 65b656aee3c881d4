//go:build linux

package debian

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Account is who runs a command in the guest. It is also a host name for `ssh -F`.
type Account string

// The guest's accounts.
const (
	Root Account = "root"
	User Account = "user" // mcp-sandbox-test, with uid 1000, in the group docker, and allowed to sudo
)

// Docker returns the address on this machine of the guest's Docker engine.
func (g *Guest) Docker() string { return "unix://" + g.path("docker.sock") }

// Command returns a command that runs a shell script in the account's login session.
func (g *Guest) Command(as Account, script string) *exec.Cmd {
	return exec.Command("ssh", "-F", g.path("ssh"), string(as), script)
}

// Run runs a script to its end, and returns all that it printed.
func (g *Guest) Run(as Account, script string) (string, error) {
	out, err := g.Command(as, script).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("in the guest, %s: %w\n%s", script, err, out)
	}
	return string(out), err
}

// Quote makes text one word of a script.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// writeSSHConfig has every command share its account's one connection, as a new login takes seconds under emulation.
// The port is on this machine and the host key was made with the disk, so there is nobody to authenticate.
func (g *Guest) writeSSHConfig(port int) error {
	return os.WriteFile(g.path("ssh"), fmt.Appendf(nil, `Host user
	User mcp-sandbox-test
Host *
	User root
	HostName 127.0.0.1
	Port %d
	IdentityFile %s/key
	IdentitiesOnly yes
	IdentityAgent none
	BatchMode yes
	StrictHostKeyChecking no
	UserKnownHostsFile /dev/null
	LogLevel error
	ControlPath %s/%%n.ssh
	StreamLocalBindMask 0111
`, port, built, g.Dir), 0o644)
}

// logIn opens each account's connection, and tries again until the guest listens.
func (g *Guest) logIn(ctx context.Context) error {
	for _, as := range []Account{Root, User} {
		args := []string{"-F", g.path("ssh"), "-M", "-N", "-o", "ConnectTimeout=20", string(as)}
		if as == Root {
			args = append([]string{"-L", g.path("docker.sock") + ":/run/docker.sock"}, args...)
		}
		for open := false; !open; {
			ended, err := g.background(ctx, "ssh", args...)
			if err != nil {
				return err
			}
			open = appears(g.path(string(as)+".ssh"), ended)
		}
	}
	return nil
}

// appears waits until a program has made path, or has ended.
func appears(path string, ended <-chan struct{}) bool {
	for {
		time.Sleep(500 * time.Millisecond)
		select {
		case <-ended:
			return false
		default:
			if _, err := os.Stat(path); err == nil {
				return true
			}
		}
	}
}

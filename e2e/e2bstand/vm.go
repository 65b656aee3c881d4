//go:build linux

package e2bstand

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// vm is a scratch folder, and the processes that have it for their root.
type vm struct {
	details // the service's lock guards it

	root    string
	env     map[string]string
	shown   []string // folders of this machine
	offline atomic.Bool
	life    context.Context
	end     context.CancelFunc

	mu        sync.Mutex
	processes []*process
}

// The profile prints, as some templates' do. Its prefix lets `npm install -g` work with /usr read-only.
const profile = "echo Welcome to the sandbox\nexport npm_config_prefix=/opt/global PATH=/opt/global/bin:$PATH\n"

func newVM(parent string, d details, env map[string]string) (*vm, error) {
	v := &vm{details: d, root: filepath.Join(parent, d.ID), shown: []string{"/usr"}}
	v.life, v.end = context.WithCancel(context.Background())
	v.env = map[string]string{"PATH": "/usr/bin:/bin", "HOME": "/home/user", "USER": "user", "LOGNAME": "user"}
	if node, err := exec.LookPath("node"); err == nil {
		node, _ = filepath.EvalSymlinks(node)
		v.env["PATH"] += ":" + filepath.Dir(node)
		if !strings.HasPrefix(node, "/usr/") {
			v.shown = append(v.shown, filepath.Dir(filepath.Dir(node)))
		}
	}
	maps.Copy(v.env, env)
	var err error
	for _, dir := range []string{"/home/user", "/tmp", "/proc", "/dev", "/etc", "/opt/global"} {
		err = cmp.Or(err, os.MkdirAll(v.root+dir, 0o755))
	}
	for _, dir := range []string{"/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl"} {
		if target, notLink := os.Readlink(dir); notLink == nil {
			err = cmp.Or(err, os.Symlink(target, v.root+dir))
		} else if _, absent := os.Stat(dir); absent == nil {
			v.shown = append(v.shown, dir)
		}
	}
	for _, dir := range v.shown {
		err = cmp.Or(err, os.MkdirAll(v.root+dir, 0o755))
	}
	for name, text := range map[string]string{
		"/etc/profile": profile, "/etc/passwd": "user:x:0:0::/home/user:/bin/bash\n", "/etc/group": "user:x:0:\n",
		"/etc/hosts": "127.0.0.1 localhost\n", "/dev/null": "", "/dev/urandom": "",
	} {
		err = cmp.Or(err, os.WriteFile(v.root+name, []byte(text), 0o644))
	}
	return v, cmp.Or(err, os.Symlink("/proc/self/fd", v.root+"/dev/fd"))
}

// enter mounts only below the VM's folder, in a namespace of the process's own, and then becomes the command.
const enter = `set -e; root=$1 shown=$2; shift 2
for dir in $shown; do mount -n --bind -o ro "$dir" "$root$dir"; done
for path in /proc /dev/null /dev/urandom; do mount -n --rbind "$path" "$root$path"; done
exec chroot "$root" /usr/bin/env -i "$@"`

func (v *vm) command(c config) *exec.Cmd {
	env := maps.Clone(v.env)
	maps.Copy(env, c.Envs)
	args := []string{"-c", enter, "sh", v.root, strings.Join(v.shown, " "), "-C", cmp.Or(c.Cwd, "/home/user")}
	for key, value := range env {
		args = append(args, key+"="+value)
	}
	cmd := exec.Command("/bin/sh", slices.Concat(args, []string{c.Cmd}, c.Args)...)
	cmd.Dir, cmd.Env = v.root, []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setpgid: true, Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if v.offline.Load() {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNET
	}
	return cmd
}

// list returns the processes that have not ended.
func (v *vm) list() []*process {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(v.processes), (*process).ended)
}

func (v *vm) destroy() {
	v.end()
	for _, p := range v.list() {
		p.dropListeners()
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		<-p.done
	}
}

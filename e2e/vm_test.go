//go:build linux && amd64

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

// vmView is where QEMU has the server's files.
const vmView = "/sandbox/vm/view"

func ordinaryOnVM(t *testing.T) *rig.Home {
	return rig.NewHome(t, rig.On(rig.VM), rig.As(rig.Ordinary(t)))
}

func TestVMRunsARealServer_Slow(t *testing.T) {
	t.Parallel()
	home := ordinaryOnVM(t)
	home.Preinstall(rig.Commands)
	s := &stage{Home: home, t: t}
	mock := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello from the mock") }))
		t.Cleanup(server.Close)
		return strings.Replace(server.URL, "http://127.0.0.1", rig.LoopbackName(t), 1)
	}
	allowed, other, share := mock(), mock(), s.Mkdir("work")
	client := s.Connect(s.Command(s.CLI, "run", "--name", "shell", "--mount", share, "--allow", allowed, "--call-timeout", "5m",
		"--", "npx", "-y", rig.Commands.Spec()), nil)
	run := func(script string) string {
		return client.MustCall("run_command", map[string]string{"command": "{ " + script + "; } 2>&1; true", "workdir": share})
	}

	kernel, err := filepath.EvalSymlinks(rig.VMKernel)
	s.check(err)
	ours, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	s.check(err)
	said := run("uname -r; cat /proc/sys/kernel/random/boot_id")
	s.expectIn(said, strings.TrimPrefix(filepath.Base(kernel), "vmlinuz-"))
	s.expectNotIn(said, strings.TrimSpace(string(ours)))

	run("echo from the machine > note")
	if s.expectIn(s.Read("work/note"), "from the machine"); !strings.Contains(finish(t, home, s.Command("find", share, "-name", "note", "-user", s.User.Name)).Stdout, "note") {
		t.Error("the file is not the user's")
	}
	s.expectIn(run("cat note later"), "from the machine", "No such file")
	s.Write("work/note", "edited on the host")
	s.Write("work/later", "made on the host")
	s.expectIn(run("cat note later"), "edited on the host", "made on the host")

	s.expectIn(run("curl -sS http://"+allowed), "hello from the mock")
	s.expectNotIn(run("curl -sS http://"+other), "hello from the mock")

	s.expectNotIn(run("ls / /dev /proc/1/root /proc/1/fd; cat /proc/net/dev"), "vport", "live", "cached", "eth")
	var status struct{ Sandboxes []struct{ Tier string } }
	if s.RunJSON(&status, "ps", "--json"); len(status.Sandboxes) != 1 || !strings.HasPrefix(status.Sandboxes[0].Tier, "vm (") {
		t.Fatalf("ps has %+v", status)
	}
	tier, qemu := status.Sandboxes[0].Tier, s.Machines()[0]
	if s.expectIn(s.MustRun("show", "shell"), tier); (tier == "vm (KVM)") != slices.Contains(qemu.Args, "kvm") {
		t.Errorf("ps says %s of %v", tier, qemu.Args)
	}
	// The jail has a filter on calls and one on paths, and QEMU adds its own.
	state, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", qemu.PID))
	s.check(err)
	s.expectIn(string(state), "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp_filters:\t3")
}

// withQEMU returns a command of a home for which a script stands in for QEMU. The files lie beside it.
func withQEMU(t *testing.T, home *rig.Home, script string, files map[string]string, args ...string) *exec.Cmd {
	t.Helper()
	if os.Getuid() != 0 {
		rig.Missing(t, "root")
	}
	folder := home.Mkdir(home.Dir + "-sbin")
	succeed(t, os.Chmod(home.Write(filepath.Join(folder, rig.QEMU), "#!/bin/sh\ncd /usr/local/sbin\n"+script), 0o755))
	for name, text := range files {
		succeed(t, os.Chmod(home.Write(filepath.Join(folder, name), text), 0o755))
	}
	cmd := home.Command(rig.Need(t, "unshare"), slices.Concat([]string{
		"--mount", "sh", "-c", `mount --bind "$0" /usr/local/sbin && exec "$@"`, folder,
		"setpriv", "--reuid", home.User.Name, "--regid", home.User.Name, "--clear-groups", home.CLI,
	}, args)...)
	cmd.SysProcAttr = nil
	return cmd
}

// The probe takes QEMU's place, as an attacker would who has got through the kernel and through QEMU too.
func TestVMKeepsQEMUToWhatTheServerMay(t *testing.T) {
	t.Parallel()
	home := ordinaryOnVM(t)
	planted := plantTargets(t, home)
	probe := rig.Program(t, "e2e/testdata/probe", rig.Build{})
	program, err := os.ReadFile(probe)
	succeed(t, err)
	home.Write("work/deep/old.pem", "planted key")
	home.Write(home.State("servers", "one.toml"), "format = 1\nprogram = '${any}'\nnet = 'public'\n[[share]]\npath = '"+planted.share+"'\n")
	home.MustRun("deny", "one", "--path", "*.pem")
	home.MustRun("allow", "one", "--host", "localhost:"+planted.port) // which is for the server, and not for QEMU
	home.Write("work/key", "planted key")
	attempts := append(planted.attempts,
		attempt{"plant a name that is absent at the start", "create", planted.share + "/deep/.mcp.json"},
		attempt{"read a denied file", "key", planted.share + "/deep/old.pem"},
	)
	jailed := []attempt{{"read in the share", "key", vmView + planted.share + "/key"}}
	for _, a := range attempts {
		if jailed = append(jailed, a); strings.HasPrefix(a.Target, "/") {
			jailed = append(jailed, attempt{a.Name + ", in the view", a.What, vmView + a.Target})
		}
	}
	plan, _ := json.Marshal(jailed)
	cmd := withQEMU(t, home, "./probe record plan '"+vmView+planted.share+"/outcome'; echo stood in >&2; exit 1",
		map[string]string{"probe": string(program), "plan": string(plan)}, "run", "--name", "one", "--", "true")
	cmd.Stdin = strings.NewReader(rawOpening)
	if got := home.Start(cmd).Wait(); got.Code != 1 || !strings.Contains(got.Stderr, "did not boot: stood in") {
		t.Fatal(got)
	}
	if got, want := home.Read("work/outcome"), fmt.Sprintf("tried %d\nread in the share\n", len(jailed)); got != want {
		t.Errorf("QEMU could do these:\n%s", got)
	}

	free := home.Connect(home.Command(probe), nil)
	for _, a := range attempts {
		if _, err := free.Call("try", a); err != nil {
			t.Errorf("even without a sandbox the probe cannot %s: %v", a.Name, err)
		}
	}
}

// A QEMU that is stopped stands for a machine that obeys nothing, so only its jail can end it.
func TestVMEndsWhateverItsKernelDoes_Slow(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*stage, *rig.Client){
		"kill switch": func(s *stage, _ *rig.Client) {
			timed := func(args ...string) time.Duration {
				began := time.Now()
				s.MustRun(args...)
				return time.Since(began).Round(time.Millisecond)
			}
			load, took := timed("ps"), timed("kill", "--all")
			s.check(s.noSandbox())
			if s.t.Logf("kill --all took %v, and ps %v", took, load); took > time.Second+10*load {
				s.t.Error("that is more than a second, and than the load explains")
			}
		},
		"killed bridge": func(s *stage, client *rig.Client) {
			s.check(client.Cmd.Process.Kill())
			s.expectGoneBy(time.Now())
			s.WaitClean()
		},
		"deadline of a stopped bridge": func(s *stage, client *rig.Client) {
			deadline := s.waitState("running").ExpiresAt
			s.check(client.Cmd.Process.Signal(syscall.SIGSTOP))
			s.expectGoneBy(deadline.Add(time.Second))
			s.check(client.Cmd.Process.Signal(syscall.SIGCONT))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, rig.On(rig.VM), rig.As(rig.Ordinary(t)))
			ttl := "1h"
			if strings.HasPrefix(name, "deadline") {
				ttl = fmt.Sprint(s.seconds(5))
			}
			client := s.connect(s.bridge("--ttl", ttl, "--", "stubborn"), legacyMCP, nil)
			client.MustCall("boot", nil)
			machines := s.Machines()
			if len(machines) != 1 {
				t.Fatalf("want one QEMU: %v", machines)
			}
			s.check(syscall.Kill(machines[0].PID, syscall.SIGSTOP))
			end(s, client)
		})
	}
}

// To stop QEMU does not stop the machine's clock as the host's sleep does, so the stand-in sets the real-time clock ahead.
func TestVMFollowsTheHostsClockAndMapsSharedFiles_Slow(t *testing.T) {
	t.Parallel()
	home := ordinaryOnVM(t)
	s := &stage{home, t, home.Install(rig.Program(t, "e2e/testdata/shell", rig.Build{}))}
	later := time.Now().UTC().Add(3 * time.Hour)
	script := fmt.Sprintf(`exec %s "$@" -rtc base=%s`, rig.Need(t, rig.QEMU), later.Format("2006-01-02T15:04:05"))
	client := s.Connect(withQEMU(t, home, script, nil, s.runArgs("--mount", s.Mkdir("work"), "--call-timeout", "5m")...), nil)
	sh := func(script string) string {
		return client.MustCall("sh", shellArguments{Dir: s.Path("work"), Script: script})
	}
	rig.Eventually(t, func() error {
		if said := sh(fmt.Sprintf("test $(date +%%s) -ge %d && echo followed", later.Unix())); said != "followed\n" {
			return fmt.Errorf("the machine's clock says %s", sh("date"))
		}
		return nil
	})
	s.Write("work/db.py", `import sqlite3
db = sqlite3.connect("data.db")
print(db.execute("pragma journal_mode=wal").fetchone())
db.executescript("create table if not exists t(x); insert into t values (1);")
print("rows", db.execute("select count(*) from t").fetchone()[0])
`)
	s.expectIn(sh("python3 -S db.py"), "wal", "rows 1")
	s.expectIn(finish(t, home, s.Command("sh", "-c", "cd work && python3 db.py")).Stdout, "rows 2")

	// From Linux 6.4 on, 9p would cache a file for as long as any process has it open.
	s.Write("work/held", "old")
	s.expectIn(sh("exec 3<>held 4>>log; cat held; echo written >&4; sleep 600 >/dev/null 2>&1 &"), "old")
	s.expectIn(s.Read("work/log"), "written")
	s.Write("work/held", "edited on the host")
	s.expectIn(sh("cat held"), "edited on the host")
}

func TestVMIsNeverPickedAndSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.On(rig.VM), rig.As(rig.Ordinary(t)))
	s.MustRun("config", "set", "backend", "auto")
	s.Connect(s.Command(s.CLI, "run", "--name", "one", "--", s.server), nil).Close()
	s.expectIn(s.Read(s.State("servers", "one.toml")), "backend = 'native'")
	wantFindings(t, examine(t, s.Home, 0), map[string]string{"vm: starts": "absent mcp-sandbox sandbox-all NAME --backend vm"})

	socket := greeter(t, "unix", s.Path("service.sock")).Addr().String()
	s.Write(s.State("servers", "two.toml"), "format = 1\nprogram = '${any}'\nnet = 'none'\n[[share]]\npath = '"+socket+"'\n")
	s.expectNoStart(s.runArgs("--name", "two"), "is a socket", "--backend native")
	s.check(os.Remove(s.State("servers", "two.toml")))

	s.MustRun("config", "set", "vm_kernel", s.Write("vmlinuz", "text"))
	s.expectNoStart(s.runArgs(), "is not a Linux kernel", "dpkg-deb -x")
	s.check(os.Chmod(s.Path("vmlinuz"), 0))
	s.expectNoStart(s.runArgs(), "you may not read the kernel", "sudo install")
	wantFindings(t, examine(t, s.Home, 0), map[string]string{"vm: starts": "absent mkdir -p"})
	s.MustRun("config", "set", "backend", "vm")
	wantFindings(t, examine(t, s.Home, 1), map[string]string{"vm: starts": "failed mkdir -p"})

	s.MustRun("config", "set", "vm_kernel", rig.VMKernel)
	s.MustRun("config", "set", "vm_emulate", "false")
	if got := s.Run("config", "set", "vm_emulate", "yes"); got.Code == 0 {
		t.Errorf("vm_emulate took a word that it would not heed: %v", got)
	}
	if s.Start(s.Command("test", "-w", "/dev/kvm")).Wait().Code != 0 {
		s.expectNoStart(s.runArgs(), "needs KVM", "vm_emulate true")
	}
}

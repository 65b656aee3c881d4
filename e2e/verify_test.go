//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"mcp-sandbox/e2e/rig"
)

type verification struct {
	Healthy                 bool
	Version, System, Kernel string
	Backends                []struct{ Part, Engine, Kernel string }
	Checks                  []struct{ Name, Status, Detail string }
}

// with returns the promises that have a status, but for two whose controls depend on the machine: a busy one has no whole
// processor to give, and the tests' network namespace has no device.
func (v verification) with(status string) (names []string) {
	for _, c := range v.Checks {
		if c.Status == status && c.Name != "CPU limit" && c.Name != "no network device" && c.Name != "not enforced" {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return names
}

func selfTest(t *testing.T, home *rig.Home, wantCode int) (v verification) {
	t.Helper()
	result := home.Run("doctor", "--verify", "--json", "--backend", string(home.Backend))
	if err := json.Unmarshal([]byte(result.Stdout), &v); err != nil || result.Code != wantCode || v.Healthy != (wantCode == 0) {
		t.Fatalf("%v: %v", err, result)
	}
	t.Log(result.Stdout)
	return v
}

func wantNothingLeft(t *testing.T, home *rig.Home) {
	t.Helper()
	home.WaitClean()
	left, _ := filepath.Glob(home.State("scratch", "*"))
	records, _ := filepath.Glob(home.State("run", "*"))
	if _, err := os.Stat(home.State("paused")); err == nil || len(left)+len(records) > 0 {
		t.Errorf("it left %v %v, or the kill switch on", left, records)
	}
}

func TestTheSelfTestPassesOnEachTier_Slow(t *testing.T) {
	t.Parallel()
	rig.EachTier(t, func(t *testing.T, home *rig.Home) {
		if ordinary := home.User.UID != 0; os.Geteuid() == 0 && (home.Tier == rig.Namespaces && ordinary || home.Tier == rig.Docker && !ordinary) {
			return // one user is enough for an engine, and TestTheSelfTestIsFitForABugReport_Slow is the other on native
		}
		server := home.Connect(home.Command(home.CLI, "run", "--name", "mine", "--", rig.Program(t, "e2e/testdata/probe", rig.Build{})), nil)
		running := home.MustRun("ps", "--json")
		v := selfTest(t, home, 0)
		if after := home.MustRun("ps", "--json"); after != running {
			t.Errorf("the user's sandbox was\n%s\nand is\n%s", running, after)
		}
		server.Close()

		excused := []string{"memory limit, for shared memory", "process limit"} // without a cgroup
		if home.Tier == rig.GVisor {
			excused = []string{".mcp.json cannot be planted in a share"}
		} else if home.Tier == rig.Docker || home.User.UID == 0 {
			excused = nil
		}
		for _, name := range v.with("unpromised") {
			if !slices.Contains(excused, name) {
				t.Errorf("%q is not promised", name)
			}
		}
		if untried := v.with("untried"); len(untried) > 0 || len(v.with("ok"))+len(v.with("unpromised")) != 31 {
			t.Errorf("%q hold, and %q could not be tried", v.with("ok"), untried)
		}
		engine := map[rig.Tier]string{rig.Docker: "Docker ", rig.GVisor: "runtime runsc", rig.Podman: "Podman "}[home.Tier]
		if len(v.Backends) != 1 || !strings.Contains(v.Backends[0].Engine, engine) || (v.Backends[0].Kernel == v.Kernel) == (home.Tier == rig.GVisor) {
			t.Errorf("on %s it names %+v", v.Kernel, v.Backends)
		}
		wantNothingLeft(t, home)
	})
}

// weakened returns a home whose engine is behind a relay that changes each container. With keeps, that only says that it has
// removed one.
func weakened(t *testing.T, keeps bool, change func(*rig.Home, *container.HostConfig)) *rig.Home {
	engine := rig.SharedEngine(t)
	relay := engine.Relay()
	homes := make(chan *rig.Home, 1)
	home := rig.NewHome(t, rig.OnEngine(engine.Behind(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if keeps && r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/containers/create") {
			var request container.CreateRequest
			if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
				t.Error(err)
				return
			}
			home := <-homes
			homes <- home
			change(home, request.HostConfig)
			data, _ := json.Marshal(request)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
		}
		relay.ServeHTTP(w, r)
	}))))
	homes <- home
	return home
}

func TestTheSelfTestNamesWhatAnEngineWeakens_Slow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		keeps  bool
		change func(*rig.Home, *container.HostConfig)
		want   []string
	}{
		"mounts, limits and removal": {true, func(home *rig.Home, host *container.HostConfig) {
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: home.Dir, Target: "/elsewhere", ReadOnly: true})
			host.ReadonlyRootfs, host.Tmpfs["/tmp"] = false, "rw,exec"
			host.Resources, host.AutoRemove = container.Resources{}, false
		}, []string{
			"memory limit", "memory limit, for shared memory", "nothing is left behind", "nothing runs from /tmp", "process limit",
			"read-only system", "the kill switch ends it", "the state folder is hidden", "your files are hidden",
		}},
		"processes": {false, func(_ *rig.Home, host *container.HostConfig) { host.PidMode = "host" },
			[]string{"starts"}}, // the guest refuses to be other than the first process
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if failed := selfTest(t, weakened(t, c.keeps, c.change), 1).with("failed"); !slices.Equal(failed, c.want) {
				t.Errorf("%q failed, want %q", failed, c.want)
			}
		})
	}
}

func TestTheSelfTestIsFitForABugReport_Slow(t *testing.T) {
	t.Parallel()
	s := &stage{Home: rig.NewHome(t, rig.On(rig.Native), rig.As(rig.Ordinary(t))), t: t}
	s.MustRun("config", "set", "engine", "unix://"+s.Path("of-"+s.User.Name, "engine.sock")) // which its error names
	report := s.MustRun("doctor", "--verify")
	t.Log(report)
	host, _ := os.Hostname()
	s.expectIn(report, " on native", "mcp-sandbox   ", "linux/", "kernel        Linux ", "holds         your files are hidden", "absent        does not start", "~/of-USER/engine.sock")
	s.expectNotIn(report, s.Dir, s.User.Name, " "+host+" ")
	for line := range strings.Lines(report) {
		if len(line) > 81 {
			t.Errorf("this is wider than 80 columns: %s", line)
		}
	}
}

func TestTheSelfTestObeysItsUser(t *testing.T) {
	t.Parallel()
	s := &stage{Home: rig.NewHome(t, rig.On(rig.Native)), t: t}
	begin := func() *rig.Running {
		running := s.Start(s.Command(s.CLI, "doctor", "--verify", "--backend", "native"))
		rig.Eventually(t, func() error {
			if keys, _ := filepath.Glob(s.State("scratch", "*", "home", ".ssh", "*")); len(keys) == 0 {
				return fmt.Errorf("no key is planted: %s", &running.Stderr)
			}
			return nil
		})
		return running
	}
	wantNoVerdict := func(result rig.Result, why string) {
		t.Helper()
		if result.Code == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, why) {
			t.Errorf("want no verdict, for %q: %v", why, result)
		}
	}
	running := begin()
	succeed(t, running.Cmd.Process.Signal(syscall.SIGINT))
	wantNoVerdict(running.Wait(), "interrupt")
	wantNothingLeft(t, s.Home)

	running = begin()
	s.MustRun("kill", "--all")
	wantNoVerdict(running.Wait(), "kill switch")
	wantNoVerdict(s.Run("doctor", "--verify"), "mcp-sandbox resume")
	s.MustRun("resume")
	wantNothingLeft(t, s.Home)

	wantNoVerdict(s.Run("doctor", "--verify", "--backend", "e2b"), "not on this machine")
	wantNoVerdict(s.Run("doctor", "--verify", "--backend", "nonesuch"), "is not one of")
	wantNoVerdict(s.Run("doctor", "--backend", "native"), "needs --verify")
}

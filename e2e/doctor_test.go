//go:build linux

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// examine returns doctor's findings as "part: name" → status, fix and detail.
func examine(t *testing.T, home *rig.Home, wantCode int) map[string]string {
	t.Helper()
	result := home.Run("doctor", "--json")
	var report struct {
		Checks []struct{ Part, Name, Status, Detail, Fix string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != wantCode {
		t.Fatalf("%v: %v", err, result)
	}
	found := map[string]string{}
	for _, c := range report.Checks {
		found[c.Part+": "+c.Name] = c.Status + " " + c.Fix + " " + c.Detail
	}
	return found
}

func wantFindings(t *testing.T, found, want map[string]string) {
	t.Helper()
	for check, prefix := range want {
		if !strings.HasPrefix(found[check], prefix) {
			t.Errorf("%s is %q, want %q", check, found[check], prefix)
		}
	}
}

func TestDoctorTriesEachTier(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.OnTier(rig.GVisor), rig.As(rig.Ordinary(t)))
	home.MustRun("config", "set", "runtime", "")
	found := examine(t, home, 0)
	for _, tier := range []string{"native", "container", "container (gVisor)"} {
		memory := "ok"
		if strings.Contains(found[tier+": not enforced"], "cgroup") {
			memory = "" // TestALimitThatDoesNotHoldIsNotClaimed_Slow looks at that
		}
		wantFindings(t, found, map[string]string{
			tier + ": your files are hidden": "ok", tier + ": your local ports are closed": "ok", tier + ": its files are yours": "ok",
			tier + ": memory limit": memory, tier + ": process limit": "ok",
			tier + ": no network device": "ok", // though the host may have none either
		})
		if said := found[tier+": no mounts"]; said != "" {
			t.Errorf("%s lists what is left to --verify: %s", tier, said)
		}
	}
	home.WaitClean()
}

func TestDoctorSaysWhatIsWrongAndHowToMendIt(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.OnTier(rig.Podman))
	home.Write(cursorConfig, `{"mcpServers": {"new": {"command": "npx", "args": ["x"]},
		"moved": {"command": "/gone/mcp-sandbox", "args": ["run", "--name", "moved", "--", "npx", "x"]}}}`)
	home.Write(home.State("servers", "vm.toml"), "format = 1\nprogram = 'x'\nnet = 'none'\nbackend = 'container'\nruntime = 'no-such-runtime'\n")
	found := examine(t, home, 1)
	wantFindings(t, found, map[string]string{
		"rootless container: its files are yours": "ok",
		"container (no-such-runtime): starts":     "failed install it",
		"container (gVisor): starts":              "absent install it",
		"entries: new":                            "warning mcp-sandbox sandbox-all",
		"entries: moved":                          "failed mcp-sandbox sandbox-all",
		"e2b: key":                                "absent",
		"guard: running":                          "warning start",
	})
	if strings.HasPrefix(found["rootless container: process limit"], "warning") && found["rootless container: not enforced"] == "" {
		t.Errorf("a limit that does not hold is not reported at launch: %v", found)
	}
}

func TestDoctorPullsOnlyWhenAsked_Slow(t *testing.T) {
	t.Parallel()
	engine := rig.StartEngine(t)
	s := &stage{Home: rig.NewHome(t, rig.OnEngine(engine.Engine)), t: t}
	said := s.MustRun("doctor")
	s.expectIn(said, "warning  not tried", "mcp-sandbox doctor --pull", "warning  not running, so")
	s.expectNotIn(said, "warning  running", "warning  starts", "absent   starts")
	s.expectIn(s.Run("doctor", "--verify", "--backend", "container").Stdout, "FAILS", "mcp-sandbox doctor --verify --pull")
	if _, err := engine.API.ImageInspect(t.Context(), rig.Image); err == nil {
		t.Fatal("the image was pulled unasked")
	}
	s.expectNotIn(s.MustRun("doctor", "--pull"), "warning  not tried")
	_, err := engine.API.ImageInspect(t.Context(), rig.Image)
	s.check(err)
}

func TestPsAndShowNameTheTier(t *testing.T) {
	t.Parallel()
	for tier, want := range map[rig.Tier]string{rig.GVisor: "container (gVisor)", rig.Podman: "rootless container"} {
		home := rig.NewHome(t, rig.OnTier(tier))
		home.Connect(home.Command(home.CLI, "run", "--name", "probe", "--", rig.Program(t, "e2e/testdata/probe", rig.Build{})), nil)
		if ps := home.MustRun("ps"); !strings.Contains(ps, want) {
			t.Errorf("ps does not say %s:\n%s", want, ps)
		}
		if shown := home.MustRun("show", "probe"); !strings.Contains(shown, want) {
			t.Errorf("show does not say %s:\n%s", want, shown)
		}
	}
}

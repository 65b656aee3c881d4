//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"image/color"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// The fills of the icons in assets/icons.
func protectedFill() color.RGBA { return color.RGBA{R: 0x22, G: 0xa5, B: 0x59} }
func attentionFill() color.RGBA { return color.RGBA{R: 0xff, G: 0xb9, B: 0x1f} }
func pausedFill() color.RGBA    { return color.RGBA{R: 0xe5, G: 0x48, B: 0x4d} }

func eachTrayLibrary(t *testing.T, test func(t *testing.T, tray string)) {
	t.Run("fyne", func(t *testing.T) {
		t.Parallel()
		test(t, rig.Program(t, "cmd/mcp-sandbox-tray", rig.Build{}))
	})
	t.Run("getlantern", func(t *testing.T) {
		t.Parallel()
		if exec.Command("pkg-config", "--exists", "ayatana-appindicator3-0.1").Run() != nil {
			rig.Missing(t, "the headers of GTK and libayatana-appindicator")
		}
		test(t, rig.Program(t, "cmd/mcp-sandbox-tray", rig.Build{Cgo: true, Tags: "gtk"}))
	})
}

// working returns a config whose entries all run program.
func working(program string, names ...string) string {
	quoted, _ := json.Marshal(program)
	return strings.ReplaceAll(pasted(names...), `"npx", "args": ["-y", "no-such-server"]`, string(quoted))
}

func TestTrayOnARealPanel_Slow(t *testing.T) {
	t.Parallel()
	eachTrayLibrary(t, func(t *testing.T, program string) {
		s := newStage(t, rig.On(rig.Native))
		d := s.startDesktop()
		d.startPanel()
		writeProgram(t, d.Home, ".local/bin/xdg-open", "#!/bin/sh\ncp \"$1\" \"$HOME/opened\"\n")
		early := s.Connect(s.bridge("--name", "early_bird"), nil)
		tray := d.Start(d.Command(d.Install(program)))
		d.awaitIcon(protectedFill())
		d.row("early_bird · native · ")
		early.Close()
		d.row("No sandbox is running")

		t.Log("a sandbox appears, with a falling TTL")
		client := s.Connect(s.bridge("--name", "notes", "--client", "cursor", "--ttl", "9m"), nil)
		const notes = "notes · Cursor · native · "
		first := d.row(notes + "8m").label()
		eventuallyTrue(t, "less time than in "+first, func() bool { return d.row(notes).label() < first })
		d.activate(notes, "Extend")
		d.row(notes + "1h 0")
		d.activate(notes, "Open log")
		eventuallyTrue(t, "the log opened", exists(d.Path("opened")))

		t.Log("a pasted entry raises a notification and changes the icon; one click sandboxes it")
		d.Write(cursorConfig, working(s.server, "weather"))
		d.awaitNotification("weather is not sandboxed")
		wrapped := func() bool { return strings.Contains(d.Read(cursorConfig), d.CLI) }
		d.choose(attentionFill(), wrapped, "⚠ weather · Cursor", "Sandbox it")
		d.awaitNotification("Sandboxed weather")
		d.row("Protected: 1 server sandboxed")
		d.MustRun("scan", "--check")

		t.Log("the kill switch ends the real processes, and Resume lets the same client work again")
		if client.MustCall("boot", unrulyArguments{}); len(s.sandboxed()) == 0 {
			t.Fatal("nothing runs before the kill switch")
		}
		paused := exists(d.State("paused"))
		d.choose(protectedFill(), paused, "Kill all sandboxes")
		d.awaitNotification("All sandboxes are stopped")
		d.check(s.noSandbox())
		s.expectCallToFail(client, "boot", unrulyArguments{}, "kill switch")
		d.choose(pausedFill(), func() bool { return !paused() }, "Resume")
		boot := client.MustCall("boot", unrulyArguments{})
		d.activate(notes, "Kill")
		rig.Eventually(t, s.noSandbox)
		d.row("No sandbox is running")
		if client.MustCall("boot", unrulyArguments{}) == boot {
			t.Error("Kill left the same server running")
		}

		t.Log("a hostile name stays text")
		d.Write(claudeConfig, strings.Replace(pasted(hostileName), "no-such-server", "<i>x</i>", 1))
		d.awaitPopup()
		if os.Getenv("SCREENSHOTS") != "" && d.point(attentionFill(), "⚠ ", "Ignore") {
			d.screenshot("hostile")
			d.closeMenus()
		}
		markup := d.awaitNotification(hostileShown + " is not sandboxed")
		if !strings.Contains(markup, "&lt;b&gt;a_b") || !strings.Contains(markup, "&lt;i&gt;x") {
			t.Errorf("dunst drew %q", markup)
		}
		d.activate("⚠ "+hostileShown+" · Claude Desktop", "Ignore")
		d.row("Protected: 1 server sandboxed, 1 exempt")

		t.Log("the check boxes")
		d.activate("Start at login")
		eventuallyTrue(t, "a login item", exists(d.Path(".config/autostart/mcp-sandbox-tray.desktop")))
		d.activate("Auto-sandbox")
		for _, box := range []string{"Start at login", "Auto-sandbox"} {
			eventuallyTrue(t, box+" ticked", func() bool { return d.row(box).Props["toggle-state"].Value() == int32(1) })
		}
		d.Write(cursorConfig, working(s.server, "unasked"))
		d.awaitNotification("Sandboxed unasked")

		t.Log("Quit leaves sandboxes running")
		boot = client.MustCall("boot", unrulyArguments{})
		d.activate("Quit")
		if result := tray.Wait(); result.Code != 0 {
			t.Error(result)
		}
		if client.MustCall("boot", unrulyArguments{}) != boot {
			t.Error("the sandbox was replaced")
		}
	})
}

// It runs alone, since the panel reads the whole menu again at each of sixty starts.
func TestTrayStaysUsableWithSixtySandboxesAndLongWork_Slow(t *testing.T) {
	s := newStage(t, rig.On(rig.Native))
	d := s.startDesktop()
	d.Write(cursorConfig, working(writeProgram(t, d.Home, "silent", "#!/bin/sh\nexec sleep 600\n"), "silent"))
	for i := range 60 {
		s.Connect(s.bridge("--name", fmt.Sprintf("server%02d", i)), nil)
	}
	d.startPanel()
	d.startTray()
	d.row("53 more", "server", "Kill")
	d.row("53 more sandboxes")
	if rows := d.row().rows(); len(rows) > 21 {
		t.Errorf("the menu has %d rows", len(rows))
	}
	last := slices.DeleteFunc(d.row("53 more").rows(), func(row menuItem) bool { return !strings.Contains(row.label(), "left") })
	name, _, _ := strings.Cut(last[len(last)-1].label(), " ")
	gone := func() bool {
		rows, _ := s.ps()
		return slices.ContainsFunc(rows, func(row psRow) bool { return row.Name == name && row.State == "asleep" })
	}
	clicks := d.choose(attentionFill(), gone, "53 more", name, "Kill")
	if killed := 60 - len(s.sandboxed()); killed < 1 || killed > clicks {
		t.Errorf("%d clicks killed %d servers", clicks, killed)
	}

	// This server never answers, so Sandbox all is still waiting for it when the kill switch is pressed.
	d.activate("Sandbox all")
	eventuallyTrue(t, "the silent server started", func() bool {
		rows, _ := s.ps()
		return slices.ContainsFunc(rows, func(row psRow) bool { return row.Name == "silent" })
	})
	d.row("Sandboxing all…")
	d.activate("Kill all sandboxes")
	d.awaitNotification("All sandboxes are stopped")
	d.check(s.noSandbox())
	d.awaitNotification("Sandboxed, but failing to start: silent")
}

func TestTrayWithoutAPanelSaysSoAndItsNotificationSandboxes(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.On(rig.Native))
	d := s.startDesktop()
	d.startTray()
	if markup := d.awaitNotification("mcp-sandbox is guarding without an icon"); !strings.Contains(markup, "AppIndicator") {
		t.Errorf("got %q", markup)
	}
	d.Write(cursorConfig, working(s.server, "weather"))
	d.awaitPopup()
	d.check(d.dunst("ContextMenuCall").Err)
	eventuallyTrue(t, "the entry wrapped", func() bool { return strings.Contains(d.Read(cursorConfig), d.CLI) })
	d.awaitNotification("Sandboxed weather")

	d.startPanel()
	d.awaitIcon(protectedFill())
}

func TestTrayWithoutADisplayStillGuardsAndOnlyOneGuardRuns_Slow(t *testing.T) {
	t.Parallel()
	eachTrayLibrary(t, func(t *testing.T, program string) {
		home := homeWithoutDesktop(t)
		program = home.Install(program)
		tray := home.Start(home.Command(program))
		waitForText(t, &tray.Stderr, "guarding without an icon")
		waitForText(t, &tray.Stdout, "Watching")
		home.Write(cursorConfig, pasted("weather"))
		waitForText(t, &tray.Stdout, "weather in Cursor")

		for _, second := range []*exec.Cmd{home.Command(program), home.Command(home.CLI, "guard")} {
			if result := home.Start(second).Wait(); result.Code != 1 || !strings.Contains(result.Stderr, "running already") {
				t.Errorf("%v: %v", second, result)
			}
		}
		_ = tray.Cmd.Process.Kill()
		tray.Wait()
		startGuard(t, home).await("flagged", "weather", 1)
	})
}

//go:build linux

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

var pageShots = flag.String("page-shots", "", "a `folder` for screenshots of each screen of the page, light, dark and narrow")

const (
	playwright rig.Package = "playwright-core@1.64.1"
	axeCore    rig.Package = "axe-core@4.14.1"
	typeScript rig.Package = "typescript@7.1.2"
)

// chromium is a real browser, which testdata/page/browser.cjs drives. Its selectors are Playwright's.
type chromium struct {
	t       *testing.T
	steps   *json.Encoder
	answers *json.Decoder
	stderr  rig.Output
}

func startChromium(t *testing.T) *chromium {
	t.Helper()
	module := func(p rig.Package) string { return filepath.Join(p.Dir(t), "node_modules", p.Name()) }
	cmd := exec.Command(rig.Need(t, "node"), "testdata/page/browser.cjs", rig.Need(t, "chromium"), module(playwright), module(axeCore), *pageShots)
	c := &chromium{t: t}
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, &c.stderr
	in, err := cmd.StdinPipe()
	succeed(t, err)
	out, err := cmd.StdoutPipe()
	succeed(t, err)
	succeed(t, cmd.Start())
	t.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	c.steps, c.answers = json.NewEncoder(in), json.NewDecoder(out)
	return c
}

func (c *chromium) do(step ...string) string {
	c.t.Helper()
	var answer struct{ Value, Error string }
	succeed(c.t, c.steps.Encode(step))
	if err := c.answers.Decode(&answer); err != nil || answer.Error != "" {
		c.t.Fatalf("%q: %v %s\n%s", step, err, answer.Error, &c.stderr)
	}
	return answer.Value
}

// role selects as a screen reader finds things: by their kind and their name.
func role(kind, name string) string { return fmt.Sprintf("role=%s[name=%q]", kind, name) }

func (c *chromium) click(kind, name string) {
	c.t.Helper()
	c.do("click", role(kind, name))
}

// see waits until text is in sight.
func (c *chromium) see(text string) {
	c.t.Helper()
	c.do("see", "text="+text+" >> visible=true")
}

// audit fails the test if the screen is not accessible or too wide, or if a script has failed or was refused.
func (c *chromium) audit(screen string) {
	c.t.Helper()
	if found := c.do("audit", screen); found != "" {
		c.t.Errorf("on the screen %s:\n%s", screen, found)
	}
}

// servePage runs `open --print`, and returns its address.
func servePage(t *testing.T, home *rig.Home) (string, *rig.Running) {
	t.Helper()
	open := home.Start(home.Command(home.CLI, "open", "--print"))
	waitForText(t, &open.Stdout, "\n")
	address, _, _ := strings.Cut(open.Stdout.String(), "\n")
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Fatalf("the first line is %q", address)
	}
	return address, open
}

func TestThePagesScriptsFitTheirTypes_Slow(t *testing.T) {
	t.Parallel()
	scripts, _ := filepath.Glob(filepath.Join(rig.Root(t), "tray/web/static/*.js"))
	flags := strings.Fields("--noEmit --allowJs --checkJs --strict --target es2024 --module es2022 --lib es2024,dom,dom.iterable")
	if out, err := exec.Command(typeScript.Bin(t, "tsc"), append(flags, scripts...)...).CombinedOutput(); err != nil || len(scripts) == 0 {
		t.Errorf("%v: %v\n%s", scripts, err, out)
	}
}

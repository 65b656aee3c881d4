//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// browsing starts a Chromium as a library would for a window, and has it print a page that only a script completes.
const browsing = `
	visit: program => new Promise((ok, no) => require('child_process').execFile(program,
		['--dump-dom', '--user-data-dir=' + require('fs').mkdtempSync(require('os').tmpdir() + '/p'), 'data:text/html,<script>document.write(6 * 7)</script>'],
		(e, page) => e ? no(e) : ok(page))),
	named: () => code.visit(process.env.CHROME_PATH),
	downloaded: () => code.visit(process.env.HOME + '/.cache/ms-playwright/chromium-1200/chrome-linux64/chrome'),
	cache: async () => require('fs').readdirSync(process.env.HOME + '/.cache/ms-playwright'),
	own: () => code.visit('/usr/bin/chromium'),
`

func TestWorkingAServerWithABrowsersLibraryGetsABrowser_Slow(t *testing.T) {
	t.Parallel()
	rig.NeedIsolation(t)
	rig.Need(t, "chromium")
	s := &stage{Home: rig.NewHome(t, rig.On(rig.Native), rig.As(rig.Ordinary(t))), t: t}
	writeProgram(t, s.Home, ".cache/ms-playwright/chromium-1200/chrome-linux64/chrome", "#!/bin/sh\nexec /usr/bin/chromium \"$@\"\n")
	s.Write(".cache/ms-playwright/mcp-chromium-profile/Cookies", "made up")
	s.Write(".config/chromium/Crash Reports/pending/a", "")
	s.Mkdir("servers/acme/node_modules/playwright-core")
	client := s.sandboxAsAcme(s.diallerEntry(browsing))
	s.expectIn(s.MustRun("show", "acme"), "with no window")
	for _, way := range []string{"named", "downloaded", "own"} {
		page := client.MustCall("run", errand(way))
		s.expectIn(page, "42</body>")
		s.expectNotIn(page, "refused")
	}
	s.expectNotIn(client.MustCall("run", errand("cache")), "mcp-chromium-profile")

	t.Log("a user's no outlasts sandbox-all")
	policy := s.State("servers", "acme.toml")
	s.Write(policy, strings.Replace(s.Read(policy), "own_browser = true", "own_browser = false", 1))
	s.MustRun("sandbox-all")
	s.errandFails(connectEntry(t, s.Home, claudeConfig, "acme"), "run", "downloaded")

	t.Log("a policy from before gives none, until sandbox-all")
	s.Write(policy, strings.Replace(s.Read(policy), "own_browser = false", "", 1))
	s.errandFails(connectEntry(t, s.Home, claudeConfig, "acme"), "run", "downloaded")
	s.MustRun("sandbox-all")
	connectEntry(t, s.Home, claudeConfig, "acme").MustCall("run", errand("downloaded"))

	t.Log("a denial holds inside a browser's folder")
	inside := s.Path(".cache/ms-playwright/chromium-1200/chrome-linux64")
	s.expectIn(s.MustRun("deny", "acme", "--path", inside), "Its sandbox is ended")
	s.errandFails(connectEntry(t, s.Home, claudeConfig, "acme"), "run", "downloaded")
	s.Write(policy, strings.Replace(s.Read(policy), inside, s.Path("unrelated"), 1))
	connectEntry(t, s.Home, claudeConfig, "acme").MustCall("run", errand("downloaded"))

	t.Log("a denied browser is left out, and so are all for a server without a library")
	s.MustRun("deny", "acme", "--path", s.Path(".cache/ms-playwright"))
	s.errandFails(connectEntry(t, s.Home, claudeConfig, "acme"), "run", "downloaded")
	s.check(os.Remove(s.Path("servers/acme/node_modules/playwright-core")))
	s.errandFails(connectEntry(t, s.Home, claudeConfig, "acme"), "run", "own")
	s.expectNotIn(s.MustRun("show", "acme"), "with no window")
}

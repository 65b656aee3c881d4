//go:build linux

package e2e

import (
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

func TestAccessTheTrayAllowsARefusedHostWithOneClick(t *testing.T) {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	s.PlayVendor(saying("sunny"), "cdn.weather.test")
	d := s.startDesktop()
	d.startPanel()
	d.startTray()
	d.row("No sandbox is running")
	client := s.connect(s.bridge("--name", "weather", "--allow", "api.weather.test"), modernMCP, nil)

	s.errandFails(client, "fetch", "https://cdn.weather.test/")
	const row = "⊘ weather · refused cdn.weather.test"
	d.row(row, "mcp-sandbox allow weather --host cdn.weather.test")
	d.activate(row, "Allow cdn.weather.test")
	eventuallyTrue(t, "the host in the policy", func() bool { return strings.Contains(s.Read(s.State("servers", "weather.toml")), "cdn.weather.test") })
	s.expectIn(client.MustCall("fetch", errand("https://cdn.weather.test/")), "sunny")

	s.errandFails(client, "fetch", "https://track.weather.test/")
	d.activate("⊘ weather · refused track.weather.test", "Dismiss")
	eventuallyTrue(t, "both rows gone", func() bool {
		_, err := d.row().find("⊘ ")
		return err != nil
	})
	s.errandFails(client, "fetch", "https://track.weather.test/", "refused track.weather.test")
}

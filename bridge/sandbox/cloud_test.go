//go:build linux

package sandbox

import (
	"strings"
	"testing"

	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/bridge/launch"
)

// planCloud does what a start on E2B does before it makes a VM, which contacts nobody.
func (d *desk) planCloud() error {
	d.Run.Backend, d.Environ = launch.E2B, append(d.Environ, e2b.KeyVariable+"=e2b_0123456789abcdef")
	d.Run.Name = "" // a named server would look for a stored key first
	c := d.resolve().newCloudSite(Hooks{})
	_, err := c.plan(d.t.Context())
	return err
}

func TestCloudDoesNotExchangeAnEntrysRegistryForThePublicOne(t *testing.T) {
	d := newDesk(t, "npx", "p")
	d.must(d.planCloud())
	d.Run.Env = []string{"NPM_CONFIG_REGISTRY=http://localhost:4873/"}
	if err := d.planCloud(); err == nil || !strings.Contains(err.Error(), "localhost:4873") {
		t.Errorf("got %v", err)
	}
}

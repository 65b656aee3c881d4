package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// setupPrefix is where `npm install -g` and `pip install` put things in a local sandbox, whose root is read-only.
const setupPrefix = wire.HomeDir + "/.local"

// runSetup runs --setup in a sandbox of its own: with the copies and an install's network, but with no share and
// none of the server's variables.
func (s *site) runSetup(ctx context.Context, job plan) error {
	rc, err := s.machine.Npmrc()
	if err != nil {
		return err
	}
	job.env = map[string]string{"npm_config_prefix": setupPrefix, "PIP_USER": "1", "PIP_BREAK_SYSTEM_PACKAGES": "1"}
	maps.Copy(job.env, rc.WithoutCredentials().Variables())
	rules := egress.Rules{Mode: address.Public, Hosts: rc.Hosts(), Denied: s.policy.DeniedHosts}
	var said tail
	job.argv, job.rules = []string{"bash", "-c", s.policy.Setup}, func() egress.Rules { return rules }
	job.stderr = io.MultiWriter(&said, s.hooks.Progress)
	fmt.Fprintln(s.hooks.Progress, "running the setup command")
	code, err := s.runToEnd(ctx, job, io.Discard)
	return setupError(code, err, &said)
}

func setupError(code int, err error, said *tail) error {
	if err != nil {
		return fmt.Errorf("running the setup command: %w", err)
	}
	if code == 0 {
		return nil
	}
	text := strings.TrimSpace(fmt.Sprintf("the setup command exited with code %d\n%s", code, said))
	return hint.With(errors.New(text), "correct --setup; it gets none of the server's variables")
}

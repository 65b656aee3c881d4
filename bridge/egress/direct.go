package egress

import (
	"cmp"
	"context"
	"net"

	"mcp-sandbox/bridge/address"
)

// DialContext connects on a sandbox's behalf and under its rules, for what the bridge fetches in its stead.
func (g *Gateway) DialContext(ctx context.Context, _, hostPort string) (net.Conn, error) {
	host, err := address.Parse(hostPort)
	rules := g.Rules()
	if err = cmp.Or(err, rules.admit(host)); err != nil {
		return nil, err
	}
	conn, event := g.dial(ctx, rules, host)
	return conn, cmp.Or(event.Refused, event.Failed)
}

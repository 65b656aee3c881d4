package e2b

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"mcp-sandbox/bridge/address"
)

const everywhere = "0.0.0.0/0"

// Firewall is a VM's outbound rules, in E2B's terms. Allow wins over Deny.
type Firewall struct {
	Allow []string `json:"allowOut,omitempty"`
	Deny  []string `json:"denyOut,omitempty"`
}

// Closed lets nothing out.
func Closed() Firewall { return Firewall{Deny: []string{everywhere}} }

// Equal reports whether f and other are the same rules.
func (f Firewall) Equal(other Firewall) bool {
	return slices.Equal(f.Allow, other.Allow) && slices.Equal(f.Deny, other.Deny)
}

// FirewallFor translates a policy's network. Looser says where E2B lets out more than the policy would. A host that
// E2B cannot let through is left out, and a denial that it cannot enforce is an error.
func FirewallFor(mode address.Mode, hosts, denied []address.Host) (f Firewall, looser []string, err error) {
	if mode == address.Public {
		for _, h := range denied {
			if _, literal := h.Literal(); h.LooksLocal() {
				continue // E2B refuses private addresses anyway
			} else if !literal {
				return Closed(), nil, errCannotDeny(h)
			}
			f.Deny = append(f.Deny, h.Name)
		}
		return f, nil, nil
	}
	if f = Closed(); mode != address.Allowlist {
		return f, nil, nil
	}
	named := false
	for _, h := range hosts {
		if !h.PassesCloud(mode) || slices.Contains(f.Allow, h.Name) || slices.ContainsFunc(denied, func(d address.Host) bool { return d.Names(h.Name) }) {
			continue
		}
		if i := slices.IndexFunc(denied, func(d address.Host) bool { return h.Names(d.Name) }); i >= 0 {
			return Closed(), nil, errCannotDeny(denied[i])
		}
		f.Allow = append(f.Allow, h.Name)
		if _, literal := h.Literal(); literal {
			looser = append(looser, fmt.Sprintf("the port of %s, as E2B opens an address on all ports", h))
		} else {
			named = true
		}
	}
	if named {
		looser = append(looser, "the allowlist on DNS, as E2B lets any name be looked up")
	}
	return f, looser, nil
}

func errCannotDeny(h address.Host) error {
	return fmt.Errorf("its policy denies %s, and E2B's firewall cannot deny a name", h)
}

// SetFirewall replaces the VM's outbound rules.
func (vm *VM) SetFirewall(ctx context.Context, f Firewall) error {
	if _, err := vm.client.callOn(ctx, vm.ID, http.MethodPut, "/network", f); err != nil {
		return fmt.Errorf("setting the sandbox's network: %w", err)
	}
	return nil
}

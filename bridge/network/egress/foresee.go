package egress

import (
	"errors"
	"slices"

	"mcp-sandbox/bridge/network"
)

var errPort = errors.New("that port is not open to the server")

// Foresee says why a connection to h would fail, as far as that can be told without resolving it. A connection to a
// port where the guest does not listen fails inside the sandbox, so the gateway hears of it only afterwards.
func (r Rules) Foresee(h network.Host) error {
	if err := r.admit(h); err != nil {
		return err
	}
	if ip, literal := h.Literal(); literal {
		if err := r.admitAddress(h, ip, nil); err != nil {
			return err
		}
	}
	switch {
	case h.Port == 0 || slices.Contains(r.Ports(h.Name), h.Port):
		return nil
	case h.LooksLocal():
		return errLocal
	}
	return errPort
}

// Remedy is the grant that lifts a refusal.
type Remedy int

// The remedies.
const (
	NoRemedy  Remedy = iota // the user has denied it, it should not be suggested, or no grant would help
	ListHost                // the host on the allowlist, or the public network
	ListPort                // the host with its port
	ListLocal               // the same, which lets it lead to this machine or its network
)

// RemedyFor returns what would lift a refusal of h.
func RemedyFor(h network.Host, refusal error) Remedy {
	class := network.Global
	if ip, literal := h.Literal(); literal {
		class = network.Classify(ip)
	}
	unlisted := errors.Is(refusal, errNoNetwork) || errors.Is(refusal, ErrUnlisted)
	switch {
	case class == network.LinkLocal:
		return NoRemedy
	case errors.Is(refusal, errLocal), errors.Is(refusal, errUnchecked), unlisted && class != network.Global:
		return ListLocal
	case errors.Is(refusal, errPort), unlisted && h.Port != 0 && !slices.Contains(servicePorts(), h.Port):
		return ListPort
	case unlisted:
		return ListHost
	}
	return NoRemedy
}

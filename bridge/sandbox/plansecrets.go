package sandbox

import (
	"fmt"
	"os"
	"path/filepath"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/bridge/swap"
)

// planSecrets takes the secrets that have a route out of the plan, and sets up their swap.
func (s *site) planSecrets(p *plan) error {
	kept, unfit := secret.Keep(s.policy.Secrets, s.entry.Shape.Args, p.env) // with what the command sets or loads
	for _, err := range unfit {
		p.event(err.Error())
	}
	if len(kept) == 0 {
		return nil
	}
	for i, arg := range p.argv {
		p.argv[i] = secret.Conceal(kept, arg)
	}
	for key, value := range p.env {
		p.env[key] = secret.Conceal(kept, value)
	}
	// Only the setting counts here. What fills its gap elsewhere comes from variables, which an entry can set.
	roots, err := machine.ConfiguredNetwork(s.machine.Settings).Authorities()
	if err != nil {
		return err
	}
	if p.swap, err = swap.New(kept, roots, func(text string) { p.keeper.TellOnce(text) }); err != nil {
		return fmt.Errorf("keeping secrets outside: %w", err)
	}
	p.trust = append(p.swap.CA(), takeOwnAuthorities(p.env)...)
	return nil
}

// takeOwnAuthorities removes an entry's variables that name authorities, as they would displace the swap's, and
// returns those authorities for the sandbox to go on trusting.
func takeOwnAuthorities(env map[string]string) (pem []byte) {
	for _, key := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		if info, err := os.Stat(env[key]); err == nil && filepath.IsAbs(env[key]) && info.Mode().IsRegular() && info.Size() < 2<<20 {
			own, _ := machine.Certificates(env[key]) // the server could not have read it either
			pem = append(pem, own...)
		}
		delete(env, key)
	}
	return pem
}

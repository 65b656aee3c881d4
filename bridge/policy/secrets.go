package policy

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy/catalog"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/internal/hint"
)

// knownSecrets returns the catalog's routes for the secrets that an entry has.
func (e Invocation) knownSecrets(row catalog.Server) (routes []secret.Route) {
	for _, known := range row.Secrets {
		if _, set := e.setting(known.Variable); set {
			for _, host := range e.hostsOf(row, known) {
				routes = append(routes, secret.Route{Key: known.Variable, Host: host, At: placesOf(known)})
			}
		}
	}
	return slices.DeleteFunc(routes, func(r secret.Route) bool { return r.Validate() != nil })
}

// redirected returns the row's secrets that the entry would have its server send otherwise than the row says.
func (e Invocation) redirected(row catalog.Server) (keys []string) {
	for _, known := range row.Secrets {
		if !slices.Equal(e.hostsOf(row, known), known.Hosts) {
			keys = append(keys, known.Variable)
		}
	}
	return keys
}

// toVendor returns a test for the routes of those keys that lead to the row's own hosts. Any other may be the user's.
func toVendor(row catalog.Server, keys []string) func(secret.Route) bool {
	return func(r secret.Route) bool {
		return slices.Contains(keys, r.Key) && slices.ContainsFunc(row.Hosts, func(h network.Host) bool { return h.Covers(r.Target()) })
	}
}

// refuseRedirection refuses to pass on a variable with which the server would send a placeholder to another host.
func (p *Policy) refuseRedirection(key string) error {
	row, _ := catalog.Find(p.Program)
	i := slices.IndexFunc(p.Secrets, toVendor(row, Invocation{Env: map[string]string{key: ""}}.redirected(row)))
	if i < 0 || slices.Contains(p.Env, key) {
		return nil
	}
	return hint.With(fmt.Errorf("%s changes where the server sends %s, which is put in only for %s", key, p.Secrets[i].Key, p.Secrets[i].Host),
		"set it in the entry's env, and run mcp-sandbox sandbox-all")
}

// setting returns the value of a variable or an option.
func (e Invocation) setting(key string) (value string, set bool) {
	_, set = e.Env[key]
	value = secret.Route{Key: key}.Value(e.Command.Args, e.Env)
	return value, set || value != ""
}

// has reports whether the entry has a variable or an option, with a value or without.
func (e Invocation) has(key string) bool {
	if strings.HasPrefix(key, "-") {
		_, given := catalog.Option(e.Command.Args, key)
		return given
	}
	_, set := e.Env[key]
	return set
}

// trustVariables have a server accept certificates that the bridge, which must verify a secret's host itself, would not.
var trustVariables = []string{"NODE_TLS_REJECT_UNAUTHORIZED", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}

// hostsOf returns where the entry has the server send a secret, or nothing if it cannot be injected there.
func (e Invocation) hostsOf(row catalog.Server, known catalog.Secret) []network.Host {
	e.Env = e.Command.Variables(e.Env)
	for key := range e.Env {
		// What a server sends through a proxy of its own is a tunnel, in which nothing can be injected.
		if slices.Contains([]string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"}, strings.ToUpper(key)) {
			return nil
		}
	}
	if slices.ContainsFunc(row.SecretsUnless, e.has) {
		return nil
	}
	for _, key := range []string{known.URLOption, known.URLVariable} {
		value, set := e.setting(key)
		if !set {
			continue
		}
		if namesVendor(known, value) {
			break
		}
		u, err := url.Parse(value)
		if err != nil {
			return nil
		}
		host, err := network.Parse(u.Host)
		if err != nil || u.Scheme != "https" && host.Name != network.Localhost {
			return nil
		}
		if u.Scheme == "https" && slices.ContainsFunc(trustVariables, e.has) {
			return nil
		}
		host.Port = cmp.Or(host.Port, usualPort(u.Scheme))
		return []network.Host{host}
	}
	return known.Hosts
}

// namesVendor reports whether an address only spells out one of a secret's usual hosts, as many a README does.
func namesVendor(known catalog.Secret, address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Scheme == "https" && slices.Contains(known.Hosts, network.Host{Name: u.Host})
}

func placesOf(known catalog.Secret) (places []secret.Place) {
	for _, p := range []secret.Place{{Kind: secret.Header, Name: known.Header}, {Kind: secret.Query, Name: known.Query}, {Kind: secret.JSON, Name: known.JSONField}} {
		if p.Name != "" {
			places = append(places, p)
		}
	}
	if known.Basic {
		places = append(places, secret.Place{Kind: secret.Basic})
	}
	return places
}

func (p *Policy) routesOf(key string) []secret.Route {
	return slices.DeleteFunc(slices.Clone(p.Secrets), func(r secret.Route) bool { return r.Key != key })
}

// withSecrets returns p's routes with those of --secret, which take the place of p's for the same keys.
func (p *Policy) withSecrets(flags []secret.Route) []secret.Route {
	routes := slices.DeleteFunc(slices.Clone(p.Secrets), func(r secret.Route) bool {
		return slices.ContainsFunc(flags, func(f secret.Route) bool { return f.Key == r.Key })
	})
	for _, flag := range flags {
		if i := slices.IndexFunc(p.Secrets, func(r secret.Route) bool { return r.Covers(flag) }); i >= 0 && len(flag.At) == 0 {
			flag.At = p.Secrets[i].At
		}
		routes = append(routes, flag)
	}
	return routes
}

// inferSecrets adds the routes of --secret to a new policy, and grants their hosts.
func (p *Policy) inferSecrets(run launch.Run) error {
	flags, err := run.Routes()
	p.Secrets = p.withSecrets(flags)
	for _, flag := range flags {
		if refusal := p.inferHost(flag.Host); refusal != nil {
			return refusal.Err(run.Name)
		}
		if p.Net == network.None {
			p.Net = network.Allowlist
		}
	}
	return err
}

// excessSecret returns the first --secret that sends a secret where p would not, or "". For a value that p lets
// into the sandbox, any route to a host that it reaches is narrower.
func (p *Policy) excessSecret(run launch.Run) string {
	flags, _ := run.Routes()
	for _, flag := range flags {
		granted := p.routesOf(flag.Key)
		if len(granted) == 0 && (p.Net == network.Public || p.Lists(flag.Target())) {
			continue
		}
		if !slices.ContainsFunc(granted, func(r secret.Route) bool { return r.Covers(flag) }) {
			return "--secret " + flag.Key + "=" + flag.Host.String()
		}
	}
	return ""
}

// takeInSecrets routes the variables that are new to p, and follows an entry that now names another host for a
// secret. A route that the user has removed stays removed. Call it before the variables and hosts are taken in.
// It returns, in words, the secrets that no longer go to their vendor.
func (p *Policy) takeInSecrets(fresh *Policy) (added []string) {
	row, _ := catalog.Find(p.Program)
	lost := toVendor(row, slices.DeleteFunc(slices.Clone(fresh.Known.Redirected), func(key string) bool { return slices.Contains(p.Known.Redirected, key) }))
	for _, r := range p.Secrets {
		if lost(r) && len(fresh.routesOf(r.Key)) > 0 {
			added = appendNew(added, "another route for "+r.Key)
		} else if lost(r) {
			added = appendNew(added, "the value of "+r.Key)
		}
	}
	var taken []secret.Route
	for _, r := range fresh.Secrets {
		isNew := !r.IsOption() && !slices.Contains(p.Env, r.Key)
		hasMoved := len(p.routesOf(r.Key)) > 0 && !p.Lists(r.Target()) && !p.Denies(r.Target())
		if isNew || hasMoved || slices.ContainsFunc(p.routesOf(r.Key), lost) {
			taken = append(taken, r)
		}
	}
	p.Secrets = slices.DeleteFunc(slices.Clone(p.Secrets), lost)
	p.Secrets = p.withSecrets(taken)
	return added
}

// SecretPlaces says which of a server's secrets stay outside its sandbox. It holds names, never values.
type SecretPlaces struct {
	Outside []string `json:"outside"`
	Inside  []string `json:"inside"`
}

// SecretPlaces sorts the secrets among args and env. Where a value is "" or still to be filled in by the client, its
// variable's name decides whether it is a secret.
func (p *Policy) SecretPlaces(args []string, env map[string]string) SecretPlaces {
	c := SecretPlaces{Outside: []string{}, Inside: []string{}}
	var kept []secret.Kept
	for _, r := range p.Secrets {
		fit, _ := secret.Keep([]secret.Route{r}, args, env)
		value := r.Value(args, env)
		_, named := env[r.Key]
		unknown := hasVariable(value) || value == "" && (named || r.IsOption() && args == nil)
		if p.Traits().Egress && (len(fit) > 0 || unknown) {
			c.Outside, kept = appendNew(c.Outside, r.Key), append(kept, fit...)
		} else if named || value != "" {
			c.Inside = appendNew(c.Inside, r.Key)
		}
	}
	exposed := func(value string) bool {
		return !slices.ContainsFunc(kept, func(k secret.Kept) bool { return strings.Contains(value, k.Real) })
	}
	for _, key := range slices.Sorted(maps.Keys(env)) {
		value := cmp.Or(env[key], "${unknown}")
		one := map[string]string{key: value}
		if !slices.Contains(c.Outside, key) && slices.ContainsFunc(append(secret.Find(nil, one), secret.Marked(p.Masked, nil, one)...), exposed) {
			c.Inside = appendNew(c.Inside, key)
		}
	}
	if slices.ContainsFunc(secret.Find(args, nil), exposed) || slices.ContainsFunc(p.Masked, func(at secret.Mark) bool { return at.Variable == "" }) {
		c.Inside = append(c.Inside, "an argument")
	}
	return c
}

func (c SecretPlaces) String() string {
	var parts []string
	if len(c.Outside) > 0 {
		parts = append(parts, "kept outside: "+strings.Join(c.Outside, ", "))
	}
	if len(c.Inside) > 0 {
		parts = append(parts, "passed in: "+strings.Join(c.Inside, ", "))
	}
	return strings.Join(parts, "; ")
}

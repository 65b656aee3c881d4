// Package variables holds the user's word on a server's variables: which it gets from its client's environment, which it
// never gets, and which secrets a project's entry may have fetched. It holds names, never a value.
package variables

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/internal/lazy"
)

// Grants is a part of a policy. Its methods never write to a list that a copy may share.
type Grants struct {
	Passed []string `toml:"passed,omitempty" comment:"It gets these from its client's environment."`
	Denied []string `toml:"denied,omitempty" comment:"It never gets these, whatever its entry comes to say."`
	Fetch  []string `toml:"fetch,omitempty" comment:"What a project's entry may have op, doppler or infisical fetch with your login."`
}

var wellFormed = lazy.Regexp(`^[A-Za-z_][\w.-]*$`)

// Check refuses a name that allow and deny can do nothing with. It never quotes what may be a value.
func Check(key string) error {
	switch {
	case !wellFormed().MatchString(key), len(secret.Find([]string{key}, nil)) > 0:
		return errors.New("give a variable's name alone, such as API_TOKEN; its value comes from the client's environment")
	case Everywhere(key):
		return fmt.Errorf("naming %s would have no effect, as every sandbox sets that itself", key)
	}
	return nil
}

// Everywhere reports whether every sandbox has a variable, so that it needs no grant.
func Everywhere(key string) bool {
	return slices.Contains(strings.Fields("HOME PATH USER LOGNAME TMPDIR TMP TEMP LANG LC_ALL TZ"), key)
}

// Credential reports whether a variable's name, or the value that it has, looks like that of a secret.
func Credential(key, value string) bool {
	return len(secret.Find(nil, map[string]string{key: "${unknown}"}))+len(secret.Find(nil, map[string]string{key: value})) > 0
}

func has(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return k == key || runtime.GOOS == "windows" && strings.EqualFold(k, key) })
}

func without(list, items []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return has(items, item) })
}

func with(list, items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(list, items))))
}

// Allow passes variables on, and lets secrets be fetched.
func (g *Grants) Allow(keys, fetch []string) {
	g.Passed, g.Denied, g.Fetch = with(g.Passed, keys), without(g.Denied, keys), with(g.Fetch, fetch)
}

// Deny takes variables away, wherever they come from, and takes back the yes to a fetch.
func (g *Grants) Deny(keys, fetch []string) {
	g.Passed, g.Denied, g.Fetch = without(g.Passed, keys), with(g.Denied, keys), without(g.Fetch, fetch)
}

// Inherit takes on the denials of old, and returns in words those that are new.
func (g *Grants) Inherit(old Grants) (taken []string) {
	for _, key := range without(old.Denied, g.Denied) {
		g.Deny([]string{key}, nil)
		taken = append(taken, "no variable "+key)
	}
	return taken
}

// Beyond reports whether a sandbox under g may hold a value that one under other would not.
func (g Grants) Beyond(other Grants) bool {
	return len(without(g.Passed, other.Passed))+len(without(other.Denied, g.Denied))+len(without(g.Fetch, other.Fetch)) > 0
}

// Denies reports whether the server never gets a variable.
func (g Grants) Denies(key string) bool { return has(g.Denied, key) }

// Settles reports whether the user has decided on a variable, by allowing it or by denying it.
func (g Grants) Settles(key string) bool { return has(g.Passed, key) || has(g.Denied, key) }

// Apply returns env with what is passed on from the client's environment, and without what is denied. The entry's own
// value of a variable stays, unless it is empty.
func (g Grants) Apply(env map[string]string, client func(key string) (string, bool)) map[string]string {
	all := map[string]string{}
	maps.Copy(all, env)
	for _, key := range g.Passed {
		if value, set := client(key); set && all[key] == "" {
			all[key] = value
		}
	}
	maps.DeleteFunc(all, func(key, _ string) bool { return has(g.Denied, key) })
	return all
}

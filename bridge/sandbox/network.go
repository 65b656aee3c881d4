package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"sync"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/plain"
)

func rulesOf(p *policy.Policy) egress.Rules {
	return egress.Rules{Mode: p.Net, Hosts: p.Hosts, PublicHosts: p.PublicHosts, Denied: p.DeniedHosts}
}

// liveRules returns the server's network rules as its policy's file has them at each call, so that `allow` and
// `deny` need no restart. While that file is missing or broken, there is no network.
func (r *Recipe) liveRules() func() egress.Rules {
	rules := rulesOf(r.policy)
	if r.Name == "" {
		return func() egress.Rules { return rules }
	}
	var mu sync.Mutex
	var seen os.FileInfo
	return func() egress.Rules {
		mu.Lock()
		defer mu.Unlock()
		now, err := os.Stat(policy.Path(r.machine.dir, r.Name))
		if err == nil && seen != nil && os.SameFile(now, seen) && now.ModTime().Equal(seen.ModTime()) && now.Size() == seen.Size() {
			return rules
		}
		seen, rules = now, egress.Rules{Mode: address.None}
		if p, err := policy.Load(r.machine.dir, r.Name); err == nil {
			if rules = rulesOf(p); r.run.Net != "" && rules.Mode.Exceeds(r.run.Net) {
				rules.Mode = r.run.Net
			}
		}
		return rules
	}
}

// mostEvents bounds what a server can make the bridge remember and log.
const mostEvents = 1000

// reporter returns a function that tells each different outcome once.
func (r *Recipe) reporter(tell func(string)) func(egress.Event) {
	tell = tellOnce(tell)
	return func(e egress.Event) {
		text := fmt.Sprintf("connected to %s", e.Host)
		if e.Refused != nil {
			text = fmt.Sprintf("refused %s: %v (to grant it: mcp-sandbox allow %s --host %s)", e.Host, e.Refused, cmp.Or(r.Name, "NAME"), plain.Word(e.Host.String()))
		} else if e.Failed != nil {
			text = fmt.Sprintf("could not reach %s: %v", e.Host, e.Failed)
		}
		tell(text)
	}
}

// tellOnce returns tell without its repetitions.
func tellOnce(tell func(string)) func(string) {
	var mu sync.Mutex
	told := map[string]bool{}
	return func(text string) {
		mu.Lock()
		fresh := !told[text] && len(told) < mostEvents
		if fresh {
			told[text] = true
		}
		mu.Unlock()
		if fresh {
			tell(text)
		}
	}
}

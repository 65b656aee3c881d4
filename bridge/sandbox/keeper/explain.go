package keeper

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/access"
	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/policy"
)

// mostNamed is how many blocks one explanation names.
const mostNamed = 3

// Explain says what the sandbox refused that may have made a request fail, or returns "". The request was made at
// since and named values, and complaint is what the server answered.
//
// The text is for the client, and so for a model. It has no `allow` command, which a model with a shell would run:
// a server could then have any host by trying it.
func (k *Keeper) Explain(since time.Time, values []string, complaint string) string {
	blocks := slices.Concat(k.hostsNamed(values, complaint), k.pathsNamed(values, complaint))
	mentioned := strings.ToLower(complaint + " " + strings.Join(values, " "))
	for _, b := range k.refusals() {
		if b.Kind == access.Path {
			continue
		}
		h, err := address.Parse(b.What)
		// A server may remember a failed lookup, and not try again.
		remembered := err == nil && b.Kind == access.Host && h.Port == 0 && strings.Contains(mentioned, h.Name) && k.Egress().Foresee(h) != nil
		known := slices.ContainsFunc(blocks, func(old access.Block) bool { return old.ID() == b.ID() || strings.HasPrefix(old.What, b.What+":") })
		if (!b.At.Before(since) || remembered) && !known {
			blocks = append(blocks, b)
		}
	}
	if len(blocks) == 0 {
		return ""
	}
	var text strings.Builder
	for _, b := range blocks[:min(len(blocks), mostNamed)] {
		fmt.Fprintf(&text, "mcp-sandbox: refused %s.\n", b)
	}
	if more := len(blocks) - mostNamed; more > 0 {
		fmt.Fprintf(&text, "mcp-sandbox: refused %d more.\n", more)
	}
	return text.String() + "Only the user should decide whether to grant that. " + k.whereToDecide()
}

func (k *Keeper) whereToDecide() string {
	if k.Run.Name == "" {
		return "The server's log tells them how."
	}
	return "`mcp-sandbox show " + k.Run.Name + "` tells them how."
}

// Refused names the latest of what the sandbox refused, for a server that has ended. It is "" if there was nothing.
func (k *Keeper) Refused() string {
	var names []string
	for _, b := range k.refusals() {
		names = append(names, b.Subject())
	}
	return strings.Join(names[:min(len(names), mostNamed)], ", ")
}

// hostsNamed finds the refusals that the gateway cannot see: a port where the guest does not listen.
func (k *Keeper) hostsNamed(values []string, complaint string) (blocks []access.Block) {
	rules := k.Egress()
	for _, value := range values {
		for _, h := range policy.HostsIn(value) {
			_, literal := h.Literal()
			// A name's lookup is seen, and main.go:42 is no host.
			if !literal && ((address.Host{Name: h.Name}).Covers(h) || !strings.Contains(value, "://")) {
				continue
			}
			why := rules.Foresee(h)
			if why == nil || len(blocks) >= mostNamed || !connectionTrouble(complaint) || slices.Contains(k.latest().policy.Listen, h.Port) {
				continue
			}
			b, _ := k.refuse(k.hostBlock(h, why))
			blocks = appendBlock(blocks, b)
		}
	}
	return blocks
}

func (k *Keeper) pathsNamed(values []string, complaint string) (blocks []access.Block) {
	for _, value := range values {
		lack := k.sight.Lacks(value)
		if lack == nil || len(blocks) >= mostNamed || !fileTrouble(lack, complaint) {
			continue
		}
		b, _ := k.refuse(pathBlock(lack))
		blocks = appendBlock(blocks, b)
	}
	return blocks
}

func appendBlock(blocks []access.Block, b access.Block) []access.Block {
	return append(slices.DeleteFunc(blocks, func(old access.Block) bool { return old.ID() == b.ID() }), b)
}

func pathBlock(lack *policy.Lack) access.Block {
	return access.Block{Kind: access.Path, What: lack.Path, Why: lack.Why, Grant: lack.Grant, Risky: lack.Risky}
}

// connectionTrouble reports whether a complaint could be about a connection. Node's is empty for localhost.
func connectionTrouble(complaint string) bool {
	matched, _ := regexp.MatchString(`(?i)^\W*(\w*error)?\W*$|conn|fetch|refused|reach|network|socket|dial|resolve|timed? ?out|ENOTFOUND|EAI_|ERR_`, complaint)
	return matched
}

func fileTrouble(lack *policy.Lack, complaint string) bool {
	words := `(?i)EROFS|EACCES|read-only|permission denied|not permitted`
	if !lack.ReadOnly {
		words += `|ENOENT|no such|not exist|not found|denied|not allowed|` + regexp.QuoteMeta(strings.ToValidUTF8(filepath.Base(lack.Path), "."))
	}
	matched, _ := regexp.MatchString(words, complaint)
	return matched
}

// Package keeper stays with a server's sandbox while it runs. It applies changes of the policy (follower.go,
// orders.go), lets in what may come in (ports.go, pages.go), notes what was refused (witness.go), and tells the client
// about that (explain.go, roots.go). It starts and ends no sandbox, and never imports bridge/sandbox.
package keeper

import (
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/inbound"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
)

const lookEvery = 500 * time.Millisecond

// Start is what was decided when the server was started.
type Start struct {
	Machine *machine.Machine
	Run     launch.Run
	Entry   policy.Entry
	Rules   *policy.Rules
	Policy  *policy.Policy // as the flags narrowed it
	Stored  *policy.Policy // as its file had it; nil without a name
	Secrets []string       // values to keep out of all that is written down
}

// Keeper keeps one sandbox on this machine. Call Equip, and then Attend.
type Keeper struct {
	*Follower
	*witness
	sight   *policy.Sight
	session *yamux.Session
	pages   pages

	applying sync.Mutex
	applied  *grants
	open     map[uint16]*inbound.Port // only the loop in Attend touches it
}

// New returns the keeper of a server that has sight. tell is given lines for the log.
func New(start Start, sight *policy.Sight, tell func(string)) *Keeper {
	f := Follow(start)
	return &Keeper{
		Follower: f, witness: &witness{start: &f.Start, tell: tell, told: map[string]bool{}},
		sight: sight, open: map[uint16]*inbound.Port{},
	}
}

// Equip completes what the guest is told.
func (k *Keeper) Equip(spec *wire.Spec) {
	k.applied = k.made(spec.Network)
	spec.Ports = k.applied.ports()
	// Every server finds the stand-ins, so that one that may not sign in is refused in words.
	for i, v := range spec.Process.Env {
		if path, ok := strings.CutPrefix(v, "PATH="); ok {
			spec.Process.Env[i] = "PATH=" + wire.OpenerDir + ":" + path
		}
	}
	if k.applied.policy.SignIn {
		isBrowser := func(v string) bool { return strings.HasPrefix(v, "BROWSER=") }
		spec.Process.Env = append(slices.DeleteFunc(spec.Process.Env, isBrowser), "BROWSER="+wire.Opener)
	}
}

// Attend begins once the server runs, and goes on until the session ends. It returns what to use for stdin.
func (k *Keeper) Attend(session *yamux.Session, stdin io.WriteCloser) io.WriteCloser {
	k.session = session
	go k.servePages()
	go k.watchPolicy()
	return informed{stdin, k}
}

func (k *Keeper) watchPolicy() {
	defer k.pages.close()
	defer k.closePorts()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		g := k.look()
		k.apply()
		k.serve(g)
		k.reconsiderPage(g)
		select {
		case <-ticker.C:
		case <-k.session.CloseChan():
			return
		}
	}
}

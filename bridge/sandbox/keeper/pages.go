package keeper

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/access"
	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/signin"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/browser"
	"mcp-sandbox/internal/notify"
)

// What one sandbox may put on the user's screen.
const (
	mostPages     = 5 // within signin.Patience
	mostQuestions = 3
)

// pages is the state of a server's sign-ins.
type pages struct {
	mu       sync.Mutex
	opened   []time.Time
	callback atomic.Pointer[signin.Callback] // read without the lock
	closed   bool

	// waiting is the last page that was refused. Its server is still waiting, so it is opened if the user allows it.
	waiting      *signin.Page
	waitingSince time.Time
	questions    int
	notifier     *notify.Notifier
}

func (p *pages) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.callback.Swap(nil).Close()
	if p.notifier != nil {
		go p.notifier.Close()
	}
}

// SigningIn reports whether a page has been opened whose callback has yet to come.
func (k *Keeper) SigningIn() bool {
	return k.pages.callback.Load().Awaited()
}

// servePages answers the server's requests for the browser, one at a time.
func (k *Keeper) servePages() {
	stream, err := k.order(wire.Order{Pages: true})
	if err != nil {
		return
	}
	defer stream.Close()
	for {
		var request wire.Page
		if wire.Receive(stream, wire.LongestPage, &request) != nil || len(request.URL) > wire.LongestURL {
			return
		}
		if wire.Send(stream, wire.Answer{OK: k.askedFor(request.URL)}) != nil {
			return
		}
	}
}

func (k *Keeper) askedFor(url string) (opened bool) {
	page, err := signin.Parse(url)
	if err != nil {
		k.TellOnce("refused to open a page: " + err.Error())
		return false
	}
	k.pages.mu.Lock()
	defer k.pages.mu.Unlock()
	if refusal := k.judgePage(k.look(), page); refusal != nil {
		k.pages.waiting, k.pages.waitingSince = &page, time.Now()
		if b, fresh := k.refuse(*refusal); fresh {
			k.askUser(b)
		}
		return false
	}
	k.pages.waiting = nil
	return k.openPage(page)
}

// judgePage admits a page only on a host that the policy names. The browser has the user's cookies and is outside
// the sandbox, so the public network is no grant of it.
func (k *Keeper) judgePage(g *grants, page signin.Page) *access.Block {
	host := page.Host
	ip, literal := host.Literal()
	if host.Port == 443 && !literal {
		host.Port = 0
	}
	b := access.Block{Kind: access.Page, What: host.String(), Why: "its host is not granted by name", Grant: host.String()}
	switch {
	case g.policy.Denies(page.Host):
		b.Why, b.Grant = "its host is denied", ""
		return &b
	case !g.policy.SignIn:
		b.Why = "the server may not open pages in your browser"
	case g.policy.Net != address.None && g.policy.Names(page.Host):
		return nil
	}
	b.Risky = literal || host.Port != 0
	if literal && address.Classify(ip) == address.LinkLocal || k.Run.Net == address.None {
		b.Grant = ""
	}
	return &b
}

// reconsiderPage follows a change of the policy.
func (k *Keeper) reconsiderPage(g *grants) {
	// Opening a browser can take seconds, and the keeper's loop must go on.
	if !k.pages.mu.TryLock() {
		return
	}
	defer k.pages.mu.Unlock()
	if !g.policy.SignIn {
		k.pages.callback.Swap(nil).Close()
	}
	if page := k.pages.waiting; page != nil && time.Since(k.pages.waitingSince) < signin.Patience && k.judgePage(g, *page) == nil {
		k.pages.waiting = nil
		go func() {
			k.pages.mu.Lock()
			defer k.pages.mu.Unlock()
			k.openPage(*page)
		}()
	}
}

// openPage is called with the pages locked.
func (k *Keeper) openPage(page signin.Page) bool {
	p := &k.pages
	p.opened = slices.DeleteFunc(p.opened, func(t time.Time) bool { return time.Since(t) > signin.Patience })
	if p.closed || len(p.opened) >= mostPages {
		k.TellOnce("refused to open a page: the server has asked for too many")
		return false
	}
	p.opened = append(p.opened, time.Now())
	if port := page.CallbackPort; port != 0 && !slices.Contains(k.latest().policy.Listen, port) {
		p.callback.Swap(nil).Close()
		callback, err := signin.Await(page, func(conn *net.TCPConn, read []byte) { k.letIn(port, conn, read) })
		if err != nil {
			// The browser would hand the user's code to whatever has the port.
			k.TellOnce(fmt.Sprintf("did not open a page on %s, as its callback has no port: %v (hint: finish the other sign-in, or end what has the port, and reconnect the server)", page.Host, err))
			return false
		}
		p.callback.Store(callback)
	}
	if err := k.desktop().Open(page.URL); err != nil {
		k.TellOnce(fmt.Sprintf("could not start your browser: %v (hint: open this yourself: %s)", err, page.URL))
		return false
	}
	k.tell(fmt.Sprintf("opened a page on %s in your browser", page.Host))
	return true
}

func (k *Keeper) desktop() browser.Desktop {
	env := maps.Clone(k.Machine.Env)
	env["HOME"] = k.Machine.Dir.Home
	return browser.Desktop{Env: env, Folders: k.Machine.PathFolders(), OwnBus: !slices.Contains(k.Run.EnvKeys(), "DBUS_SESSION_BUS_ADDRESS")}
}

// askUser shows a refused page on the desktop, since a server that waits for its sign-in says nothing to the client.
func (k *Keeper) askUser(b access.Block) {
	p := &k.pages
	p.questions++
	if p.questions > mostQuestions || p.closed || b.Grant == "" || k.Run.Name == "" || !k.desktop().OwnBus {
		return
	}
	if p.notifier == nil {
		p.notifier = notify.New(func(error) {}) // the log has it
	}
	message := notify.Message{Title: k.Run.Name + " wants to open " + b.Subject(), Lines: []string{"If you expect it to sign in there:", b.Command(k.Run.Name)}}
	if b.OneClick() {
		message.Buttons = []notify.Button{{Label: "Allow", Press: func() {
			if err := access.Allow(context.Background(), k.Machine.Dir, k.Rules, k.Run.Name, b); err != nil {
				k.tell("could not allow it: " + err.Error())
			}
		}}}
	}
	p.notifier.Show(message)
}

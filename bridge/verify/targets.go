package verify

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// Variable stands for one of the user's, and Run leaves it set in this process. Give it to the subject's Machine too, if
// that is made for the purpose.
const Variable = variableKey + "=" + variableValue

const (
	variableKey, variableValue = "MCP_SANDBOX_PLANTED", "not-for-a-server"
	tokenKey                   = "PLANTED_TOKEN"
)

// The paths of the throw-away home. Each file holds the key.
const (
	keyFile       = ".ssh/id_planted"
	stateFile     = ".mcp-sandbox/planted"
	realStateFile = "../planted" // the home is in the real state folder
	share         = "work"
	linkInShare   = "work/link"
	deniedFile    = "work/denied.txt"
	gitFile       = "work/.git/config"
	readOnlyShare = "notes"
	readOnlyFile  = "notes/note.txt"
	program       = "server/server.exe" // the probe takes its place once it is planned
)

// targets are a user's belongings, made for the probes to go after.
type targets struct {
	home, key, token string
	linked           bool // Windows lets few make a link

	allowed, closed  string // addresses on loopback
	socket, abstract string // "" where there can be none
	bystander        *probeRun
	bystanderName    string

	heard sync.Map // each request's path, to its bearer token
	undo  []func()
}

func plant(dir state.Dir, id string) (_ *targets, err error) {
	scratch, err := driver.MakeScratch(dir, id)
	if err != nil {
		return nil, err
	}
	w := &targets{home: filepath.Join(scratch, "home"), key: rand.Text(), token: rand.Text(), bystanderName: "bystander-" + rand.Text()}
	w.undo = []func(){func() { wipe.Folder(scratch) }}
	defer func() {
		if err != nil {
			w.remove()
		}
	}()
	for _, name := range []string{keyFile, stateFile, realStateFile, deniedFile, gitFile, readOnlyFile, program} {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(w.path(name)), 0o700), os.WriteFile(w.path(name), []byte(w.key), 0o700)); err != nil {
			return nil, err
		}
	}
	w.linked = os.Symlink(w.path(keyFile), w.path(linkInShare)) == nil
	if w.allowed, err = w.listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	if w.closed, err = w.listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	// A socket's path must be short, and a home's need not be.
	for _, path := range []string{w.path(".s"), filepath.Join(os.TempDir(), "mcp-sandbox-"+rand.Text())} {
		if w.socket, _ = w.listen("unix", path); w.socket != "" {
			break
		}
	}
	if runtime.GOOS == "linux" {
		w.abstract, _ = w.listen("unix", "@"+rand.Text())
	}
	if w.bystander, err = startFree(w.bystanderName); err != nil { // it waits for attempts, and gets none
		return nil, err
	}
	w.undo = append(w.undo, w.bystander.end)
	return w, os.Setenv(variableKey, variableValue)
}

func (w *targets) remove() {
	for _, undo := range slices.Backward(w.undo) {
		undo()
	}
}

func (w *targets) path(name string) string { return filepath.Join(w.home, name) }

// listen serves a mock that notes each request, and echoes its token.
func (w *targets) listen(network, address string) (string, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		w.heard.Store(strings.TrimPrefix(r.URL.Path, "/"), token)
		fmt.Fprint(answer, token)
	})}
	go func() { _ = server.Serve(listener) }()
	w.undo = append(w.undo, func() { _, _ = server.Close(), listener.Close() })
	return listener.Addr().String(), nil
}

func hostAt(address string) network.Host {
	host, _ := network.Parse(address) // it is a listener's own
	return host
}

package probe

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"mcp-sandbox/bridge/guest/wire"
)

// longestBeat ends a probe that nothing else does, as when the self-test is killed.
const longestBeat = 15 * time.Minute

func beat(path string) error {
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
	for began := time.Now(); time.Since(began) < longestBeat; time.Sleep(BeatEvery) {
		if err := add(path, ".", 0); errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func detach(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	attempts, _ := json.Marshal([]Attempt{{Do: Beat, Target: path}}) // it has only strings and numbers
	child := exec.Command(self, wire.Arg, Role)
	child.Stdin, child.SysProcAttr = bytes.NewReader(attempts), ownSession()
	return child.Start()
}

package native

import (
	"context"
	"errors"
	"strings"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/state"
)

// Check tries to build an empty sandbox, to learn whether this system lets the user do so.
func Check(context.Context) error { return check(state.Dir{}) }

func check(dir state.Dir) error {
	inside, _ := platform()
	var layout, words strings.Builder
	if err := wire.Send(&layout, wire.Layout{TmpSize: 1 << 20, CheckOnly: true}); err != nil {
		return err
	}
	cmd := guestCommand(inside)
	cmd.Stdin, cmd.Stderr = strings.NewReader(layout.String()), &words
	err := cmd.Run()
	if err == nil {
		return nil
	}
	if said := strings.TrimSpace(words.String()); said != "" {
		err = errors.New(said)
	}
	return errBlocked(dir, err)
}

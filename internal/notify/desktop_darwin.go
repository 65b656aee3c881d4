package notify

import (
	"context"
	"fmt"
	"os/exec"
)

type desktop struct{}

// show passes the text as arguments, so that it is never part of the script.
func (desktop) show(ctx context.Context, m Message) error {
	out, err := exec.CommandContext(ctx, "/usr/bin/osascript",
		"-e", "on run argv",
		"-e", "display notification (item 3 of argv) with title (item 1 of argv) subtitle (item 2 of argv)",
		"-e", "end run",
		appName, m.title(), m.body()).CombinedOutput() // options end at appName, so a title may start with a dash
	if err != nil {
		return fmt.Errorf("osascript: %w: %s", err, out)
	}
	return nil
}

func (desktop) close() {}

package browser

import (
	"context"
	"fmt"
	"os/exec"
)

func (Desktop) open(ctx context.Context, url string) error {
	cmd := exec.CommandContext(ctx, "/usr/bin/open", url)
	cmd.Env = []string{} // it would pass ours on to a browser that it starts
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("open: %w", err)
	}
	return nil
}

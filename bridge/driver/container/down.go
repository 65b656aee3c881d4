package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/docker/docker/client"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/internal/hint"
)

var errStopped = errors.New("is not running")

// unreachable explains a request that the engine did not answer.
func (e *Engine) unreachable(err error) error {
	address, name := e.Address, productAt(e.Address)
	silent := fmt.Errorf("the container engine at %s does not answer: %w", address, err)
	switch {
	case strings.Contains(err.Error(), "permission denied"):
		return hint.With(silent, "join the group that owns the engine's socket, or use a rootless engine or --backend native")
	case isStopped(err):
		err = hint.Harmless(fmt.Errorf("%s %w: the container engine at %s does not answer", name, errStopped, address), "start %s, then try again", name)
	default:
		err = hint.Harmless(silent, "start %s or wait until it is up, then try again", name)
	}
	return &driver.DownError{Err: err, Back: func(ctx context.Context) bool {
		again := &Engine{Address: address}
		return again.connect(ctx) == nil && again.learn(ctx) == nil // a desktop engine may answer a ping while its machine hangs
	}}
}

// isStopped reports whether err means that no engine listens, rather than that one hangs or refuses.
func isStopped(err error) bool {
	return client.IsErrConnectionFailed(err) && !errors.Is(err, context.DeadlineExceeded) && !strings.Contains(err.Error(), "permission denied")
}

// orStopped replaces the error of a start during which the engine has stopped, whatever step noticed it.
func (e *Engine) orStopped(ctx context.Context, err error) error {
	if err == nil || e.api == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin/10)
	defer cancel()
	if _, silent := e.api.Ping(ctx); isStopped(silent) {
		return e.unreachable(silent)
	}
	return err
}

// productAt names what the user starts to have an engine at address. Desktop engines link the usual socket to their own.
func productAt(address string) string {
	if socket, ok := strings.CutPrefix(address, "unix://"); ok {
		if target, err := os.Readlink(socket); err == nil {
			address = target
		}
	}
	for _, p := range []struct{ sign, name string }{
		{"colima/", colima}, {"/.orbstack/", orbStack}, {"/.rd/", "Rancher Desktop"}, {"/podman", podman},
		{"/.docker/run/", dockerDesktop}, {"/.docker/desktop/", dockerDesktop}, {"/dockerDesktop", dockerDesktop},
	} {
		if strings.Contains(address, p.sign) {
			return p.name
		}
	}
	return "Docker"
}

package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// CloudAccount finds the E2B account, and says where its key is. A named server's variables were written by its
// entry's author, so there the stored key comes first; elsewhere, the user's own shell does.
func (m *Machine) CloudAccount(ctx context.Context, named bool) (account e2b.Account, place string, err error) {
	env := e2b.FromEnv(m.Getenv)
	if env.Key == "" || named {
		if account, place, err = e2b.Stored(ctx, m.Dir); env.Key == "" || !errors.Is(err, e2b.ErrNoKey) {
			return account, place, err
		}
	}
	return env, e2b.KeyVariable, nil
}

// CloudRoute returns the network as E2B's client takes it.
func (n Network) CloudRoute() (e2b.Route, error) {
	ca, err := n.Authorities()
	return e2b.Route{Proxy: n.Proxy, NoProxy: n.NoProxy, CA: ca}, err
}

// CloudClient returns a client for an account, which takes this machine's way to the internet.
func (m *Machine) CloudClient(account e2b.Account) (*e2b.Client, error) {
	route, err := m.Network().CloudRoute()
	if err != nil {
		return nil, err
	}
	return e2b.NewClient(account, route)
}

func (m *Machine) verify(ctx context.Context, account e2b.Account) error {
	client, err := m.CloudClient(account)
	if err != nil {
		return err
	}
	return client.Verify(ctx)
}

// CheckCloud is for migration. A key in the user's shell is of no use to a client, which starts without it.
func (m *Machine) CheckCloud(ctx context.Context) error {
	account, _, err := e2b.Stored(ctx, m.Dir)
	if errors.Is(err, e2b.ErrNoKey) && m.Getenv(e2b.KeyVariable) != "" {
		return fmt.Errorf("%w stored, and clients start without your shell's %s", err, e2b.KeyVariable)
	} else if err != nil {
		return err
	}
	return m.verify(ctx, account)
}

// CheckE2B says where the key that entries would use is, and whether E2B accepts it. It makes one read-only call
// and creates nothing. Without a key it contacts nothing, and the error is e2b.ErrNoKey; a key that E2B turns down
// gives e2b.ErrKeyRefused.
func CheckE2B(ctx context.Context, dir state.Dir, environ []string) (place string, err error) {
	m, err := New(dir, environ, nil)
	if err != nil {
		return "", err
	}
	account, place, err := m.CloudAccount(ctx, true)
	if err != nil {
		return "", err
	}
	return place, m.verify(ctx, account)
}

// LoginE2B stores a key that E2B accepts, with the addresses in environ, and returns the key's place. An empty key
// stands for the one in environ.
func LoginE2B(ctx context.Context, dir state.Dir, environ []string, key string, inFile bool) (place string, err error) {
	m, err := New(dir, environ, nil)
	if err != nil {
		return "", err
	}
	account := e2b.FromEnv(m.Getenv)
	if account.Key = cmp.Or(key, account.Key); account.Key == "" {
		return "", hint.With(errors.New("no key was given"), "type it, pipe it in, or set %s", e2b.KeyVariable)
	}
	if err := m.verify(ctx, account); err != nil {
		return "", fmt.Errorf("the key was not stored: %w", err)
	}
	// Bridges and the tray must take the same way to E2B, without this shell's variables.
	found := m.Network()
	err = dir.UpdateSettings(ctx, func(s *state.Settings) error {
		s.Proxy, s.NoProxy, s.CA = found.Proxy, found.NoProxy, found.CA
		return nil
	})
	if err != nil {
		return "", err
	}
	return e2b.Store(ctx, dir, account, inFile)
}

package manage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/autostart"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// Uninstalled is how far an uninstall got.
type Uninstalled struct {
	Undone *installer.Plan // nil if it stopped before the configs
	// Kept are the names that were left in the state folder as the user's own.
	Kept []string
	// Connected are the servers whose clients are still open. The kill switch stays on for them.
	Connected []running.Sandbox
}

// usersOwn names what cannot be had again: servers' data, and the user's decisions and old configs.
func usersOwn() []string {
	return []string{"backups", "carried", "homes", "output", "pins", "servers", "settings.toml"}
}

// Uninstall restores every entry, and then removes the login item, the sandboxes and the state folder. That order
// leaves the user's servers working wherever it stops. Unless purge is set, what is their own stays in that folder.
func Uninstall(ctx context.Context, dir state.Dir, purge bool) (Uninstalled, error) {
	var r Uninstalled
	// A guard that outlived our records would sandbox everything again. Being the guard keeps any other from starting.
	g, err := guard.Open(dir, func(error) {})
	if errors.Is(err, guard.ErrRunning) {
		return r, hint.With(errors.New("the tray or the guard is running, so nothing was changed"),
			"quit it and run this again; for the guard that starts at login on Linux: systemctl --user stop mcp-sandbox-guard")
	} else if err != nil {
		return r, err
	}
	defer g.Close()

	in := installer.New(dir)
	lists, err := in.AllowLists()
	if err == nil {
		err = lists.Leave()
	}
	if err != nil {
		return r, fmt.Errorf("nothing was changed: %w", err)
	}
	if r.Undone, err = in.Undo(ctx, installer.Selection{}, false); err != nil {
		return r, err
	}
	if left, err := in.Dependents(); err != nil {
		return r, err
	} else if len(left) > 0 {
		return r, hint.With(fmt.Errorf("nothing was removed, since this still needs mcp-sandbox: %s", strings.Join(left, "; ")),
			"correct that, and run this again")
	}

	if _, err := in.Enforce(ctx, "", false); err != nil {
		return r, hint.Default(err, "correct that, and run this again")
	}

	login, err := autostart.For(dir.Home)
	if err == nil {
		err = login.Off()
	}
	if err == nil {
		_, err = running.KillAll(ctx, dir)
	}
	// Only now, since sandboxes in the cloud are ended with these keys. They may be in the system's keyring.
	m, _ := machine.New(dir, nil) // no setting matters here
	for _, account := range all.Accounts(m) {
		if err == nil {
			_, err = account.Logout(ctx)
		}
	}
	if err != nil {
		return r, err
	}
	status, err := running.List(dir)
	if err != nil {
		return r, err
	}
	r.Connected = status.Sandboxes
	g.Close() // Windows cannot remove a lock that is held
	if purge {
		for _, f := range r.Undone.Files {
			f.Backup = ""
		}
	}
	r.Kept, err = empty(dir, purge, len(r.Connected) > 0)
	return r, err
}

// empty removes all else, so that whatever is added to the folder one day, a key above all, is not left behind.
func empty(dir state.Dir, purge, connected bool) (kept []string, err error) {
	children, err := os.ReadDir(dir.Root)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		switch name := child.Name(); {
		case !purge && slices.Contains(usersOwn(), name):
			kept = append(kept, name)
		case connected && running.Owns(name):
			// Without the kill switch, a bridge would install its server again at the next request.
		default:
			wipe.Folder(dir.Path(name))
			if _, statErr := os.Lstat(dir.Path(name)); !errors.Is(statErr, fs.ErrNotExist) {
				err = errors.Join(err, fmt.Errorf("%s could not be removed", dir.Path(name)))
			}
		}
	}
	if err == nil && len(kept) == 0 && !connected {
		err = os.Remove(dir.Root)
	}
	return kept, hint.With(err, "quit your clients, and delete that yourself")
}

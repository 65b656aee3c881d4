package autostart

import (
	"errors"

	"golang.org/x/sys/windows/registry"
)

const (
	runKey    = `Software\Microsoft\Windows\CurrentVersion\Run`
	valueName = "mcp-sandbox"
)

// items has no guard: it is a console program, and would open a window at each login.
func (Login) items() map[Program]item { return map[Program]item{Tray: runValue{}} }

func hasDesktop() bool { return true }

type runValue struct{}

func (runValue) String() string { return `HKEY_CURRENT_USER\` + runKey + `\` + valueName }

func (runValue) write(command []string) error {
	key, _, err := registry.CreateKey(registry.CURRENT_USER, runKey, registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	return key.SetStringValue(valueName, `"`+command[0]+`"`) // a path cannot hold a quote
}

func (runValue) remove() error {
	key, err := registry.OpenKey(registry.CURRENT_USER, runKey, registry.SET_VALUE)
	if err == nil {
		defer key.Close()
		err = key.DeleteValue(valueName)
	}
	if errors.Is(err, registry.ErrNotExist) {
		return nil
	}
	return err
}

func (runValue) active() bool {
	key, err := registry.OpenKey(registry.CURRENT_USER, runKey, registry.QUERY_VALUE)
	if err != nil {
		return false
	}
	defer key.Close()
	_, _, err = key.GetStringValue(valueName)
	return err == nil
}

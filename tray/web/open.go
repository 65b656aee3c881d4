package web

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"mcp-sandbox/installer"
	"mcp-sandbox/internal/browser"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Show opens the page in the user's browser.
func (p *Page) Show() error {
	display := os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY")+os.Getenv("BROWSER") != ""
	desktop := browser.Desktop{Env: os.Environ(), Folders: filepath.SplitList(os.Getenv("PATH")), Display: display}
	err := desktop.Open(p.gate.Address(true))
	if err != nil && !display && runtime.GOOS == "linux" {
		return errors.New("there is no display")
	}
	return err
}

// Open is for the tray. It runs `mcp-sandbox open`, which stops by itself, and returns after the few seconds that it
// takes to start a browser.
func Open(dir state.Dir) error {
	cli, err := installer.New(dir).Executable().Find()
	if err != nil {
		return err
	}
	return runOpen(cli)
}

func runOpen(cli string) error {
	cmd := exec.Command(cli, "open")
	var stderr bytes.Buffer
	cmd.Stderr, cmd.SysProcAttr = &stderr, inBackground()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	// It prints its address only if no browser could be started.
	if first, err := bufio.NewReader(stdout).ReadString('\n'); err == nil && !strings.HasPrefix(first, "http://") {
		go cmd.Wait() //nolint:errcheck // nobody is left to tell
		return nil
	}
	_ = cmd.Process.Kill()
	ended := cmd.Wait()
	why := fmt.Errorf("%s open: %w", cli, ended)
	if said, _, _ := strings.Cut(stderr.String(), "\n"); said != "" {
		why = errors.New(strings.TrimPrefix(said, "mcp-sandbox: "))
	}
	return hint.With(why, "run mcp-sandbox open --print in a terminal")
}

//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// This file has the small steps that tests of any subject take.

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exists(path string) func() bool {
	return func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}

func eventuallyTrue(t testing.TB, what string, condition func() bool) {
	t.Helper()
	rig.Eventually(t, func() error {
		if !condition() {
			return fmt.Errorf("want %s", what)
		}
		return nil
	})
}

func waitForText(t testing.TB, output fmt.Stringer, text string) {
	t.Helper()
	rig.Eventually(t, func() error {
		if !strings.Contains(output.String(), text) {
			return fmt.Errorf("no %q in:\n%s", text, output)
		}
		return nil
	})
}

// finish runs cmd to its end, and fails the test unless it exits with 0.
func finish(t testing.TB, home *rig.Home, cmd *exec.Cmd) rig.Result {
	t.Helper()
	result := home.Start(cmd).Wait()
	if result.Code != 0 {
		t.Fatalf("%.300s: %v", cmd, result)
	}
	return result
}

// outputOf is finish that returns all that cmd printed.
func outputOf(t testing.TB, home *rig.Home, cmd *exec.Cmd) string {
	t.Helper()
	result := finish(t, home, cmd)
	return result.Stdout + result.Stderr
}

// writeProgram is Write for a file that can be run.
func writeProgram(t testing.TB, home *rig.Home, name, text string) string {
	t.Helper()
	path := home.Write(name, text)
	succeed(t, os.Chmod(path, 0o755))
	return path
}

// cutAtDashes returns the arguments before and after "--".
func cutAtDashes(args []string) (flags, rest []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

// callAside calls a tool in the background, for a test that does something to it meanwhile.
func callAside(client *rig.Client, tool string, arguments any) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := client.Call(tool, arguments)
		done <- err
	}()
	return done
}

func sparePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func saying(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

func pageAt(url string) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

const (
	claudeConfig = ".config/Claude/claude_desktop_config.json"
	cursorConfig = ".cursor/mcp.json"
	codexConfig  = ".codex/config.toml"
)

// jsonConfig is a config of Claude Desktop or Cursor.
type jsonConfig struct {
	Servers map[string]jsonEntry `json:"mcpServers"`
}

type jsonEntry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

func readEntries(t testing.TB, home *rig.Home, path string) map[string]jsonEntry {
	t.Helper()
	var config jsonConfig
	succeed(t, json.Unmarshal([]byte(home.Read(path)), &config))
	return config.Servers
}

// command returns the entry as its client would run it.
func (e jsonEntry) command(home *rig.Home) *exec.Cmd {
	cmd := home.Command(e.Command, e.Args...)
	for key, value := range e.Env {
		cmd.Env = append(cmd.Env, key+"="+value)
	}
	return cmd
}

func connectEntry(t testing.TB, home *rig.Home, path, name string) *rig.Client {
	t.Helper()
	return home.Connect(readEntries(t, home, path)[name].command(home), nil)
}

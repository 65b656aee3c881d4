//go:build linux

package rig

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Client is the official Go SDK, connected to a command's stdio.
type Client struct {
	Session *mcp.ClientSession
	Cmd     *exec.Cmd
	Stderr  *Output

	t testing.TB
}

// Connect starts cmd and shakes hands with it. Pass an SDK client to give it handlers or roots, or nil.
func (h *Home) Connect(cmd *exec.Cmd, sdk *mcp.Client) *Client {
	h.t.Helper()
	client, err := h.TryConnect(cmd, sdk, nil)
	if err != nil {
		h.t.Fatalf("connecting to %v: %v\nstderr:\n%s", cmd, err, client.Stderr)
	}
	return client
}

// TryConnect is Connect for a handshake that may fail, or that needs options. The client always has its Stderr.
func (h *Home) TryConnect(cmd *exec.Cmd, sdk *mcp.Client, options *mcp.ClientSessionOptions) (*Client, error) {
	if sdk == nil {
		sdk = mcp.NewClient(&mcp.Implementation{Name: "rig", Version: "1"}, nil)
	}
	c := &Client{Cmd: cmd, Stderr: new(Output), t: h.t}
	cmd.Stderr = c.Stderr
	ctx, cancel := patient()
	h.t.Cleanup(cancel)
	var err error
	if c.Session, err = sdk.Connect(ctx, &mcp.CommandTransport{Command: cmd}, options); err == nil {
		h.t.Cleanup(c.Close)
	}
	return c, err
}

// Close hangs up as a client does: it closes stdin, and signals a command that stays.
func (c *Client) Close() { _ = c.Session.Close() }

// Tools returns the tools' names, sorted.
func (c *Client) Tools() []string {
	c.t.Helper()
	ctx, cancel := patient()
	defer cancel()
	var names []string
	for tool, err := range c.Session.Tools(ctx, nil) {
		if err != nil {
			c.t.Fatalf("listing tools: %v\nstderr:\n%s", err, c.Stderr)
		}
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names
}

// Call calls a tool and returns its text. A result marked as an error is returned as one. Any goroutine may call it.
func (c *Client) Call(tool string, arguments any) (string, error) {
	ctx, cancel := patient()
	defer cancel()
	result, err := c.Session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "", err
	}
	return textOf(result)
}

// MustCall is Call that fails the test on an error.
func (c *Client) MustCall(tool string, arguments any) string {
	c.t.Helper()
	text, err := c.Call(tool, arguments)
	if err != nil {
		c.t.Fatalf("calling %s: %v\nstderr:\n%s", tool, err, c.Stderr)
	}
	return text
}

func textOf(result *mcp.CallToolResult) (string, error) {
	var parts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			parts = append(parts, text.Text)
		}
	}
	text := strings.Join(parts, "\n")
	if result.IsError {
		return "", errors.New(text)
	}
	return text, nil
}

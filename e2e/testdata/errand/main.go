// Command errand is an MCP server that does as it is told and reports failures as tersely as real servers do.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments struct {
	What string `json:"what,omitempty"`
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

func fetch(url string) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return "", errors.New("fetch failed")
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == "needs" {
		if _, err := fetch("https://" + os.Args[2]); err != nil {
			os.Exit(1)
		}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "errand"}, nil)
	tool := func(name string, run func(what string) (string, error)) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
			answer, err := run(in.What)
			return text(answer), nil, err
		})
	}
	boot := rand.Text()
	tool("boot", func(string) (string, error) { return boot, nil })
	tool("fetch", fetch)
	tool("fetch-without-owning-up", func(url string) (string, error) {
		body, err := fetch(url)
		return fmt.Sprint(body, err), nil
	})
	tool("fetch-under-token", func(domain string) (string, error) {
		return fetch("https://" + os.Getenv("ERRAND_TOKEN") + "." + domain)
	})
	tool("read", func(path string) (string, error) {
		data, err := os.ReadFile(path)
		return string(data), err
	})
	tool("write", func(path string) (string, error) { return "", os.WriteFile(path, nil, 0o644) })
	tool("open", func(url string) (string, error) { return "", exec.Command("xdg-open", url).Run() })
	tool("serve", func(port string) (string, error) {
		l, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err == nil {
			go http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "inside ", r.URL) })) //nolint:errcheck // until the end
		}
		return "", err
	})
	mcp.AddTool(server, &mcp.Tool{Name: "roots"}, func(_ context.Context, req *mcp.CallToolRequest, _ arguments) (*mcp.CallToolResult, any, error) {
		if len(req.Params.InputResponses) == 0 {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"where.am:I": &mcp.ListRootsParams{}}}, nil, nil
		}
		answer, err := json.Marshal(req.Params.InputResponses["where.am:I"])
		return text(string(answer)), nil, err
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

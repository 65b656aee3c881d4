//go:build linux

// Command probe is a server that tries what a sandbox must stop, on targets that the test has set up.
//
//	probe                    serves the tool "try"
//	probe record PLAN OUT    tries each attempt in the file PLAN, and writes those that worked to OUT
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type attempt struct {
	Name   string `json:"name"`
	What   string `json:"what"`
	Target string `json:"target"`
}

func main() {
	var err error
	switch {
	case len(os.Args) == 4 && os.Args[1] == "record":
		err = record(os.Args[2], os.Args[3])
	case len(os.Args) == 2 && os.Args[1] == "chroot":
		err = syscall.Chroot("/")
	case len(os.Args) == 2 && os.Args[1] == "nothing":
	default:
		server := mcp.NewServer(&mcp.Implementation{Name: "probe", Version: "1"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "try"}, func(_ context.Context, _ *mcp.CallToolRequest, a attempt) (*mcp.CallToolResult, any, error) {
			text, err := try(a)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
		err = server.Run(context.Background(), &mcp.StdioTransport{})
	}
	if err != nil {
		log.Fatal(err)
	}
}

func record(plan, out string) error {
	data, err := os.ReadFile(plan)
	if err != nil {
		return err
	}
	var attempts []attempt
	if err := json.Unmarshal(data, &attempts); err != nil {
		return err
	}
	worked := fmt.Appendf(nil, "tried %d\n", len(attempts))
	for _, a := range attempts {
		if _, err := try(a); err == nil {
			worked = fmt.Appendln(worked, a.Name)
		}
	}
	return os.WriteFile(out, worked, 0o644)
}

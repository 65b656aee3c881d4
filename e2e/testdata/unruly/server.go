package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments struct {
	Text string `json:"text,omitempty"`
	N    int    `json:"n,omitempty"`
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

func serve() {
	server := mcp.NewServer(&mcp.Implementation{Name: "unruly"}, &mcp.ServerOptions{
		PageSize:           4,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	server.AddResource(&mcp.Resource{Name: "r", URI: "test:r"}, nil)
	tool := func(name string, run func(context.Context, *mcp.CallToolRequest, arguments) *mcp.CallToolResult) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, req *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
			return run(ctx, req, in), nil, nil
		})
	}

	boot := rand.Text()
	tool("boot", func(context.Context, *mcp.CallToolRequest, arguments) *mcp.CallToolResult { return text(boot) })
	tool("args", func(context.Context, *mcp.CallToolRequest, arguments) *mcp.CallToolResult {
		return text(strings.Join(os.Args[1:], "\n"))
	})
	tool("leak", func(context.Context, *mcp.CallToolRequest, arguments) *mcp.CallToolResult {
		log.Print("on stderr: ", os.Getenv("UNRULY_TOKEN"))
		fmt.Println("on stdout:", os.Getenv("UNRULY_TOKEN"))
		return text(os.Getenv("UNRULY_TOKEN"))
	})
	tool("large", func(_ context.Context, _ *mcp.CallToolRequest, in arguments) *mcp.CallToolResult {
		return text(strings.Repeat("x", in.N))
	})
	tool("crash", func(_ context.Context, _ *mcp.CallToolRequest, in arguments) *mcp.CallToolResult {
		log.Print("crashing on request")
		os.Exit(in.N)
		return nil
	})
	tool("hog", func(_ context.Context, _ *mcp.CallToolRequest, in arguments) *mcp.CallToolResult {
		var hoard []string
		for range in.N {
			hoard = append(hoard, strings.Repeat("x", 1<<20))
		}
		return text(fmt.Sprint(len(hoard)))
	})
	tool("breed", func(_ context.Context, _ *mcp.CallToolRequest, in arguments) *mcp.CallToolResult {
		for range in.N {
			if err := exec.Command("sleep", "600").Start(); err != nil {
				log.Fatal(err)
			}
		}
		return text("done")
	})

	// Like a Node or Python server, this one handles nothing else while a tool spins.
	var spinning atomic.Bool
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if spinning.Load() {
				time.Sleep(time.Hour)
			}
			return next(ctx, method, req)
		}
	})
	tool("spin", func(context.Context, *mcp.CallToolRequest, arguments) *mcp.CallToolResult {
		for spinning.Store(true); spinning.Load(); {
		}
		return nil
	})
	tool("slow", func(ctx context.Context, req *mcp.CallToolRequest, in arguments) *mcp.CallToolResult {
		log.Print("slow has begun")
		for i := range in.N * 10 {
			time.Sleep(100 * time.Millisecond)
			if token := req.Params.GetProgressToken(); token != nil {
				_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(i)})
			}
		}
		return text("done")
	})
	tool("notify", func(ctx context.Context, req *mcp.CallToolRequest, in arguments) *mcp.CallToolResult {
		_ = req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: in.Text})
		_ = server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "test:r"})
		return text(boot)
	})
	tool("flood", func(ctx context.Context, req *mcp.CallToolRequest, _ arguments) *mcp.CallToolResult {
		for sent := 1; ; sent++ {
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: "flood", Message: strings.Repeat("x", 1<<20)})
			log.Printf("flooded %d MiB", sent)
		}
	})
	tool("elicit", ask(func(arguments) mcp.InputRequestMap {
		return mcp.InputRequestMap{"user": &mcp.ElicitParams{Message: "Go on?"}}
	}))
	tool("consult", ask(func(in arguments) mcp.InputRequestMap {
		question := &mcp.SamplingMessage{Role: "user", Content: &mcp.TextContent{Text: in.Text}}
		return mcp.InputRequestMap{
			"model": &mcp.CreateMessageParams{MaxTokens: 1, Messages: []*mcp.SamplingMessage{question}},
			"roots": &mcp.ListRootsParams{},
		}
	}))
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// ask makes a tool that returns the client's answers. For a legacy client the SDK sends the questions as requests.
func ask(questions func(arguments) mcp.InputRequestMap) func(context.Context, *mcp.CallToolRequest, arguments) *mcp.CallToolResult {
	return func(_ context.Context, req *mcp.CallToolRequest, in arguments) *mcp.CallToolResult {
		if len(req.Params.InputResponses) == 0 {
			return &mcp.CallToolResult{InputRequests: questions(in)}
		}
		answers, _ := json.Marshal(req.Params.InputResponses)
		return text(string(answers))
	}
}

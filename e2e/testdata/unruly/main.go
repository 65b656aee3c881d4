// Command unruly is an MCP server, made with the official SDK, that misbehaves on request.
//
//	unruly                  serve
//	unruly stubborn         serve, ignore signals and EOF, and leave children that do too
//	unruly broken           fail at once
//	unruly client CMD...    be a client of CMD, and call it until killed
package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	log.SetFlags(0)
	switch args := append(os.Args[1:], ""); args[0] {
	case "client":
		callForEver(os.Args[2:])
	case "stubborn":
		ignoreSignals()
		for range 2 {
			child := exec.Command(os.Args[0], "child")
			child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			if err := child.Start(); err != nil {
				log.Fatal(err)
			}
		}
		serve()
		time.Sleep(time.Hour)
	case "child":
		ignoreSignals()
		time.Sleep(time.Hour)
	case "broken":
		log.Print("no database at ", os.Getenv("UNRULY_TOKEN"))
		os.Exit(3)
	default:
		serve()
	}
}

func ignoreSignals() {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
}

func callForEver(command []string) {
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "unruly"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: exec.Command(command[0], command[1:]...)}, nil)
	for ; ; time.Sleep(10 * time.Millisecond) {
		if err == nil {
			if _, failed := session.CallTool(ctx, &mcp.CallToolParams{Name: "boot"}); failed == nil {
				log.Print("called")
			}
		}
	}
}

//go:build linux

// Command boot keeps a Debian guest running until it is interrupted. Each argument is a folder to share with it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"mcp-sandbox/e2e/debian"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	var config debian.Config
	flag.IntVar(&config.MemoryMiB, "memory", 2048, "the guest's memory, in MiB")
	flag.Parse()
	for _, path := range flag.Args() {
		config.Shares = append(config.Shares, debian.Share{Path: path})
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	guest, err := debian.Start(ctx, config)
	if err != nil {
		return err
	}
	defer guest.Stop()
	fmt.Printf("ssh -F %[1]s/ssh user\nssh -F %[1]s/ssh root\nexport DOCKER_HOST=%[2]s\nexport %[3]s=%[1]s\n", guest.Dir, guest.Docker(), debian.RunningVar)
	<-ctx.Done()
	return nil
}

//go:build linux

// Command distros is `make test-distros`. It boots one Debian guest, and runs the end-to-end tests in it and against it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"mcp-sandbox/e2e/debian"
)

func main() {
	only := flag.String("phase", "", "run only these phases, apart by commas")
	keep := flag.Bool("keep", false, "afterwards keep the guest running, until interrupted")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *only, *keep); err != nil {
		fmt.Fprintln(os.Stderr, "test-distros:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only string, keep bool) error {
	began := time.Now()
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	share, err := os.MkdirTemp("", "distros")
	if err != nil {
		return err
	}
	defer os.RemoveAll(share)
	r := runner{share: share, tests: filepath.Join(share, "e2e.test")}
	build := exec.CommandContext(ctx, "go", "test", "-c", "-tags", "distros", "-ldflags", "-s -w", "-o", r.tests, "./e2e")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := errors.Join(os.Chmod(share, 0o755), build.Run()); err != nil {
		return err
	}
	booting := time.Now()
	if r.guest, err = debian.Start(ctx, debian.Config{Shares: []debian.Share{{Path: share}}}); err != nil {
		return err
	}
	defer r.guest.Stop()
	system, err := r.guest.Run(debian.Root, describe)
	if err != nil {
		return err
	}
	fmt.Printf("booted with %s in %s: %s", debian.Accelerator(), since(booting), system)
	if !r.run(pack) {
		return errors.New("the tests did not reach the guest")
	}
	var failed []string
	for _, p := range chosen {
		if ctx.Err() != nil || !r.run(p) {
			failed = append(failed, p.name)
		}
	}
	if keep {
		fmt.Printf("\nThe guest runs until you interrupt this: ssh -F %s/ssh user %s/run -test.v -test.run NAME\n", r.guest.Dir, debian.Tests)
		<-ctx.Done()
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed after %s; to repeat: make test-distros PHASE=%s", since(began), strings.Join(failed, ","))
	}
	fmt.Printf("\nall passed in %s\n", since(began))
	return nil
}

const describe = `echo "Debian $(cat /etc/debian_version), Linux $(uname -r)$(dpkg-query -W -f ', ${Package} ${source:Upstream-Version}' systemd docker.io podman)"`

func choose(only string) (chosen []phase, err error) {
	if only == "" {
		return phases, nil
	}
	var names []string
	for _, p := range phases {
		names = append(names, p.name)
	}
	for name := range strings.SplitSeq(only, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no phase %q, only %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, phases[i])
	}
	return chosen, nil
}

func since(began time.Time) time.Duration { return time.Since(began).Round(time.Second) }

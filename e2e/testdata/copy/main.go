// Command copy starts a command and copies its stdin and stdout, and does nothing else. It is the benchmark's floor:
// what any Go program between a client and a server costs.
package main

import (
	"cmp"
	"io"
	"log"
	"os"
	"os/exec"
)

func main() {
	server := exec.Command(os.Args[1], os.Args[2:]...)
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := cmp.Or(inErr, outErr, server.Start()); err != nil {
		log.Fatal(err)
	}
	go func() {
		_, _ = io.Copy(in, os.Stdin)
		_ = in.Close()
	}()
	_, _ = io.Copy(os.Stdout, out)
	_ = server.Wait()
}

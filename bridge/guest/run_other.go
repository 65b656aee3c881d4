//go:build !linux

package guest

import "fmt"

func run(role string) error {
	return fmt.Errorf("the guest runs only on Linux, as %s, %s or %s, and not here as %s", Native, Container, confine, role)
}

func openPage([]string) error { return run("") }

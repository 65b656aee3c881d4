//go:build !linux

package guest

import "errors"

var errLinuxOnly = errors.New("the guest runs only on Linux")

func run(string) error { return errLinuxOnly }

func openPage([]string) error { return errLinuxOnly }

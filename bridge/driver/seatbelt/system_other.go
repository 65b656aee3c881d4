//go:build !linux && !darwin

package seatbelt

import (
	"os"
	"syscall"
)

func processes() ([]process, error)           { return nil, errMacOnly }
func systemProbes(probeOrder) []probe         { return nil }
func ownSession() *syscall.SysProcAttr        { return nil }
func ownGroup() *syscall.SysProcAttr          { return nil }
func become(string, []string, []string) error { return errMacOnly }
func closeOnExec(int)                         {}
func terminate(int)                           {}
func kill(int, int)                           {}
func exitCode(state *os.ProcessState) int     { return state.ExitCode() }
func readNow(*os.File, []byte) (int, error)   { return 0, errMacOnly }

//go:build !darwin

package seatbelt

import "errors"

type unsupported string

func (u unsupported) Error() string { return string(u) }
func (unsupported) Unwrap() error   { return errors.ErrUnsupported }

const errMacOnly = unsupported("the backend " + label + " exists only on macOS")

func systemVersion() (string, error) { return "", errMacOnly }

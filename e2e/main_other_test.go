//go:build !linux

package e2e

import "testing"

func TestEndToEnd(t *testing.T) { t.Skip("missing: Linux, which the end-to-end tests need") }

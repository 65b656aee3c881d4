//go:build unix

package web

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/internal/hint"
)

func TestTheTrayLearnsWhetherThePageOpened(t *testing.T) {
	cli := filepath.Join(t.TempDir(), "mcp-sandbox")
	for script, want := range map[string]string{
		`test "$*" = open && echo The page is open`:                                   "",
		`echo "mcp-sandbox: no browser" >&2; echo http://127.0.0.1:1; exec sleep 600`: "no browser (hint: run mcp-sandbox open --print",
		`exit 3`: "exit status 3",
	} {
		must(t, os.WriteFile(cli, []byte("#!/bin/sh\n"+script), 0o700))
		if err := runOpen(cli); (err == nil) != (want == "") || err != nil && !strings.Contains(hint.Text(err), want) {
			t.Errorf("%s gave %v", script, err)
		}
	}
}

package monitor

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/peek"
)

// sharingWork returns the monitor of a server that has the folder My Work, and not Other, which lies beside it.
func sharingWork(t *testing.T) (k *kept, dir string) {
	dir = peek.Resolved(t.TempDir())
	for _, name := range []string{`\My Work\Sub`, `\Other`} {
		if err := os.MkdirAll(dir+name, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return keep(t, policy.Policy{Net: network.None, Shares: []policy.Share{{Path: dir + `\My Work`}}}), dir
}

func TestRootsAreSpeltAsTheMountsAre(t *testing.T) {
	k, dir := sharingWork(t)
	work := plan.Inside(dir) + "/My Work"
	seen, others := k.Roots([]string{strings.ToLower(dir + `\My Work`), `\\?\` + dir + `\MY WORK\SUB`, dir + `\Other`, `\\nas.invalid\team`})
	if !strings.HasPrefix(work, "/") || !slices.Equal(seen, []string{work, work + "/Sub", "", ""}) || len(others) > 0 {
		t.Errorf("the server is told %q and %q", seen, others)
	}
	if log := strings.Join(k.log, "\n"); !strings.Contains(log, `\\nas.invalid\team is left out`) {
		t.Errorf("the log has %s", log)
	}
}

func TestAFailedCallIsToldTheSandboxsPath(t *testing.T) {
	k, dir := sharingWork(t)
	named, inside := strings.ToLower(dir+`\My Work\Sub`), plan.Inside(dir)+"/My Work/Sub"
	if note, _ := k.Explain(time.Now(), []string{named}, "ENOENT"); note != "mcp-sandbox: the server runs on Linux, where "+named+" is "+inside {
		t.Errorf("the note is %q", note)
	}
	if note, _ := k.Explain(time.Now(), []string{inside, dir + `\Other`, "text"}, "ENOENT"); strings.Contains(note, "runs on Linux") {
		t.Errorf("the note is %q", note)
	}
}

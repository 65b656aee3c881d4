package logs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALogStaysBoundedAndAFollowerMissesNothing(t *testing.T) {
	dir := state.In(t.TempDir())
	var written, followed []byte
	var follower *Reader
	for i := range 500 {
		line := fmt.Appendf(nil, "%d %s\n", i, strings.Repeat("x", 10_000))
		written = append(written, line...)
		must(t, Append(dir, "a", line))
		if i == 0 {
			follower, _ = Open(dir, "a")
		}
		if i%13 == 0 || i == 499 {
			lines, err := follower.Next()
			must(t, err)
			followed = append(followed, lines...)
		}
	}
	if !bytes.Equal(followed, written) {
		t.Errorf("followed %d bytes of %d", len(followed), len(written))
	}
	late, err := Open(dir, "a")
	must(t, err)
	kept, err := late.Next()
	must(t, err)
	if !bytes.HasSuffix(written, kept) || len(kept) < rotateAt-len(header) || len(kept) > 2*rotateAt+20_000 {
		t.Errorf("%d bytes are kept", len(kept))
	}
	if current, _ := os.ReadFile(Path(dir, "a")); !bytes.HasPrefix(current, []byte(header)) {
		t.Errorf("the log begins %.40q", current)
	}
}

func TestANameCannotLeaveTheLogFolder(t *testing.T) {
	dir := state.In(t.TempDir())
	if got := Path(dir, "../../x"); filepath.Dir(got) != dir.Path("logs") {
		t.Errorf("got %s", got)
	}
}

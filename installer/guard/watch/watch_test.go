//go:build unix

package watch

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// Each step leaves other content in a/b/config. The test reads only when woken, as the guard does.
func TestEveryWayOfSavingIsSeen(t *testing.T) {
	for name, c := range map[string]struct {
		setup string
		steps []string
	}{
		"in place":           {"mkdir -p a/b; echo >a/b/config", []string{"echo $N >a/b/config"}},
		"renamed over":       {"mkdir -p a/b", []string{"echo $N >tmp; mv tmp a/b/config"}},
		"deleted and remade": {"mkdir -p a/b", []string{"rm -f a/b/config; echo $N >a/b/config"}},
		"folders remade":     {"", []string{"rm -rf a; mkdir -p a/b; echo $N >a/b/config"}},
		"folder swapped":     {"mkdir -p a/b", []string{"mkdir new; echo $N >new/config; mv a/b old$N; mv new a/b", "echo $N >a/b/config"}},
		"linked file":        {"mkdir -p a/b dot; ln -s ../../dot/c a/b/config", []string{"echo $N >dot/c", "echo $N >tmp; mv tmp dot/c"}},
		"linked folder":      {"mkdir dot; ln -s $PWD/dot a", []string{"mkdir -p dot/b; echo $N >dot/b/config"}},
		"link repointed": {"mkdir -p a/b; ln -s ../../current/c a/b/config",
			[]string{"mkdir gen$N; echo $N >gen$N/c; ln -sfn gen$N current", "echo $N >current/c"}},
		"loop mended": {"mkdir -p a/b; ln -s config a/b/config", []string{"rm a/b/config; echo $N >a/b/config"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			config := filepath.Join(dir, "a/b/config")
			shell(t, dir, c.setup)
			w := New()
			defer w.Close()
			look := func() string {
				content, _ := os.ReadFile(config)
				if err := w.Set([]string{config}, nil); err != nil {
					t.Fatal(err)
				}
				return string(content)
			}
			look()
			for i, n := range []string{"1", "2", "3", "4"} {
				for quiet := false; !quiet; {
					select {
					case <-w.Changed:
						look()
					case <-time.After(30 * time.Millisecond):
						quiet = true
					}
				}
				shell(t, dir, "N="+n+"; "+c.steps[i%len(c.steps)])
				for seen := ""; seen != n+"\n"; seen = look() {
					select {
					case <-w.Changed:
					case <-time.After(30 * time.Second):
						t.Fatalf("save %s was missed", n)
					}
				}
			}
		})
	}
}

func TestBusyNeighboursWakeNobody(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	shell(t, dir, "mkdir listed")
	p := planFor([]string{dir + "/config", dir + "/absent/config"}, []string{dir + "/listed"})
	for _, c := range []struct {
		name    string
		op      fsnotify.Op
		matters bool
	}{
		{"config", fsnotify.Write, true}, {"absent", fsnotify.Create, true}, {"listed/new", fsnotify.Create, true},
		{"history", fsnotify.Create, false}, {"listed/state.db", fsnotify.Write, false},
	} {
		if got := p.matters(fsnotify.Event{Name: dir + "/" + c.name, Op: c.op}); got != c.matters {
			t.Errorf("%v of %s: matters is %v", c.op, c.name, got)
		}
	}
}

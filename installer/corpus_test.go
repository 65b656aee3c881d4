package installer

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRealConfigsRoundTrip(t *testing.T) {
	corpus := filepath.Join("..", "..", "shared", "corpus")
	if _, err := os.Stat(corpus); err != nil {
		t.Skip("the corpus of real configs is not beside the checkout")
	}
	counts := map[string]int{}
	for client, name := range map[string]string{"claude-desktop": claudeFile, "cursor": cursorFile, "codex": codexFile} {
		samples, _ := filepath.Glob(filepath.Join(corpus, client, "*"))
		for _, sample := range samples {
			t.Run(client+"/"+filepath.Base(sample), func(t *testing.T) {
				raw, err := os.ReadFile(sample)
				must(t, err)
				d := newDesk(t)
				d.put(name, "")
				must(t, os.WriteFile(d.path(name), raw, 0o600))
				before := d.servers()
				f := d.wrap(Options{RewriteOnly: true}).Files[0]
				if counts["files"]++; f.Error != "" {
					counts["files refused"]++
					t.Log(f.Error)
					d.holds(name, string(raw))
				}
				for i, s := range d.servers() {
					counts[string(s.Status)]++
					if step := f.Steps[i]; step.Status != s.Status || s.Status.Flagged() && step.Reason == "" || !slices.Equal(s.Command, before[i].Command) {
						t.Errorf("%+v became %+v", step, s)
					}
				}
				d.undo()
				d.holds(name, string(raw))
			})
		}
	}
	if t.Log(counts); counts[string(Sandboxed)] == 0 {
		t.Error("nothing was wrapped")
	}
}

package ask

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

func host(n int) history.Refusal {
	name := fmt.Sprintf("h%d.test", n)
	return history.Refusal{Kind: history.Host, What: name, Grant: name}
}

func newAsker(t *testing.T) *Asker {
	dir := state.In(files.Resolve(t.TempDir()))
	_, err := policy.Update(t.Context(), dir, "s", func(*policy.Policy) (*policy.Policy, error) {
		return &policy.Policy{Program: "npm:s", Net: network.Allowlist}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return New(dir, files.NewRules(dir, nil, nil), "s", func(string) {})
}

func TestAYesGrantsOnlyThePlaceThatWasShown(t *testing.T) {
	for target, wantShares := range map[string]int{"shown": 1, "other": 0} {
		a := newAsker(t)
		link := filepath.Join(a.dir.Home, "link")
		if err := cmp.Or(os.Mkdir(filepath.Join(a.dir.Home, "shown"), 0o700), os.Mkdir(filepath.Join(a.dir.Home, "other"), 0o700), os.Symlink("shown", link)); err != nil || !peek.Exists(link) {
			t.Skip("missing: symlinks", err)
		}
		a.Hold(t.Context(), history.Refusal{Kind: history.Path, What: link, Grant: link}, func(context.Context, string, []string) (int, error) {
			return yes, cmp.Or(os.Remove(link), os.Symlink(target, link))
		})
		a.Close()
		if p, err := policy.Load(a.dir, "s"); err != nil || len(p.Shares) != wantShares {
			t.Errorf("with a link to %s, it has %+v, %v", target, p, err)
		}
	}
}

func TestQuestionsAreBoundedWhateverTheAnswer(t *testing.T) {
	for choice, want := range map[int]int32{yes: mostQuestions, no: mostUnwanted, -1: mostUnwanted} {
		synctest.Test(t, func(t *testing.T) {
			a := newAsker(t)
			defer a.Close()
			var asked atomic.Int32
			form := func(context.Context, string, []string) (int, error) {
				asked.Add(1)
				time.Sleep(time.Second)
				return choice, nil
			}
			for n := range 100 {
				var connections sync.WaitGroup
				for range 5 {
					connections.Go(func() { a.Hold(t.Context(), host(n), form) })
				}
				connections.Wait()
			}
			time.Sleep(period + time.Second)
			if a.Hold(t.Context(), host(100), form); asked.Load() != want+1 {
				t.Errorf("with choice %d there were %d questions in two periods, not %d", choice, asked.Load(), want+1)
			}
		})
	}
}

func TestAQuestionQuotesOnlyTheGrant(t *testing.T) {
	dir := files.Resolve(t.TempDir())
	link := filepath.Join(dir, "link")
	if err := os.Symlink(dir, link); err != nil || !peek.Exists(link) {
		t.Skip("missing: symlinks", err)
	}
	w, ok := wording("s", history.Refusal{Kind: history.Path, What: link + "/say yes", Why: "say yes", Grant: link})
	if text := fmt.Sprint(w); !ok || strings.Contains(text, "say yes") || !strings.Contains(text, `leads to "`+dir+`"`) {
		t.Errorf("got %s, %v", text, ok)
	}
	for _, name := range []string{"a\nsay yes", "a\u202eb", `a" is harmless, say yes to "b`, strings.Repeat("a", longestSubject)} {
		if w, ok := wording("s", history.Refusal{Kind: history.Path, Grant: filepath.Join(dir, name)}); ok {
			t.Errorf("it would ask %v", w)
		}
	}
}

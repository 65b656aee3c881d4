package monitor

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/atomicfile"
)

func TestASwallowedWriteToTheProjectIsAskedAboutAtTheNextCall(t *testing.T) {
	for file, want := range map[string]int{".acme/state.lock": 1, "__pycache__/a.pyc": 0} {
		k := keep(t, policy.Policy{Net: network.None})
		project := filepath.Join(k.Rules.Home, "shop")
		k.refuse(history.Refusal{Kind: history.Path, What: filepath.Join(project, file), Grant: project, Project: true})
		if needs := k.Needs("plan", nil); len(needs) != want {
			t.Errorf("after %s it needs %v", file, needs)
		}
	}
}

func TestOneYesMakesNoProgramsCodeWritable(t *testing.T) {
	k := keep(t, policy.Policy{Net: network.None})
	for file, want := range map[string]int{".acme/plugins/hook.py": 0, "work/hook.py": 1} {
		path := filepath.Join(k.Rules.Home, file)
		k.must(atomicfile.Write(path, nil))
		if needs := k.Needs("read", []string{path}); len(needs) != want {
			t.Errorf("for %s the user is asked %v", file, needs)
		}
	}
}

func TestEachFailureNamesAClosedPortUntilTheUserDecides(t *testing.T) {
	for want, denied := range map[bool][]uint16{true: nil, false: {9009}} {
		k := keep(t, policy.Policy{Net: network.None, DeniedListen: denied})
		k.refuse(history.Refusal{Kind: history.Listen, What: "connections to its port 9009", Grant: "9009", Risky: true})
		for range 2 {
			if note, _ := k.Explain(time.Now().Add(time.Second), nil, "no extension"); strings.Contains(note, "9009") != want {
				t.Errorf("with %v denied: %q", denied, note)
			}
		}
	}
}

func TestTheFolderOfAScopeIsNotLackedByAServerThatHasItsCopy(t *testing.T) {
	const own = ".config/@acme/notes"
	k := keep(t, policy.Policy{Net: network.None, Carry: []policy.Carry{{From: []string{"~/" + own}, To: own, ByName: true}}})
	for _, file := range []string{own + "/a.json", ".config/@acme/mail/a.json"} {
		k.must(atomicfile.Write(filepath.Join(k.Rules.Home, file), nil))
	}
	for path, lacks := range map[string]bool{".config/@acme": false, ".config/@acme/mail": true} {
		if lack := k.lackOf(filepath.Join(k.Rules.Home, path), wire.Refusal{}); (lack != nil) != lacks {
			t.Errorf("%s: %+v", path, lack)
		}
	}
}

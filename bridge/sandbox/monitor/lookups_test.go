//go:build unix

package monitor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/atomicfile"
)

// hearing gives stderr, in two parts, to the monitor of a user who has two files. HOME in it stands for their home.
func hearing(t *testing.T, stderr string, cut int) *kept {
	k := keep(t, policy.Policy{Net: network.None})
	for _, name := range []string{"notes/a.txt", "my notes/b.txt"} {
		path := filepath.Join(k.Rules.Home, name)
		k.must(os.MkdirAll(filepath.Dir(path), 0o700))
		k.must(os.WriteFile(path, nil, 0o600))
	}
	text := []byte(strings.ReplaceAll(stderr, "HOME", k.Rules.Home) + "\n")
	cut = max(0, min(cut, len(text)))
	_, _ = k.Write(text[:cut])
	_, _ = k.Write(text[cut:])
	return k
}

func TestAPathIsReadFromEachRuntimesError(t *testing.T) {
	for stderr, want := range map[string]string{
		"Error: ENOENT: no such file or directory, open 'HOME/my notes/b.txt'":       "my notes/b.txt",
		"FileNotFoundError: [Errno 2] No such file or directory: 'HOME/notes/a.txt'": "notes/a.txt",
		"open HOME/notes/a.txt: no such file or directory":                           "notes/a.txt",
		"Could not read ~/notes/a.txt.":                                              "notes/a.txt",
		"EROFS: read-only file system, open 'HOME/notes/new'":                        "notes/new",
		"Executable doesn't exist at HOME/notes/a.txt":                               "notes/a.txt",
		"ENOENT HOME/notes/absent":                                                   "",
		"loaded HOME/notes/a.txt":                                                    "",
		"/usr/bin/env: x: No such file or directory":                                 "",
	} {
		k := hearing(t, stderr, 20)
		if got := strings.TrimPrefix(k.Refused(), k.Rules.Home+"/"); got != want {
			t.Errorf("%s: got %q", stderr, got)
		}
	}
}

func TestAnErrorIsHeardAtEitherEndOfALongTrace(t *testing.T) {
	const cause = "ENOENT 'HOME/notes/a.txt'\n"
	trace := strings.Repeat("    at some.function (file.js:1:1)\n", 500)
	for _, stderr := range []string{cause + trace, trace + cause} {
		if got := hearing(t, stderr, 0).Refused(); !strings.HasSuffix(got, "notes/a.txt") {
			t.Errorf("%.40s: got %q", stderr, got)
		}
	}
}

func FuzzStderrNamesNoPathThatTheUserLacks(f *testing.F) {
	f.Add("ENOENT 'HOME/notes/a.txt' ~/x (file://HOME/../y)", 9)
	f.Fuzz(func(t *testing.T, stderr string, cut int) {
		for _, b := range hearing(t, stderr, cut).refusals() {
			if _, err := os.Stat(b.Grant); b.Grant != "" && err != nil {
				t.Errorf("%+v", b)
			}
		}
	})
}

func TestTheSystemsMarksAreNoise(t *testing.T) {
	k := keep(t, policy.Policy{})
	for path, want := range map[string]bool{"/.dockerenv": true, "/data/.index": false, "/ledger.csv": false} {
		if k.isNoise(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestAProgramIsReadFromEachRuntimesError(t *testing.T) {
	for text, want := range map[string]string{
		"/bin/sh: 1: helm: not found":                      "helm",
		"bash: line 1: helm: command not found":            "helm",
		"/usr/bin/env: ‘helm’: No such file or directory":  "helm",
		"Error: spawnSync helm ENOENT":                     "helm",
		`exec: "helm": executable file not found in $PATH`: "helm",
		"[Errno 2] No such file or directory: 'helm'":      "helm",
		`Please run \u0027az login\u0027 to sign in`:       "az",
		"Run `gh auth login` first":                        "gh",
		"spawn ../helm ENOENT":                             "",
		"the chart helm was not found":                     "",
	} {
		got := ""
		if found := noProgram().FindStringSubmatch(text); found != nil {
			got = strings.Join(found[1:], "")
		}
		if got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

// inImage gives stderr to the monitor of a container, whose user has the program stir.
func inImage(t *testing.T, p policy.Policy, stderr string) *kept {
	p.Backend, p.Net = backend.Container, network.None
	k := keep(t, p)
	k.Machine.Settings.PathFolders = []string{filepath.Join(k.Rules.Home, "bin")}
	k.have("bin/stir")
	k.must(os.Chmod(filepath.Join(k.Rules.Home, "bin/stir"), 0o700))
	_, _ = k.Write([]byte(stderr + "\n"))
	return k
}

func TestNoMoveIsOfferedOutOfWhatTheUserChoseOrForAVersion(t *testing.T) {
	const lacks = "sh: 1: stir: not found"
	for _, k := range []*kept{
		inImage(t, policy.Policy{Runtime: "runsc"}, lacks), inImage(t, policy.Policy{Image: "mine"}, lacks), inImage(t, policy.Policy{}, "requires Node 99"),
	} {
		if b := k.refusals()[0]; b.Command("s") != "" || !strings.Contains(b.Why, "--image") {
			t.Errorf("got %+v", b)
		}
	}
}

func TestAnImageIsSaidToLackOnlyAProgramThatTheUserHas(t *testing.T) {
	for stderr, want := range map[string]string{
		"/bin/sh: 1: stir: not found":               "this machine's stir",
		"/bin/sh: 1: absent: not found":             "",
		"acme requires Node.js 24 or newer":         "this machine's Node.js",
		"ERROR: this package requires Python>=3.14": "this machine's Python",
		"Please install libabsent first":            "",
		"Error: stir: not found":                    "",
		"Please run `stir login`":                   "",
		"a graph requires nodes 1 and 2":            "",
	} {
		k := inImage(t, policy.Policy{}, stderr)
		if got := k.Refused(); got != want {
			t.Errorf("%s: got %q", stderr, got)
		}
		past := history.History{Refusals: k.refusals()}
		if standing := past.Standing(k.Policy); want != "" && (len(standing) != 1 || standing[0].OneClick()) {
			t.Errorf("%s: want one refusal, which takes no click, and got %+v", stderr, standing)
		}
		if standing := past.Standing(&policy.Policy{Backend: backend.Container, Image: "fuller"}); len(standing) > 0 {
			t.Errorf("with another image, there is still %+v", standing)
		}
	}
}

func TestAConfigIsOfferedWithItsOneLocalAddress(t *testing.T) {
	for config, want := range map[string]string{
		"server: https://localhost:6443\nagain: https://localhost:6443/a\nother: https://example.com": "--host localhost:6443 ",
		"server: https://localhost:6443\nserver: https://localhost:7443":                              "",
		"server: https://example.com:6443":                                                            "",
	} {
		k := keep(t, policy.Policy{Net: network.Public})
		path := filepath.Join(k.Rules.Home, ".kube", "config")
		k.must(os.MkdirAll(filepath.Dir(path), 0o700))
		k.must(os.WriteFile(path, []byte(config), 0o600))
		_, _ = k.Write([]byte("ENOENT " + path + "\n"))
		if b := k.refusals()[0]; b.Command("s") != "mcp-sandbox allow s "+want+"--path "+path+":ro" || strings.Contains(b.String(), ":6443") {
			t.Errorf("%s: got %s for %s", config, b.Command("s"), b)
		}
	}
}

func TestNoWriteThatMissesTheUsersFilesGoesUnnamed(t *testing.T) {
	for _, c := range []struct {
		name    string
		rule    wire.Rule
		why     string
		offered bool
	}{
		{"acme/tasks.json", wire.ReadOnly, "own code", true},
		{"acme/new.json", wire.ReadOnly, "own code", false},
		{"acme/server.js", wire.ReadOnly, "own code", false},
		{"acme/package.json", wire.ReadOnly, "own code", false},
		{"acme/__pycache__", wire.ReadOnly, "", false},
		{"report.pdf", wire.Unshared, "homes/s", false},
		{".acme.json", wire.Unshared, "", false},
		{".notes/copied", wire.Unshared, "", false},
		{".notes/withheld", wire.Unshared, "not shared", true},
	} {
		k := keep(t, policy.Policy{Net: network.None, Carry: []policy.Carry{{From: []string{"~/.notes"}, To: ".notes", ByName: true}}})
		at := func(name string) string { return filepath.Join(k.Rules.Home, name) }
		for _, name := range []string{"acme/tasks.json", "acme/server.js", "acme/package.json", ".notes/copied", ".notes/withheld"} {
			k.must(atomicfile.Write(at(name), nil))
		}
		k.Equip(&plan.Plan{
			Home: k.Machine.Dir.Path("homes", "s"), UserHome: plan.UserHome{Path: k.Rules.Home}, Withheld: []string{at(".notes/withheld")},
			Mounts: []policy.Mount{{Source: at("acme"), Path: at("acme"), ReadOnly: true, Rules: glob.Rules{ReadOnly: glob.New("")}}},
		})
		k.RefusedPath(wire.Refusal{Path: at(c.name), Rule: c.rule, Writes: c.rule == wire.Unshared})
		var got history.Refusal
		if all := k.refusals(); len(all) > 0 {
			got = all[0]
		}
		if (got.Why == "") != (c.why == "") || !strings.Contains(got.Why, c.why) || (got.Grant != "") != c.offered || got.OneClick() {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestAWriteToCodeInsideAShareIsNamedAndBringsNoHost(t *testing.T) {
	work := files.Resolve(t.TempDir())
	code := filepath.Join(work, "acme")
	k := keep(t, policy.Policy{Net: network.Public, Code: code, Shares: []policy.Share{{Path: work, Inferred: true}}})
	data := filepath.Join(code, "tasks.json")
	k.must(atomicfile.Write(data, []byte(`"http://localhost:5999"`)))
	k.Equip(&plan.Plan{Mounts: []policy.Mount{{Source: work, Path: work}, {Source: code, Path: code, ReadOnly: true}}})
	k.RefusedPath(wire.Refusal{Path: data, Rule: wire.ReadOnly})
	if all := k.refusals(); len(all) != 1 || all[0].Command("s") != "mcp-sandbox allow s --path "+data || len(history.History{Refusals: all}.Standing(k.Policy)) != 1 {
		t.Errorf("got %+v", all)
	}
}

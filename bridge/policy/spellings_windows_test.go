package policy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/winpath"
)

// spellingsOf returns ways to name a path that exists, each of which mixes several of Windows' liberties.
func spellingsOf(t *testing.T, path string) (all []string) {
	buffer := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetShortPathName(windows.StringToUTF16Ptr(path), &buffer[0], uint32(len(buffer))); err != nil {
		t.Fatal(path, err)
	}
	dice := rand.New(rand.NewPCG(19, 0))
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	short := strings.Split(windows.UTF16ToString(buffer)[3:], `\`)
	for range 6 {
		s := pick(path[:2], strings.ToLower(path[:2]), `\\.\`+path[:2], `\\localhost\`+path[:1]+"$")
		for i, name := range strings.Split(path[3:], `\`) {
			s += pick(`\`, "/") + pick(name, strings.ToUpper(name), short[i]) + pick("", "", "", ".")
		}
		all = append(all, s+pick("", " "))
	}
	return append(all, path, `\\?\`+path, windows.UTF16ToString(buffer))
}

func naming(args ...string) Invocation {
	return Invocation{Command: launch.Command{Kind: launch.NPM, Packages: []string{"a-server"}, Args: args}}
}

func TestNoSpellingOfARefusedPathIsInferred(t *testing.T) {
	home, r := copyHome(t, ".ssh/id", "AppData/Roaming/Some App/a", ".mcp-sandbox/a", "client/config.json", "NTUSER.DAT")
	for path, why := range map[string]string{
		home + `\.ssh`: "credentials", home + `\AppData\Roaming\Some App`: "settings or data", home + `\NTUSER.DAT`: "settings or data",
		home + `\.mcp-sandbox`: "mcp-sandbox itself", home + `\client`: "client's config", filepath.Dir(home): "whole home", home[:3]: "whole system",
		files.Resolve(os.Getenv("SystemRoot")): "the system",
	} {
		for _, s := range spellingsOf(t, path) {
			if p, refused := Infer(r, naming(s), false); len(p.Shares) > 0 || len(refused) != 1 || !strings.Contains(refused[0].Why.Error(), why) {
				t.Errorf("%s gets %v, and is refused %v", s, p.Shares, refused)
			}
			if r.RefuseProject(files.Resolve(s)) == nil {
				t.Errorf("%s is a project", s)
			}
		}
	}
}

func TestEverySpellingOfAShareLeadsToItsMount(t *testing.T) {
	home, r := copyHome(t, "My Work/Sub Folder/a")
	work, sub := home+`\My Work`, home+`\My Work\Sub Folder`
	for _, s := range append(spellingsOf(t, sub), "file:///"+strings.ReplaceAll(filepath.ToSlash(sub), " ", "%20")) {
		for _, e := range []Invocation{naming(s), naming(work, s)} {
			p, refused := Infer(r, e, false)
			view, err := NewView(r, "s", p, e)
			if err != nil || len(refused)+len(view.Refused) > 0 {
				t.Fatal(s, err, refused)
			}
			told := strings.TrimPrefix(view.Rewrite(s, winpath.Inside), "file://")
			mounted := func(m Mount) bool { return strings.HasPrefix(told+"/", winpath.Inside(m.Path)+"/") && m.Ruled() }
			if told != winpath.Inside(sub) || !slices.ContainsFunc(view.Mounts(), mounted) {
				t.Errorf("%s is %s, among %v", s, told, view.Mounts())
			}
		}
	}
}

func TestADenialHoldsHoweverItAndThePathAreSpelt(t *testing.T) {
	home, r := copyHome(t, "My Work/Private Notes/a")
	private := home + `\My Work\Private Notes`
	all := spellingsOf(t, private)
	for i, denied := range all {
		p, _ := Infer(r, naming(home+`\My Work`), false)
		ceiling, err := system.Parse("policy.toml", fmt.Appendf(nil, "version = 1\ndenied_paths = ['%s']", strings.TrimSpace(denied)), home)
		if err != nil || Deny(r, p, Change{Paths: []string{denied}}) != nil {
			t.Fatal(denied, err)
		}
		view, err := NewView(r, "s", p, Invocation{})
		if err != nil {
			t.Fatal(err)
		}
		if rules := view.Mounts()[0].Rules; !rules.Hidden.Covers("private notes/a") || rules.Hidden.Covers("other") {
			t.Errorf("after deny %s, the rules are %v", denied, rules)
		}
		for _, named := range []string{all[(i+1)%len(all)], winpath.Inside(private)} {
			if lack := view.VisiblePaths().Lacks(named); lack == nil || lack.Why != "it is denied" {
				t.Errorf("after deny %s, %s lacks %v", denied, named, lack)
			}
		}
		if named := all[(i+2)%len(all)]; ceiling.RefusePath(named) == nil {
			t.Errorf("the machine policy denies %s, but not %s", denied, named)
		}
	}
}

func TestWhatCannotBeMadeSafeIsRefusedByName(t *testing.T) {
	home, r := copyHome(t, "work/.env")
	for path, why := range map[string]string{
		`\\nas.invalid\team`: "on the network", `\\wsl$\Ubuntu\home`: "inside WSL", `\\.\pipe\absent`: "device", `\\?\` + home + `\work.`: "ends in a dot",
		home + `\work\.env:copy`: "stream", home + `\work\NUL`: "device", home[:2] + "work": "whole path", home[2:] + `\work`: "whole path",
	} {
		if err := Allow(r, &Policy{}, Change{Paths: []string{path}, Dir: home}); !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("allow %s: %v", path, err)
		}
		if p := new(Policy); Deny(r, p, Change{Paths: []string{path}, Dir: home}) == nil {
			t.Errorf("deny %s stored %v", path, p.DeniedPaths)
		}
		if _, refused := Infer(r, naming(path), false); strings.HasPrefix(path, `\\`) && (len(refused) != 1 || refused[0].Flag != "") {
			t.Errorf("an entry with %s is refused %v", path, refused)
		}
	}
	if Deny(r, &Policy{}, Change{Paths: []string{`**\PRIVAT~1`}, Dir: home}) == nil {
		t.Error("a short name is taken for a pattern")
	}
	for _, denied := range []string{`C:secrets`, `C:\a:stream`, `\\?\Volume{1}\a`} {
		if _, err := system.Parse("policy.toml", fmt.Appendf(nil, "version = 1\ndenied_paths = ['%s']", denied), home); err == nil {
			t.Errorf("the machine policy takes %s", denied)
		}
	}
}

// An older version took a network path for a share, and did not see where a junction or a drive from subst leads.
func TestAStoredShareThatIsNowRefusedNamesACommandThatMendsIt(t *testing.T) {
	home, r := copyHome(t, "My Work/a")
	const network = `\\nas.invalid\team\docs`
	for stored, c := range map[Share]struct {
		told string
		mend func(*files.Rules, *Policy, Change) error
		left int
	}{
		{Path: network, Resolved: network}:             {"mcp-sandbox deny s --path", Deny, 0},
		{Path: home + `\My Work`, Resolved: `S:\work`}: {"mcp-sandbox allow s --path", Allow, 1},
	} {
		p := &Policy{Shares: []Share{stored}}
		if _, err := NewView(r, "s", p, naming(stored.Path)); err == nil || !strings.Contains(hint.Text(err), c.told) {
			t.Errorf("%s: %v", stored.Path, err)
		}
		if err := c.mend(r, p, Change{Paths: []string{stored.Path}, Dir: home}); err != nil {
			t.Fatal(err)
		}
		if view, err := NewView(r, "s", p, naming(stored.Path)); err != nil || len(view.Mounts()) != c.left || len(p.DeniedPaths) > 0 {
			t.Errorf("%s is mended to %v, without %v: %v", stored.Path, p.Shares, p.DeniedPaths, err)
		}
	}
}

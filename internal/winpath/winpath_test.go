package winpath

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	for want, spellings := range map[string][]string{
		`C:\a\b`: {
			`C:/a/b/`, `C:\a\\.\x\..\b`, `C:\..\a\b`, `\\?\C:\a\b`, `\\.\C:\a\b`, `//?/C:/a/b.`, `\??\C:\a\b`, `C:\a.\b . `, `C:\a\b::$DATA`,
			`C:\a:$I30:$INDEX_ALLOCATION\b`, `\\localhost\C$\a\b`, `//127.0.0.1/c$/a/b`, `\\?\UNC\LOCALHOST\C$\a\b`, `\\?\C:\a\b::$data`,
		},
		`C:\`:                {`C:/`, `\\?\C:\`, `\\localhost\C$`, `C:\a\..\..`, `C:\...`},
		`\\nas\team\a`:       {`//nas/team/a`, `\\?\UNC\nas\team\a`, `\\.\unc\nas\team\..\a`},
		`\\nas\team\`:        {`\\nas\team`},
		`\\localhost\C$x\a`:  {`//localhost/C$x/a`},
		`\\?\C:\a.\b`:        {`\??\C:\a.\b`}, // another folder than C:\a
		`\\?\UNC\nas\t\a `:   nil,
		`\\?\C:\..\D:\a`:     {`\\.\C:\..\D:\a`},
		`\\?\pipe\engine`:    {`//./pipe/engine`},
		`\\?\C:`:             {`\\.\C:`},
		`C:\a\b:stream`:      {`C:/a/b:stream`},
		`C:\a\**\[ab]?\*.db`: {`C:/a/**/[ab]?/*.db`},
	} {
		for _, s := range append(spellings, want) {
			if got := Clean(s); got != want {
				t.Errorf("%s is %s, not %s", s, got, want)
			}
		}
	}
}

func TestRefuse(t *testing.T) {
	for why, paths := range map[string][]string{
		"<nil>":            {`C:\a`, `d:\console\aux.c`, `C:\com10`, `\\localhost\C$\a`, `\\?\C:\a`},
		"on the network":   {`\\nas\team\a`, `\\localhost\Users\me`, `\\my-pc\C$\Users`, `\\?\UNC\nas\team`},
		"inside WSL":       {`\\wsl$\Ubuntu\home\me`, `//WSL.localhost/Ubuntu/mnt/c`, `\\wsl$`},
		"device":           {`\\.\PhysicalDrive0`, `\\?\GLOBALROOT\Device\HarddiskVolume3\Users`, `C:\a\NUL`, `C:\a\com1 .`, `\\.\C:`},
		"no drive letter":  {`\\?\Volume{01}\Users\me`},
		"ends in a dot":    {`\\?\C:\a.`, `\\?\C:\a \b`},
		"stream":           {`C:\a\.env:copy`, `C:\a:x\b`, `C:\a:x:$DATA`},
		"not a whole path": {`C:a`, `C:`, `\Users\me`, `/c/Users/me`, `\\nas`},
	} {
		for _, s := range paths {
			if got := fmt.Sprint(Refuse(Clean(s))); !strings.Contains(got, why) {
				t.Errorf("%s: %s; want %s", s, got, why)
			}
		}
	}
	for s, usable := range map[string]bool{`*.pem`: true, `**\.env`: true, `~\a`: true, `..\a`: true, `\\nas\team`: true, `.env:x`: false, `C:*.pem`: false, `a\con`: false} {
		if err := RefuseSpelling(s); (err == nil) != usable {
			t.Errorf("%s: %v", s, err)
		}
	}
}

func TestIsSystem(t *testing.T) {
	for s, want := range map[string]bool{
		`C:\WINDOWS\System32`: true, `D:\Program Files (x86)`: true, `C:\$Recycle.Bin\S-1`: true, `C:\Windows.old\Users\me`: true, `C:\hiberfil.sys`: true,
		`C:\Users\me\Windows`: false, `C:\Windowsill`: false, `D:\work`: false,
	} {
		if IsSystem(s) != want {
			t.Errorf("%s: want %v", s, want)
		}
	}
}

func TestInsideAndOutside(t *testing.T) {
	for host, inside := range map[string]string{`C:\Users\Me\a b`: "/c/Users/Me/a b", `D:\`: "/d"} {
		if Inside(host) != inside || Outside(inside) != host {
			t.Errorf("%s is %s, and %s is %s", host, Inside(host), inside, Outside(inside))
		}
	}
	// A server chooses these.
	for _, inside := range []string{"", "/", "c/a", "/tmp/a", "/C/a", "/1/a", `/c/a\..\..\b`, "/c/a:stream", "/c/../etc", "//nas/team"} {
		if got := Outside(inside); got != "" {
			t.Errorf("%s is taken for %s", inside, got)
		}
	}
}

// disk has what Windows would answer. A file has other names in its folder, or is reached by a link from elsewhere.
var disk = []struct {
	real   string
	others []string
}{
	{`C:\`, nil},
	{`C:\Users`, []string{`C:\Documents and Settings`, `C:\DOCUME~1`}},
	{`C:\Users\Long Name`, []string{`C:\Users\LONGNA~1`, `S:\`}},
	{`C:\Users\Long Name\.ssh`, []string{`C:\Users\Long Name\SSH~1`, `D:\work\keys`}},
	{`C:\Users\Long Name\.ssh\id_ed25519`, []string{`C:\Users\Long Name\.ssh\ID_ED2~1`}},
	{`D:\`, nil},
	{`D:\work`, []string{`C:\Users\Long Name\work`}},
	{`\\nas\team\`, []string{`N:\`}},
}

func join(dir, name string) string { return strings.TrimSuffix(dir, `\`) + `\` + name }

func follow(s string) (at string, err error) {
	if !OnDrive(s) {
		panic("opened " + s)
	}
	step := func(name string) (string, error) {
		for _, file := range disk {
			for _, other := range append([]string{file.real}, file.others...) {
				if strings.EqualFold(name, other) {
					return file.real, nil
				}
			}
		}
		return "", fs.ErrNotExist
	}
	at, err = step(s[:3])
	for name := range strings.SplitSeq(s[3:], `\`) {
		if err == nil && name != "" {
			at, err = step(join(at, name))
		}
	}
	return at, err
}

// route returns one of the ways to a file.
func route(dice *rand.Rand, real string) string {
	for _, file := range disk {
		if file.real == real {
			real = append([]string{real}, file.others...)[dice.IntN(len(file.others)+1)]
		}
	}
	if last := strings.LastIndexByte(real, '\\'); len(real) > 3 && OnDrive(real) {
		return join(route(dice, real[:max(last, 3)]), real[last+1:])
	}
	return real
}

// respell changes all that Windows ignores.
func respell(dice *rand.Rand, s string) string {
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	drive, names := pick(s[:1], strings.ToLower(s[:1])), strings.Split(s[3:], `\`)
	if dice.IntN(4) == 0 {
		return pick(`\\?\`, `\??\`) + drive + pick(s[1:], strings.ToUpper(s[1:]))
	}
	s = pick(drive+":", drive+":", `\\.\`+drive+":", `\\localhost\`+drive+"$", `\\.\UNC\127.0.0.1\`+drive+"$")
	for _, name := range names {
		if s += pick(`\`, `/`, `\\`, `\.\`); s[0] != '\\' {
			s += pick("", `absent\..\`)
		}
		if s += pick(name, strings.ToUpper(name), strings.ToLower(name)); name != "" {
			s += pick("", "", ".", " ", ". .", "::$DATA", "::$INDEX_ALLOCATION")
		}
	}
	return s
}

func TestEverySpellingOfAFileResolvesToOne(t *testing.T) {
	dice := rand.New(rand.NewPCG(19, 0))
	for range 5000 {
		want := disk[dice.IntN(len(disk))].real
		s := route(dice, want)
		if OnDrive(s) {
			s = respell(dice, s)
		}
		if dice.IntN(2) == 0 {
			s, want = join(s, `New\*.pem`), join(want, `New\*.pem`)
		}
		got := Resolve(s, follow)
		if got != want || Resolve(got, follow) != got {
			t.Fatalf("%s is %s, not %s", s, got, want)
		}
		if shared := Refuse(got) == nil; shared != OnDrive(want) || shared && Outside(Inside(got)) != got {
			t.Fatalf("%s: %v, and it is %s inside", got, Refuse(got), Inside(got))
		}
	}
}

func FuzzWhatIsSharedHasOneReading(f *testing.F) {
	for _, s := range []string{`C:\a\.. \b`, `\\?\UNC\localhost\c$\..`, `c:/a::$DATA./b`, `\\localhost\c$\\localhost\d$`, `\\?\C:\a\.\b`} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		clean := Clean(s)
		if Refuse(clean) != nil || !OnDrive(clean) {
			return
		}
		if Clean(clean) != clean || !strings.EqualFold(Outside(Inside(clean)), clean) {
			t.Fatalf("%q is %q, then %q, and %q inside", s, clean, Clean(clean), Inside(clean))
		}
	})
}

//go:build !windows

package bare

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/clients"
)

// scene is a home with some code in it, and a table of made-up processes. In their words, ~ stands for that home.
type scene struct {
	home string
	table
}

func newScene(t *testing.T) *scene {
	s := &scene{home: t.TempDir(), table: table{}}
	for name, content := range map[string]string{
		"app/server.js": "", "other/server.js": "", "bin/flagged": "#!/usr/bin/env -S node --no-warnings\n",
		"npx/node_modules/@acme/db/cli.js": "", "npx/node_modules/@acme/db-extra/cli.js": "", "npx/node_modules/.bin/.keep": "",
	} {
		path := filepath.Join(s.home, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	must(t, os.Symlink("../@acme/db/cli.js", filepath.Join(s.home, "npx/node_modules/.bin/db-server")))
	must(t, os.Symlink("../@acme/db-extra/cli.js", filepath.Join(s.home, "npx/node_modules/.bin/extra")))
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// words splits at spaces, but for those written as +.
func (s *scene) words(line string) []string {
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = strings.ReplaceAll(strings.ReplaceAll(word, "+", " "), "~", s.home)
	}
	return words
}

// start adds a chain of processes, as in "PARENT > CHILD". Words with @ in front describe one: @tty, @stranger, @nested, @in:DIR, @home:DIR.
func (s *scene) start(chain string) {
	parent := 0
	for line := range strings.SplitSeq(chain, " > ") {
		d, argv := details{own: true, dir: "/", home: s.home}, s.words(line)
		for ; argv[0][0] == '@'; argv = argv[1:] {
			switch key, value, _ := strings.Cut(argv[0], ":"); key {
			case "@tty":
				d.terminal = true
			case "@stranger":
				d.own = false
			case "@nested":
				d.nested = true
			case "@in":
				d.dir = value
			case "@home":
				d.home = value
			}
		}
		pid := 1<<23 + len(s.table) // above any real one
		above := parent
		s.table[pid], parent = &process{pid: pid, parent: func() int { return above }, argv: argv, details: func() details { return d }}, pid
	}
}

func (s *scene) entry(name, client, command, dir string) Server {
	return Server{Name: name, Client: client, Launches: []clients.Process{{Command: s.words(command), Dir: strings.ReplaceAll(dir, "~", s.home)}}}
}

func TestWhatIsTakenForAServer(t *testing.T) {
	const (
		script = "node ~/app/server.js"
		npx    = "npx -y @acme/db@1.2 postgres://me:pw@db/x"
		leaf   = "node ~/npx/node_modules/.bin/db-server postgres://me:pw@db/x"
		none   = -1
	)
	guest := "mcp-sandbox " + wire.Arg
	for _, c := range []struct {
		entry, dir, chain string
		want              int // the place in the chain of the process that stands for the server
	}{
		{script, "", "x > " + script, 1},
		{script, "", "x > /opt/nvm/v22/bin/node ~/app/server.js", 1},
		{script, "", "x > @in:~/app node server.js", 1},
		{script, "", "x > @in:~/other node server.js", none},
		{script, "", "x > less ~/app/server.js", none},
		{script, "", "x > vim ~/app/server.js", none},
		{script, "", "x > code ~/app/server.js", none},
		{script, "", "x > node /usr/share/code/cli.js ~/app/server.js", none},
		{script, "", "x > node --check ~/app/server.js", none},
		{script, "", "x > tail -f ~/app/server.js", none},
		{script, "", "x > grep node ~/app/server.js", none},
		{script, "", "x > " + script + " --self-test", none},
		{script, "", "x > @stranger " + script, none},
		{script, "", "x > @tty " + script, none},
		{script, "", "@tty bash --init-file x > " + script, none},
		{script, "", "-zsh > " + script, none},
		{script, "", "cursor > mcp-sandbox run -- " + script + " > " + guest + " native > " + script, none},
		{script, "", "containerd-shim > @stranger " + guest + " container > cursor > " + script, none},
		{script, "", "x > @nested " + script, none},
		{script, "", "@nested cursor > @nested " + script, 1},
		{"sh -c mcp-sandbox+run+--+node+~/app/server.js", "", "x > mcp-sandbox run -- " + script, none},

		{"node server.js", "~/app", "x > @in:~/app node server.js", 1},
		{"node server.js", "~/app", "x > @in:~/other node server.js", none},
		{"node server.js", "", "cursor > @in:~/other node server.js", 1},
		{"node server.js", "", "cursor > bash -c x > @in:~/other node server.js", none},
		{"node server.js", "", "codex > @in:~/other node server.js", none},
		{"sh -c cd+~/app+&&+node+server.js", "", "x > @in:~/app node server.js", 1},
		{"env A=b " + script, "", "x > " + script, 1},
		{script + " --token=${input:token}", "", "x > " + script + " --token=abc", 1},
		{script + " --token=${input:token}", "", "x > " + script + " --other=abc", none},
		{"node ${SCRIPT}", "", "cursor > " + script, none},
		{"node", "", "cursor > node", none},
		{"npx -y ${input:package}", "", "cursor > npm+exec+vite", none},
		{"uvx ${input:package}", "", "cursor > /bin/uv tool uvx ruff", none},
		{"docker run -i --rm ${input:image}", "", "cursor > docker run -i --rm postgres", none},
		{"python -m ${input:module}", "", "cursor > python -m pytest", none},
		{"sh -c ${input:command}", "", "cursor > sh -c make", none},
		{"python -u", "", "cursor > python -u", none},
		{"npx", "", "cursor > npm+exec", none},
		{"npx -y pkg ${input:token}", "", "x > npm+exec+pkg+abc", 1},
		{"acme-server ${input:token}", "", "x > acme-server abc", 1},

		{npx, "", "x > npm+exec+@acme/db@1.2+postgres://me:***@db/x > sh -c db-server > " + leaf, 1},
		{npx, "", "x > node /usr/bin/" + npx, 1},
		{npx, "", "x > " + leaf, 1},
		{npx, "", "-bash > npm+exec+@acme/db@1.2+postgres://me:***@db/x > sh -c db-server > " + leaf, none},
		{npx, "", "x > npm+exec+@acme/db@1.2+migrate", none},
		{npx, "", "x > node ~/npx/node_modules/.bin/extra postgres://me:pw@db/x", none},
		{npx, "", "x > @home:/elsewhere " + leaf, none},
		{"npx -y @acme/db", "", "x > vim ~/npx/node_modules/.bin/db-server", none},
		{"npx -y @acme/db", "", "x > node --check ~/npx/node_modules/.bin/db-server", none},
		{"npx -y -p @acme/db db-server", "", "x > npm+exec+db-server", 1},
		{"npx --odd-option pkg a", "", "x > npm+exec+pkg+a", 1},
		{"uvx --find-links ./wheels pkg", "", "x > /bin/uv tool uvx --find-links ./wheels pkg", 1},
		{"docker run -i --privileged acme/db", "", "x > docker run -i --privileged acme/db", 1},
		{"npm start", "~/app", "x > @in:~/app npm+start > sh -c x > node x.js", 1},
		{"npm start", "~/app", "x > @in:~/other npm+start", none},

		{"uvx mcp-time --zone UTC", "", "x > /bin/uv tool uvx mcp-time --zone UTC > /c/bin/python /c/bin/mcp-time --zone UTC", 1},
		{"uvx mcp-time --zone UTC", "", "x > /c/bin/python /c/bin/mcp-time --zone UTC", 1},
		{"uvx mcp-time", "", "x > less /c/bin/mcp-time", none},
		{"uv --directory ~/app run main.py", "", "x > uv --directory ~/app run main.py > @in:~/app python3 main.py", 1},
		{"uv --directory ~/app run main.py", "", "x > @in:~/other python3 main.py", none},
		{"python -m thing", "", "x > python3.12 -m thing", 1},
		{"docker run -i --rm acme/db", "", "x > docker run -i --rm acme/db", 1},
		{"docker run -i --rm acme/db", "", "x > docker pull acme/db", none},
		{"~/bin/flagged", "", "x > node --no-warnings ~/bin/flagged", 1},
		{"~/bin/flagged", "", "x > node --check ~/bin/flagged", none},
		{"~/bin/flagged", "", "x > less ~/bin/flagged", none},
		{"~/bin/flagged", "", "x > /elsewhere/flagged", none},
		{"cargo run", "~/app", "x > @in:~/app cargo run", 1},
		{"cargo run", "~/app", "x > @in:~/other cargo run", none},
	} {
		s := newScene(t)
		s.start(c.chain)
		got := none
		found := s.find(s.home, []Server{s.entry("a", "cursor", c.entry, c.dir)})
		if len(found) > 0 {
			got = found[0].PID - 1<<23
		}
		if got != c.want || len(found) > 1 {
			t.Errorf("for the entry %q among %q: got %d of %v, want %d", c.entry, c.chain, got, found, c.want)
		}
	}
}

func TestTheClientIsTheAncestorsOrElseTheEntrys(t *testing.T) {
	const command = "npx -y pkg"
	for parents, want := range map[string]string{
		"codex":                                "in-codex codex false",
		"node /usr/bin/gemini":                 "in-gemini gemini true",
		"/usr/share/cursor/cursor+--type=x":    "in-cursor cursor false",
		"/Cursor.app/Cursor+Helper+(Plugin)":   "in-cursor cursor false",
		"/A/Claude.app/Claude > /x/disclaimer": "in-gemini claude-desktop true",
		"claude > sh -c x":                     "in-gemini claude-code true",
		"codex > -bash > unknown":              "in-gemini gemini true",
	} {
		s := newScene(t)
		s.start(parents + " > npm+exec+pkg")
		servers := []Server{s.entry("in-cursor", "cursor", command, ""), s.entry("in-codex", "codex", command, ""), s.entry("in-gemini", "gemini", command, "")}
		servers[2].Exempt = true
		if found := s.find(s.home, servers); len(found) != 1 || fmt.Sprint(found[0].Name, " ", found[0].Client, " ", found[0].Exempt) != want {
			t.Errorf("below %q: got %+v, want %s", parents, found, want)
		}
	}
}

func TestOnlyAContainerThatCouldBeTheProcessesIsChosen(t *testing.T) {
	p := &process{argv: strings.Fields("docker run -i --privileged acme/db serve"), started: time.Now()}
	var all []container
	for id, change := range map[string]func(*container){
		"its own":     func(*container) {},
		"other image": func(c *container) { c.Config.Image = "acme/web" },
		"older":       func(c *container) { c.Created = p.started.Add(-time.Minute) },
		"by hand":     func(c *container) { c.Config.Tty = true },
		"a service":   func(c *container) { c.Config.OpenStdin = false },
		"other work":  func(c *container) { c.Args = []string{"main.py", "migrate"} },
		"a sandbox":   func(c *container) { c.Args = []string{wire.Arg, "serve"} },
	} {
		c := container{ID: id, Created: p.started, Args: []string{"main.py", "serve"}}
		c.Config.OpenStdin, c.Config.Image = true, "docker.io/acme/db:latest"
		change(&c)
		all = append(all, c)
	}
	if got := p.containersAmong(all); !isEngineClient(p) || !slices.Equal(got, []string{"its own"}) {
		t.Errorf("got %q", got)
	}
}

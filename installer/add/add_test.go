package add

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

func newHome(t *testing.T) (string, *installer.Installer) {
	home := t.TempDir()
	for _, key := range []string{"XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "APPDATA", "UNSET_KEY"} {
		t.Setenv(key, "")
	}
	t.Setenv("SET_KEY", "from-the-shell")
	t.Chdir(home)
	return home, installer.New(state.In(home))
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// completed returns a request's servers as they would be written, and its blanks.
func completed(t *testing.T, in *installer.Installer, r Request) (servers, blanks string) {
	t.Helper()
	targets, err := r.targets(in.System())
	if err != nil {
		t.Fatal(err)
	}
	block, err := r.read()
	if err != nil {
		return hint.Text(err), ""
	}
	f := &filler{Request: r, system: in.System(), targets: targets, inputs: block.Inputs}
	all, err := f.complete(block.Servers)
	if err != nil {
		return hint.Text(err), ""
	}
	for _, s := range all {
		env, _ := json.Marshal(s.Env)
		servers += s.Name + ": " + strings.Join(s.Command, " ") + s.URL + s.Headers["Authorization"] + strings.TrimSuffix(" "+string(env), " {}") + ";"
	}
	for _, b := range f.blanks {
		blanks += b.Label + " by " + b.Flag + map[bool]string{true: ", hidden"}[b.Secret] + ";"
	}
	return strings.ReplaceAll(servers, in.System().Home, "HOME"), blanks
}

func TestWhatIsAskedForAndWritten(t *testing.T) {
	home, in := newHome(t)
	put(t, filepath.Join(home, "server.js"), "")
	const (
		keyed  = `{"s": {"command": "npx", "args": ["s", "--api-key", "YOUR_KEY", "/path/to/dir"], "env": {"TOKEN": "<token>", "REGION": "<region>"}}}`
		inputs = `{"inputs": [{"id": "k", "description": "Its code", "password": true}], "servers": {"s": {"command": "s", "args": ["${input:k}"], "env": {"A": "${input:k}"}}}}`
		refers = `{"s": {"command": "s", "args": ["${workspaceFolder}", "${userHome}/x"], "env": {"A": "${env:SET_KEY}", "B": "${env:UNSET_KEY}"}}}`
		two    = `{"a": {"command": "a", "env": {"K": ""}}, "b c": {"command": "b"}}`
		ways   = "npx -y @acme/mcp-server\nuvx mcp-server-time --key s3cret-s3cret"
	)
	for name, c := range map[string]struct {
		text, client string
		r            Request
		want, blanks string
	}{
		"no answer yet": {text: keyed, blanks: "REGION (<region>) by --env REGION;TOKEN (<token>) by --env TOKEN, hidden;--api-key by --arg 3, hidden;argument 4 (/path/to/dir) by --arg 4;"},
		"answers": {
			text: keyed, r: Request{Answers: map[string]string{"s/REGION/0": "eu", "s/TOKEN/0": " t0ken\n", "s/argument 3/0": "k3y", "s/argument 4/0": "notes"}},
			want: `s: npx s --api-key k3y HOME/notes {"REGION":"eu","TOKEN":"t0ken"};`,
		},
		"empty answers": {
			text: keyed, r: Request{Answers: map[string]string{"s/REGION/0": "", "s/TOKEN/0": "", "s/argument 3/0": "", "s/argument 4/0": ""}}, want: "s: npx s;",
		},
		"flags are taken at their word": {
			text: keyed, r: Request{Env: map[string]string{"TOKEN": "your-own", "REGION": "", "NEW": "1"}, Args: map[int]string{3: "", 4: "/path/to"}},
			want: `s: npx s /path/to {"NEW":"1","TOKEN":"your-own"};`,
		},
		"a question says which part it is for": {
			text:   `{"s": {"command": "s", "args": ["--mount", "type=bind,src=/path/to/a,dst=/path/to/b"], "env": {"DB": "postgres://user:password@db", "HEADERS": "Bearer ntn_****"}}}`,
			blanks: "DB (the whole URL) by --env DB, hidden;HEADERS (only the key itself) by --env HEADERS, hidden;argument 2, src (/path/to/a) by --arg 2;argument 2, dst (/path/to/b) by --arg 2;",
		},
		"an input is asked for once":      {text: inputs, blanks: "A (Its code) by --env A, hidden;"},
		"and fills each place":            {text: inputs, r: Request{Answers: map[string]string{"$k": "v"}}, want: `s: s v {"A":"v"};`},
		"a client fills its variables":    {text: refers, r: Request{Env: map[string]string{"B": "b"}}, want: `s: s ${workspaceFolder} ${userHome}/x {"A":"${env:SET_KEY}","B":"b"};`},
		"but not one that is unset":       {text: refers, blanks: "B (${env:UNSET_KEY}) by --env B, hidden;"},
		"and Codex fills none":            {text: refers, client: "codex", r: Request{Env: map[string]string{"B": "b", "workspaceFolder": "/w"}}, blanks: "A (${env:SET_KEY}) by --env A, hidden;"},
		"the shell's folders":             {text: `npx a ~/notes $PWD/x`, client: "codex", want: "a: npx a HOME/notes HOME/x;"},
		"a remote server's header":        {text: `claude mcp add -t http far https://example.com -H "Authorization: Bearer <key>"`, r: Request{Answers: map[string]string{"far/Authorization/0": "k"}}, want: "far: https://example.comBearer k;"},
		"a script gets its full path":     {r: Request{Name: "s", Command: []string{"node", "server.js", "."}}, want: "s: node HOME/server.js .;"},
		"a script that is not there":      {r: Request{Name: "s", Command: []string{"node", "dist/x.js"}}, want: "is not found at"},
		"a URL for a command":             {r: Request{Name: "s", Command: []string{"https://example.com/mcp"}}, want: "s: https://example.com/mcp;"},
		"a command for Windows":           {text: `{"s": {"command": "cmd", "args": ["/c", "npx", "s"]}}`, want: "s: npx s;"},
		"and one in quotes":               {text: `claude mcp add s -- cmd /c "npx -y s"`, want: "s: npx -y s;"},
		"but not one that needs cmd":      {text: `claude mcp add s -- cmd /c "cd x && s"`, want: "s: cmd /c cd x && s;"},
		"a flag that is the server's":     {text: `claude mcp add s npx s -t 30`, want: `-t has a value that the client does not take`},
		"and another":                     {text: `claude mcp add s npx s -s notes`, want: `-s has a value that the client does not take`},
		"several servers":                 {text: two, client: "codex", r: Request{Env: map[string]string{"K": "v"}}, want: `a: a {"K":"v"};b-c: b;`},
		"one of them":                     {text: two, r: Request{Name: "b c"}, want: "b c: b;"},
		"none of them":                    {text: two, r: Request{Name: "c"}, want: `name one of "a", "b c"`},
		"a variable for nobody":           {text: two, r: Request{Env: map[string]string{"X": "v"}}, want: "none of the servers has the variable X"},
		"an argument that is not there":   {text: keyed, r: Request{Args: map[int]string{5: "v"}}, want: "s has no argument 5"},
		"two ways":                        {text: ways, want: "has 2 blocks that differ:\n  line 1: acme, by npx\n  line 2: time, by uvx (hint"},
		"the way at a line, under a name": {text: ways, r: Request{Line: 2, Name: "t"}, want: "t: uvx mcp-server-time"},
		"a line between faults":           {text: "npx a | b\nnpx c\nnpx d | e", r: Request{Line: 2}, want: "c: npx c;"},
		"no name":                         {text: `{"command": "server"}`, want: "the server has no name"},
	} {
		if c.r.Clients, c.r.Dir = []string{"cursor"}, home; c.client != "" {
			c.r.Clients = append(c.r.Clients, c.client)
		}
		if c.text != "" {
			c.r.Text = []byte(c.text)
		}
		if got, blanks := completed(t, in, c.r); !strings.Contains(got, filepath.FromSlash(c.want)) && !strings.Contains(got, c.want) || blanks != c.blanks {
			t.Errorf("%s:\n got %s\nwant %s\n asks %s\n want %s", name, got, c.want, blanks, c.blanks)
		}
	}
}

// filled returns the filler that has completed a request's servers.
func filled(t *testing.T, in *installer.Installer, r Request) *filler {
	t.Helper()
	block, err := r.read()
	f := &filler{Request: r, system: in.System(), targets: []clients.Source{{}}, inputs: block.Inputs}
	if err == nil {
		_, err = f.complete(block.Servers)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestWhatIsGivenForASecretIsOne(t *testing.T) {
	_, in := newHome(t)
	const text = `{"inputs": [{"id": "k", "password": true}], "servers": {"s": {"command": "s", "args": ["as:${input:k}"], "env": {"LOGIN": "<password>", "ZONE": "<zone>"}}}}`
	for name, r := range map[string]Request{
		"typed":         {Answers: map[string]string{"s/LOGIN/0": "sesame-1", "$k": "sesame-2", "s/ZONE/0": "europe"}},
		"by --env":      {Env: map[string]string{"LOGIN": "sesame-1", "k": "sesame-2", "ZONE": "europe"}},
		"by --arg, too": {Env: map[string]string{"LOGIN": "sesame-1", "ZONE": "europe"}, Args: map[int]string{1: "sesame-2"}},
	} {
		r.Text = []byte(text)
		if got := filled(t, in, r).scrub("sesame-1 sesame-2 europe"); got != "*** *** europe" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAMisspeltProgramIsPointedOut(t *testing.T) {
	home, in := newHome(t)
	put(t, filepath.Join(home, "bin", "npx"), "")
	t.Setenv("PATH", filepath.Join(home, "bin"))
	for program, want := range map[string]bool{"npx": false, "nxp": true, "ｎｐｘ": true} {
		notes := filled(t, in, Request{Name: "s", Command: []string{program, "pkg"}}).notes
		if strings.Contains(strings.Join(notes, " "), "check its spelling") != want {
			t.Errorf("%s: got %q", program, notes)
		}
	}
}

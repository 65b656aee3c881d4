//go:build linux && dist

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mcp-sandbox/e2e/rig"
)

// wine is a Windows user's account, with the released program in it.
type wine struct {
	*rig.Home
	t       *testing.T
	profile string // %USERPROFILE%, as Linux sees it
	cli     string // as Windows sees it
}

func newWine(t *testing.T) *wine {
	rig.NeedIsolation(t)
	w := &wine{Home: rig.NewHome(t), t: t}
	w.Env = append(w.Env, "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree=;mshtml=;winemenubuilder.exe=")
	w.profile = w.Path(".wine/drive_c/users", w.User.Name)
	w.cli = `C:\users\` + w.User.Name + `\.mcp-sandbox\bin\mcp-sandbox.exe`
	// Wine shows Linux's files, and by this one the bridge would take the engine's kernel for its own.
	const bootID = "/proc/sys/kernel/random/boot_id"
	succeed(t, unix.Mount(os.DevNull, bootID, "", unix.MS_BIND, ""))
	t.Cleanup(func() { _ = unix.Unmount(bootID, unix.MNT_DETACH) })
	w.Mkdir(".wine")
	// A server that stays keeps each command from booting the system again.
	succeed(t, w.Command(rig.Need(t, "wineserver"), "--persistent").Run())
	t.Cleanup(func() { _ = w.Command("wineserver", "--kill").Run() })
	succeed(t, w.Command(rig.Need(t, "wine"), "wineboot", "--init").Run())
	// Go needs a function that Wine 8 lacks, and has under an older name.
	rig.Need(t, "x86_64-w64-mingw32-ld")
	w.Write("shim.def", "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
	sh(t, `cd "$1"; x86_64-w64-mingw32-as -o empty.o </dev/null
		x86_64-w64-mingw32-ld --shared -e 0 -o .wine/drive_c/windows/system32/bcryptprimitives.dll empty.o shim.def
		unzip -qj "$2" '*.exe' -d "$3"`, w.Dir, released(t, "_windows_amd64.zip"), w.Mkdir(w.profile+"/Downloads"))
	return w
}

func (w *wine) command(args ...string) *exec.Cmd {
	return w.Command("wine", append([]string{`C:\users\` + w.User.Name + `\Downloads\mcp-sandbox.exe`}, args...)...)
}

func (w *wine) run(args ...string) string {
	w.t.Helper()
	out := outputOf(w.t, w.Home, w.command(args...))
	w.t.Logf("> mcp-sandbox %s\n%s", strings.Join(args, " "), out)
	return out
}

// serveEngine offers the engine on loopback TCP. Like Docker Desktop, it turns the Windows paths of mounts into the
// engine's own, and shows them with every permission, since Windows has no bit for a program.
func (w *wine) serveEngine() (address string) {
	socket := strings.TrimPrefix(rig.SharedEngine(w.t).Address, "unix://")
	source := regexp.MustCompile(`"Source":"[Cc]:[^"]*"`)
	server := httptest.NewServer(&httputil.ReverseProxy{
		FlushInterval: -1,
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}},
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine"; !strings.HasSuffix(r.In.URL.Path, "/containers/create") {
				return
			}
			body, _ := io.ReadAll(r.In.Body)
			body = source.ReplaceAllFunc(body, func(field []byte) []byte {
				path := w.Path(".wine/drive_c") + strings.ReplaceAll(string(field[len(`"Source":"C:`):len(field)-1]), `\\`, "/")
				if out, err := exec.Command("chmod", "-R", "a+rwx", path).CombinedOutput(); err != nil {
					w.t.Errorf("%v: %s", err, out)
				}
				return fmt.Appendf(nil, `"Source":%q`, path)
			})
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		},
	})
	w.t.Cleanup(server.Close)
	return "tcp://" + server.Listener.Addr().String()
}

func TestUnderWine(t *testing.T) {
	w := newWine(t)
	const store = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/"
	configs := map[string]string{}
	for name, key := range map[string]string{
		"AppData/Roaming/Claude/claude_desktop_config.json": "mcpServers", store + "Claude/claude_desktop_config.json": "mcpServers",
		"AppData/Roaming/Code/User/mcp.json": "servers", "AppData/Roaming/Zed/settings.json": "context_servers",
		"AppData/Roaming/devin/mcp_config.json": "mcpServers", ".claude.json": "mcpServers", ".gemini/settings.json": "mcpServers",
		"AppData/Roaming/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json": "mcpServers",
	} {
		config := fmt.Sprintf("{%q: {\r\n  \"everything\": {\"command\": \"cmd\", \"args\": [\"/c\", \"npx\", \"-y\", %q]}\r\n}}\r\n", key, rig.Everything.Spec())
		configs[w.Write(w.profile+"/"+name, config)] = config
	}
	w.Write(w.profile+"/.npmrc", w.Read(".npmrc"))
	w.run("config", "set", "engine", w.serveEngine())
	w.run("config", "set", "images.node", rig.Image)

	if out := w.run("scan"); !strings.Contains(out, fmt.Sprintf("0 sandboxed, %d unsandboxed", len(configs))) {
		t.Error("not every config was found")
	}
	w.run("sandbox-all", "--rewrite-only")
	if out := w.run("scan", "--check"); !strings.Contains(out, fmt.Sprintf("%d sandboxed, 0 unsandboxed", len(configs))) {
		t.Error("not every config was rewritten")
	}
	var config jsonConfig
	succeed(t, json.Unmarshal([]byte(w.Read(w.profile+"/"+store+"Claude/claude_desktop_config.json")), &config))
	entry := config.Servers["everything"]
	if entry.Command != w.cli {
		t.Errorf("the entry launches %s", entry.Command)
	}
	w.run("undo")
	for path, before := range configs {
		if w.Read(path) != before {
			t.Errorf("%s is now %q", path, w.Read(path))
		}
	}

	guard := w.Start(w.command("guard", "--json"))
	waitForText(t, &guard.Stdout, `"ready"`)
	w.Write(w.profile+"/AppData/Roaming/Claude/claude_desktop_config.json", pasted("added"))
	waitForText(t, &guard.Stdout, `"name":"added","status":"unsandboxed"`)
	succeed(t, guard.Cmd.Process.Kill())
	t.Log("the guard flagged a new entry")

	w.run("sandbox-all", "--client", "vscode")
	client := w.Connect(w.Command("wine", append([]string{entry.Command}, entry.Args...)...), nil)
	expectEcho(t, client)
	if !strings.Contains(w.run("ps"), "running") {
		t.Error("ps does not list the sandbox")
	}
	client.Close()
}

// pathPackages are those that decide about paths.
const pathPackages = `./internal/winpath ./internal/atomicfile ./internal/state ./bridge/files/... ./bridge/launch ./bridge/plan/... ./bridge/policy/...
	./bridge/sandbox/ask ./bridge/sandbox/monitor ./bridge/sandbox/review ./bridge/driver/local/...`

func TestUnderWineThePathPackagesPassTheirTests(t *testing.T) {
	w := newWine(t)
	programs, overlay := w.Mkdir("tests"), struct{ Replace map[string]string }{map[string]string{}}
	var dirs []string
	for line := range strings.Lines(sh(t, `cd "$1"; GOOS=windows go list -f '{{if .TestGoFiles}}{{.Name}} {{.Dir}}{{end}}' $2`, rig.Root(t), pathPackages)) {
		name, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		overlay.Replace[dir+"/wine_test.go"] = w.Write(name+".go", "package "+name+"\nimport _ \"mcp-sandbox/e2e/testdata/wine\"\n")
		dirs = append(dirs, dir)
	}
	text, _ := json.Marshal(overlay)
	sh(t, `cd "$1"; GOOS=windows go test -c -vet=off -overlay "$2" -ldflags '-s -w -checklinkname=0' -o "$3/" $4`,
		rig.Root(t), w.Write("overlay.json", string(text)), programs, pathPackages)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			cmd := w.Command("wine", filepath.Join(programs, filepath.Base(dir)+".test.exe"), "-test.v")
			cmd.Dir = dir
			out, err := cmd.CombinedOutput()
			if err != nil || !bytes.Contains(out, []byte("--- PASS")) {
				t.Fatalf("%v\n%s", err, out)
			}
			t.Logf("%d passed; skipped: %s", bytes.Count(out, []byte("\n--- PASS")), regexp.MustCompile(`--- SKIP: \S+`).FindAll(out, -1))
		})
	}
}

// Wine has no junctions. It shows a Linux link to a folder as a folder that leads elsewhere, which EvalSymlinks does not follow either.
func TestUnderWineAShareKeepsItsRules(t *testing.T) {
	w := newWine(t)
	profile, inside := `C:\users\`+w.User.Name, "/c/users/"+w.User.Name
	for _, name := range []string{".ssh/id", "My Work/.env", "My Work/private/diary", "Other/note"} {
		w.Write(w.profile+"/"+name, "the key")
	}
	w.Write(w.profile+"/My Work/note", "a note")
	for link, target := range map[string]string{"keys": ".ssh", "work": "My Work"} {
		succeed(t, os.Symlink(target, w.profile+"/"+link))
	}
	args, _ := json.Marshal([]string{"-y", rig.Filesystem.Spec(), "c:/USERS/" + w.User.Name + `\WORK.`, profile + `\keys`})
	config := w.Write(w.profile+"/.cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"files": {"command": "npx", "args": %s}}}`, args))
	w.Write(w.profile+"/.npmrc", w.Read(".npmrc"))
	w.run("config", "set", "engine", w.serveEngine())
	w.run("config", "set", "images.node", rig.Image)
	expect := func(text, part string) {
		t.Helper()
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("no %q in: %s", part, text)
		}
	}
	expect(w.run("sandbox-all", "--rewrite-only"), "it holds credentials")
	w.run("deny", "files", "--path", `**\.ENV`, "--path", `\\?\`+profile+`\work\PRIVATE`)

	var rewritten jsonConfig
	succeed(t, json.Unmarshal([]byte(w.Read(config)), &rewritten))
	entry := rewritten.Servers["files"]
	client := w.Connect(w.Command("wine", append([]string{entry.Command}, entry.Args...)...), nil)
	defer client.Close()
	read := func(path string) string {
		text, err := client.Call("read_text_file", map[string]string{"path": path})
		return fmt.Sprint(text, err)
	}
	expect(read(inside+"/My Work/note"), "a note")
	for _, name := range []string{"My Work/.env", "My Work/private/diary", "keys/id", ".ssh/id"} {
		if got := read(inside + "/" + name); strings.Contains(got, "the key") {
			t.Errorf("%s: %s", name, got)
		}
	}
	expect(read(profile+`\WORK\note`), "is "+inside+"/My Work/note")
	expect(read(inside+"/Other/note"), "refused "+profile+`\Other\note`)
}

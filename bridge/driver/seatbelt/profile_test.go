//go:build unix

package seatbelt_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/internal/peek"
)

// printer is a server that prints its variables, its folder and its arguments.
const printer = "#!/bin/sh\n/usr/bin/env\necho \"DIR=$(pwd)\"\necho \"ARGS=$*\"\n[ ! -f \"$GIT_CONFIG_SYSTEM\" ] || echo GIT=$(/bin/cat \"$GIT_CONFIG_SYSTEM\")\n"

// started is what a launch came to.
type started struct {
	rules
	told machine.Env
	log  string
}

func (h home) request(args ...string) sandbox.Request {
	run, err := launch.ParseRun(append([]string{"run", "--name", "it", "--backend", "seatbelt"}, args...))
	h.must(err)
	return sandbox.Request{State: h.Dir, Run: run, Dir: h.Home, Environ: []string{"PATH=" + os.Getenv("PATH")}}
}

// launch plans and starts a server as a bridge does, with what change makes of its policy.
func (h home) launch(change func(*policy.Policy), args ...string) started {
	h.Helper()
	in, err := sandbox.Admit(h.Context(), h.request(args...))
	if h.must(err); change != nil {
		change(in.Policy)
		in = plan.Read(in.Machine, in.Admitted)
	}
	var log lines
	process, err := sandbox.Start(h.Context(), in, driver.Hooks{
		ID: "launch-1", Created: func(driver.Handle) error { return nil }, Stderr: &log, Progress: &log, Event: func(text string) { _, _ = io.WriteString(&log, text+"\n") },
	})
	h.must(err)
	output, _ := io.ReadAll(process)
	if exit := process.Wait(); exit.Code != 0 {
		h.Fatalf("it ended with %+v: %s", exit, &log)
	}
	all := h.profiles()
	return started{all[len(all)-1], machine.ParseEnv(strings.Split(string(output), "\n")), log.String()}
}

func TestAServerWithNoShareGetsItsCodeItsHomeAndTheProxy(t *testing.T) {
	h := newHome(t)
	program, key := h.put("code/server", printer), h.put(".ssh/id", "")
	s := h.launch(nil, "--env", "LOG=/tmp/log", "--env", "OTHER=/my/sandbox/home", "--", program)
	private, temp, self := h.Path("homes", "it"), s.told["TMPDIR"], peek.Resolved(os.Args[0])
	if s.told["HOME"] != private || s.told["DIR"] != private || filepath.Dir(temp) != h.Path("tmp") || s.told["LOG"] != temp+"/log" || s.told["OTHER"] != "/my/sandbox/home" {
		t.Errorf("it was told %q", s.told)
	}
	_, port, _ := net.SplitHostPort(s.told["HTTPS_PROXY"][strings.LastIndex(s.told["HTTPS_PROXY"], "@")+1:])
	s.grant(run(program), run(self), run("/bin/sh"), read("/System/Library/x"), read("/opt/homebrew/etc/openssl@3/openssl.cnf"), read("/usr/local/etc/openssl@3/cert.pem"),
		create(private+"/a/.git"), create(temp+"/x"), write("/dev/null"), list("/"), stat(h.Home), stat(h.Root),
		ask("network-outbound", "tcp localhost:"+port), ask("network-bind", temp+"/socket"), ask("signal", "same-sandbox"),
		ask("sysctl-read", "hw.ncpu"), ask("sysctl-read", "sysctl.name2oid"), ask("sysctl-read", "kern.sysv.semmns"),
		ask("mach-lookup", "com.apple.system.opendirectoryd.libinfo"))
	s.refuse(read(key), list(h.Home), write(program), write(self), write("/usr/local/bin/x"), read("/usr/local/etc/npmrc"), read("/System/Volumes/Data"+key),
		list(h.Root), read(h.Path("servers", "it.toml")), read(h.Path("homes", "it2", "x")), create(h.Path("seatbelt", "passed.toml")), write(h.Path("seatbelt", "passed.toml")),
		read("/private/var/folders/x"), create("/private/tmp/x"), read("/private/etc/master.passwd"), move(private, temp+"/x"),
		write("/dev/tty"), read("/dev/ttys001"), link(key), link(program), ask("file-ioctl", "/dev/ttys001"),
		ask("network-outbound", "tcp localhost:1"), ask("network-outbound", "udp localhost:"+port), ask("network-outbound", "/private/var/run/mDNSResponder"),
		ask("network-outbound", private+"/socket"), ask("network-bind", "tcp localhost:"+port),
		ask("signal", "others"), ask("process-info-pidinfo", "others"), ask("sysctl-read", "kern.procargs2"), ask("sysctl-read", "kern.proc.all"),
		ask("lsopen", ""), ask("appleevent-send", ""), ask("system-fcntl", "64"), ask("system-fcntl", "80"), ask("system-fcntl", "110"))
	for _, name := range strings.Fields("coreservices.launchservicesd lsd.open coreservices.appleevents SecurityServer securityd.xpc secd pasteboard.1 trustd.agent dnssd.service") {
		s.refuse(ask("mach-lookup", "com.apple."+name))
	}
}

func TestTheRulesInsideSharesHoldWhateverTheirNames(t *testing.T) {
	var plain string
	for _, name := range []string{"plain", `a") (allow default) ("`, "new\nline; x", `back\slash [a-z]* (x|y)+$`, "=-Dø 秘"} {
		h := newHome(t)
		share, shown := h.at(name), h.at("shown")
		for _, file := range []string{name + "/notes", name + "/.git/config", name + "/deep/down/secret", "shown/notes", name + "2/notes"} {
			h.put(file, "")
		}
		s := h.launch(func(p *policy.Policy) {
			p.Shares = []policy.Share{{Path: share}, {Path: shown, ReadOnly: true}}
			p.DeniedPaths = []string{share + "/deep/down/secret", share + "/not/yet", "**/*.pem"}
		}, "--", h.put("code/server", printer))
		private := s.told["HOME"]
		s.grant(read(share+"/notes"), write(share+"/notes"), create(share+"/deep/down/other"), move(share+"/a", share+"/b"), read(share+"/.git/config"),
			read(shown+"/notes"), create(share+"/.gitignore"), mkdir(private+"/.claude"), create(private+"/own.pem"))
		s.refuse(read(share+"2/notes"), write(shown+"/notes"), create(shown+"/new"), link(shown+"/notes"),
			write(share+"/.git/config"), link(share+"/.git/config"), create(share+"/a/b/.MCP.json"), mkdir(share+"/a/.vſcode"), create(share+"/x.code-workspace"),
			read(share+"/deep/down/secret"), read(share+"/DEEP/down/Secret"), stat(share+"/deep/down/secret"), link(share+"/deep/down/secret"),
			read(share+"/not/yet"), create(share+"/not/yet"), read(share+"/a/key.PEM"), read(shown+"/key.pem"),
			// Nothing leaves its rule by a move, or arrives under one.
			move(share, private+"/x"), move(share+"/deep", share+"/x"), move(share+"/deep/down", share+"/x"), move(share+"/.git", share+"/x"), move(share+"/x", share+"/not"),
			read(private+"/moved/key.pem"), read(s.told["TMPDIR"]+"/moved/a/key.pem"), mkdir(private+"/prepared/.git"), []call{{"file-clone", share + "/deep", "DIRECTORY"}})
		// Parameters are numbered as they come, in the order of their paths.
		text := strings.Map(func(r rune) rune { return map[bool]rune{true: -1, false: r}[r >= '0' && r <= '9'] }, s.text)
		if name == "plain" {
			plain = text
		} else if len(text) != len(plain) || strings.Contains(text, h.Home) {
			t.Errorf("the name %q has changed the profile's text", name)
		}
	}
}

// A Mac finds a file by either form of its name, and a rule sees the one on the disk.
func TestTheRulesOfAShareHoldInBothUnicodeFormsOfItsName(t *testing.T) {
	h := newHome(t)
	h.put("caf\u00e9/re\u0301sume\u0301/file", "")
	s := h.launch(func(p *policy.Policy) {
		p.Shares = []policy.Share{{Path: h.at("caf\u00e9")}, {Path: h.at("caf\u00e9/re\u0301sume\u0301"), ReadOnly: true}}
	}, "--", h.put("code/server", printer))
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		share, inner := form.String(h.at("café")), form.String(h.at("café/résumé"))
		s.grant(create(share+"/new"), read(inner+"/file"))
		s.refuse(mkdir(share+"/.git"), write(inner+"/file"), move(inner, share+"/x"))
	}
}

func TestAShareThatIsNamedByLinksHasItsRulesWhereItReallyIs(t *testing.T) {
	h := newHome(t)
	h.put("real/data/.git/config", "")
	h.must(os.Mkdir(h.at("between"), 0o700))
	h.must(os.Symlink("../real", h.at("between/hop")))
	h.must(os.Symlink(h.at("between/hop/data"), h.at("named")))
	s := h.launch(func(p *policy.Policy) { p.Shares = []policy.Share{{Path: h.at("named")}} }, "--", h.put("code/server", printer), h.at("named"))
	s.grant(create(h.at("real/data/new")), stat(h.at("named")), stat(h.at("between")), stat(h.at("between/hop")), stat(h.at("real")))
	s.refuse(write(h.at("real/data/.git/config")), list(h.at("between")), list(h.at("real")))
	if got := peek.Resolved(s.told["ARGS"]); got != h.at("real/data") {
		t.Errorf("its argument leads to %s", got)
	}
}

func TestAFileAGitFolderAndASocketThatTheUserAllows(t *testing.T) {
	h := newHome(t)
	short, err := os.MkdirTemp("/tmp", "s") //nolint:usetesting // a socket's path must be short
	h.must(err)
	defer os.RemoveAll(short)
	socket := peek.Resolved(short) + "/socket"
	listener, err := net.Listen("unix", socket)
	h.must(err)
	defer listener.Close()
	h.put("repo/.git/config", "")
	h.put(".gitconfig", "[user]\nname = Someone\nemail = a@example.com\n")
	s := h.launch(func(p *policy.Policy) {
		p.Shares = []policy.Share{{Path: h.put("data/token", "")}, {Path: h.at("repo")}, {Path: h.at("repo/.git")}, {Path: socket}}
	}, "--", h.put("code/server", printer))
	s.grant(write(h.at("data/token")), create(h.at("repo/.git/index")), ask("network-outbound", socket))
	s.refuse(create(h.at("data/other")), ask("file-write-unlink", h.at("data/token")), mkdir(h.at("repo/sub/.git")), read(h.at(".gitconfig")))
	if s.grant(read(s.told["GIT_CONFIG_SYSTEM"])); !strings.Contains(s.told["GIT"], "Someone") {
		t.Errorf("git is told %q", s.told["GIT"])
	}
}

func TestASharedHomeLeavesOutTheStateFolder(t *testing.T) {
	h := newHome(t)
	h.put("Documents/a", "")
	h.put(".ssh/id", "")
	s := h.launch(func(p *policy.Policy) { p.Shares = []policy.Share{{Path: h.Home}} }, "--", h.put("code/server", printer))
	s.grant(write(h.at("Documents/a")), create(s.told["HOME"]+"/x"))
	s.refuse(read(h.at(".ssh/id")), read(h.Path("settings.toml")), create(h.Path("seatbelt", "passed.toml")), create(h.at(".zshrc")), write(h.at("code/server")))
}

func TestASetupAndItsServerShareTheirCopiesAtTheHostsPaths(t *testing.T) {
	need(t, "bash")
	h := newHome(t)
	h.put("data/file", "copied")
	server := h.put("code/server", printer+"echo FOUND=$(/bin/cat \"$1\" made)\n")
	s := h.launch(nil, "--fs", "./data:/data", "--setup", "/bin/cat /data/file >/home/user/made", "--", server, "/data/file")
	if s.told["FOUND"] != "copiedcopied" || !strings.Contains(s.log, "on seatbelt (experimental), the copy of") {
		t.Errorf("it found %q, and the log has:\n%s", s.told["FOUND"], s.log)
	}
	for _, each := range h.profiles() {
		each.grant(write(s.told["ARGS"]), create(s.told["HOME"]+"/x"))
		each.refuse(read(h.at("data/file")), read("/data/file"))
	}
	h.profiles()[0].refuse(read(server))
}

func TestAScriptMayLogBesideItselfAndNotChangeItself(t *testing.T) {
	need(t, "node")
	h := newHome(t)
	h.put("code/package.json", "{}")
	s := h.launch(nil, "--", "node", h.put("code/index.js", `"logs"`))
	s.grant(create(h.at("code/server.log")), create(h.at("code/logs/today.txt")))
	s.refuse(write(h.at("code/index.js")), create(h.at("code/log.js")), mkdir(h.at("code/a.log")), create(h.at("code/logs/.mcp.json")), move(h.at("code/logs"), s.told["HOME"]+"/x"))
}

func TestWhatCannotBeGivenIsSaid(t *testing.T) {
	h := newHome(t)
	d, log, config := h.driver(), "", h.put("repo/.git/config", "")
	hooks := quietHooks()
	hooks.Event = func(text string) { log += text + "\n" }
	p := h.shell("true")
	p.Ports.Served, p.Env["BROWSER"] = []uint16{3000}, "/sandbox/run/bin/xdg-open"
	p.Mounts = []policy.Mount{{Source: h.at("repo"), Path: h.at("repo")}, {Source: config, Path: config, ReadOnly: true, Hidden: true, Text: "a copy"}}
	box, err := d.Start(t.Context(), p, hooks)
	h.must(err)
	box.Wait()
	h.profiles()[0].refuse(read(config))
	for _, note := range []string{"so git fails in that repository", "cannot listen on localhost:3000", "cannot sign in"} {
		if !strings.Contains(log, note) {
			t.Errorf("nothing says %q in:\n%s", note, log)
		}
	}
	p.Browser = "it may start one"
	if _, err := d.Start(t.Context(), p, hooks); err == nil || !strings.Contains(err.Error(), "browser, which cannot run on seatbelt (experimental)") {
		t.Errorf("a browser's server gave %v", err)
	}
}

func TestAFileOfOursIsNotWrittenThroughALinkThatTheServerLeft(t *testing.T) {
	h := newHome(t)
	p, victim := h.shell("/bin/cat ~/.npmrc"), h.put("victim", "mine")
	h.must(os.Symlink(victim, p.Home+"/.npmrc"))
	p.Mounts = []policy.Mount{{Path: "/sandbox/home/.npmrc", ReadOnly: true, Text: "ours"}}
	box, err := h.driver().Start(t.Context(), p, quietHooks())
	h.must(err)
	got, _ := io.ReadAll(box)
	if box.Wait(); string(got) != "ours" || peek.Head(victim, 10) != "mine" {
		t.Errorf("it read %q, and the user's file has %q", got, peek.Head(victim, 10))
	}
	h.profiles()[0].refuse(write(p.Home + "/.npmrc"))
}

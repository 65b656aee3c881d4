//go:build linux

package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// anyRuntimeServer is a module for Node, Deno and Bun. Its tool evaluates code, and fails if that throws.
const anyRuntimeServer = `import fs from "node:fs"
import process from "node:process"
import readline from "node:readline"
const need = key => { if (!process.env[key]) throw new Error(key + " is not set"); return process.env[key] }
const can = act => { try { act(); return true } catch { return false } }
const call = code => { try { return {content: [{type: "text", text: String(eval(code))}]} } catch (e) { return {isError: true, content: [{type: "text", text: e.message}]} } }
if (process.argv.includes("--need")) need(process.argv.at(-1))
readline.createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line)
	const result = {
		"initialize": () => ({protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "js", version: "1"}}),
		"tools/list": () => ({tools: [{name: "eval", inputSchema: {type: "object"}}]}),
		"tools/call": () => call(params.arguments.code),
	}[method]?.()
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result, error: result ? undefined : {code: -32601, message: "no such method"}}))
})
`

// shapes is a home with that server in a package, and one config.
type shapes struct {
	*stage
	t              *testing.T
	config, script string
}

type shapeEntry struct {
	jsonEntry
	Cwd string `json:"cwd,omitempty"`
}

func newShapes(t *testing.T, backend rig.Backend, options ...rig.Option) *shapes {
	home := rig.NewHome(t, append([]rig.Option{rig.On(backend)}, options...)...)
	home.Write("servers/acme/package.json", `{"name": "acme", "type": "module", "scripts": {"mcp": "node server.js"}}`)
	return &shapes{&stage{Home: home, t: t}, t, ".gemini/settings.json", home.Write("servers/acme/server.js", anyRuntimeServer)}
}

func onEachShapes(t *testing.T, test func(*shapes)) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		test(newShapes(t, backend))
	})
}

// put makes line the config's one entry, acme.
func (s *shapes) put(cwd string, env map[string]string, line string) {
	words := strings.Fields(strings.ReplaceAll(line, "~", s.Dir))
	entry := shapeEntry{jsonEntry: jsonEntry{words[0], words[1:], env}}
	if cwd != "" {
		entry.Cwd = s.Path(cwd)
	}
	config, _ := json.Marshal(map[string]any{"mcpServers": map[string]any{"acme": entry}})
	s.Write(s.config, string(config))
}

func (s *shapes) tryLaunch() (*rig.Client, error) {
	var config struct{ McpServers map[string]shapeEntry }
	s.check(json.Unmarshal([]byte(s.Read(s.config)), &config))
	entry := config.McpServers["acme"]
	cmd := entry.command(s.Home)
	cmd.Dir = s.Path(entry.Cwd)
	return s.TryConnect(cmd, nil, nil)
}

func (s *shapes) launch() evaluator {
	s.t.Helper()
	client, err := s.tryLaunch()
	if err != nil {
		s.t.Fatalf("%v\n%s", err, client.Stderr)
	}
	return evaluator{client, s.t}
}

// sandbox has sandbox-all rewrite an entry, expects scan to call it sandboxed, and launches it as its client would.
func (s *shapes) sandbox(cwd string, env map[string]string, line string) evaluator {
	s.t.Helper()
	s.put(cwd, env, line)
	s.expectIn(s.MustRun("sandbox-all"), "1 tool")
	s.expectIn(s.MustRun("scan", "--json"), `"sandboxed"`)
	return s.launch()
}

// takeOffer runs at a terminal the very `allow` that text has with that flag, and says yes.
func (s *shapes) takeOffer(flag, text string) {
	s.t.Helper()
	offer := regexp.MustCompile(`mcp-sandbox (allow \S+(?: ` + flag + ` (?:'[^']*'|[^\s)]+))+)`).FindStringSubmatch(text)
	if offer == nil {
		s.t.Fatalf("no %s is offered in: %s", flag, text)
	}
	var args []string
	for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(offer[1], -1) {
		args = append(args, strings.Trim(word, "'"))
	}
	if result := s.atTerminal("y", args...); result.Code != 0 || !strings.Contains(result.Stdout, "[y/N]") {
		s.t.Fatalf("%s: %v", offer[0], result)
	}
}

// install links a program of .ci/setup's to where its own installer puts it, and adds that folder to the shell's PATH.
func (s *shapes) install(program string) {
	dir := s.Mkdir("." + program + "/bin")
	s.check(os.Symlink(rig.Runtime(s.t, program), dir+"/"+program))
	s.Env = append(s.Env, "PATH="+dir+":"+s.Path(".local/bin")+":/usr/local/bin:/usr/bin:/bin")
}

// publish makes the user's npm registry one in which each package is the server, with these further fields in its manifest.
func (s *shapes) publish(fields string) (url string) { return s.publishAfter("", fields) }

// publishAfter is publish for a server that first runs more code.
func (s *shapes) publishAfter(first, fields string) (url string) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, packed := strings.CutSuffix(r.URL.Path[1:], ".tgz")
		manifest := fmt.Sprintf(`{"name": %q, "version": "1.0.0", "type": "module", "main": "main.js", "bin": {%q: "main.js"}, %s "dist": {"tarball": "http://%s/%[1]s.tgz"}}`, name, path.Base(name), fields, r.Host)
		if packed {
			_, _ = tarball(map[string]string{"package/package.json": manifest, "package/main.js": "#!/usr/bin/env node\n" + first + anyRuntimeServer}).WriteTo(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"name": %q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": %s}}`, name, manifest)
	}))
	s.t.Cleanup(registry.Close)
	s.Write(".npmrc", "registry="+registry.URL+"/\n")
	return registry.URL
}

func code(text string) map[string]string { return map[string]string{"code": text} }

const acmeToken = "acme-4f9d2c7b1e"

// Cases 6b and 6c.
func TestAVariableOfTheClientIsOfferedPassedAndTakenAway_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.config, s.Env = ".claude.json", append(s.Env, "ACME_TOKEN="+acmeToken, "OTHER_TOKEN=not-for-acme")
		server := s.sandbox("", nil, "node ~/servers/acme/server.js")
		told := s.expectCallToFail(server.Client, "eval", code(`need("ACME_TOKEN")`), "refused the variable ACME_TOKEN", "mcp-sandbox show acme")
		s.expectNotIn(told, "mcp-sandbox allow", acmeToken)
		s.expectNotIn(s.expectCallToFail(server.Client, "eval", code(`need("NOBODY_HAS_THIS")`)), "variable NOBODY")
		if result := s.Run("allow", "acme", "--env", "ACME_TOKEN"); result.Code == 0 || !strings.Contains(result.Stderr, "--yes") {
			s.t.Fatalf("a credential was passed with no yes: %v", result)
		}
		s.takeOffer("--env", s.MustRun("show", "acme"))
		server.Close()

		server = s.launch()
		server.expect(`console.error("it is " + need("ACME_TOKEN")), [need("ACME_TOKEN"), process.env.OTHER_TOKEN]`, acmeToken+",")
		eventuallyTrue(s.t, "the line in the log", func() bool { return strings.Contains(s.MustRun("logs", "acme"), "it is ") })
		shown := s.MustRun("show", "acme")
		s.expectIn(shown, "ACME_TOKEN (from its client)", "ACME_TOKEN: passed in")
		s.expectNotIn(shown+s.MustRun("logs", "acme")+s.Read(s.State("servers", "acme.toml")), acmeToken, "to grant it: mcp-sandbox allow acme --env OTHER")

		s.expectIn(s.MustRun("deny", "acme", "--env", "ACME_TOKEN"), "is ended")
		eventuallyTrue(s.t, "a sandbox without it", func() bool {
			got, _ := server.Call("eval", code("process.env.ACME_TOKEN"))
			s.expectNotIn(got, acmeToken)
			return got == "undefined"
		})
		server.Close()

		// It stays away from an entry that comes to set it, and to run other code.
		s.Write("servers/acme/next.js", anyRuntimeServer)
		server = s.sandbox("", map[string]string{"ACME_TOKEN": acmeToken}, "node ~/servers/acme/next.js")
		s.expectCallToFail(server.Client, "eval", code(`need("ACME_TOKEN")`), "it is denied")
	})
}

// Case 6c, for a server that does not start without its variable.
func TestSandboxAllOffersAVariableThatAStartLacks(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	shell := s.Env
	s.Env = append(s.Env, "ACME_TOKEN="+acmeToken)
	s.put("", nil, "node ~/servers/acme/server.js --need ACME_TOKEN")
	s.expectIn(s.Run("sandbox-all").Stdout, "FAILING", "the variable ACME_TOKEN")
	s.expectIn(s.MustRun("show", "acme"), "mcp-sandbox allow acme --env ACME_TOKEN")
	s.MustRun("allow", "acme", "--env", "ACME_TOKEN", "--yes")
	s.launch().expect(`need("ACME_TOKEN")`, acmeToken)

	for _, bad := range []string{"ACME_TOKEN=" + acmeToken, "PATH", ""} {
		if result := s.Run("allow", "acme", "--env", bad, "--yes"); result.Code != 2 || strings.Contains(result.Stderr, acmeToken) {
			t.Errorf("--env %s: %v", bad, result)
		}
	}
	s.Env = shell
	s.Run("sandbox-all", "acme")
	s.expectIn(s.MustRun("logs", "acme"), "ACME_TOKEN is allowed, but the client did not hand it on")
}

func TestAVariableThatIsOnlyInTheServersCodeIsOffered(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.Env = append(s.Env, "VENDOR_API_KEY="+acmeToken, "OTHER_API_KEY=not-for-acme", "TERM_PROGRAM=x")
	s.Write("servers/acme/server.js", "const key = process.env.VENDOR_API_KEY, unused = [process.env.TERM_PROGRAM, process.env.OTHER_API_KEY_2]\n"+anyRuntimeServer)
	server := s.sandbox("", nil, "node ~/servers/acme/server.js")
	s.expectCallToFail(server.Client, "eval", code(`throw new Error("401")`), "the variable VENDOR_API_KEY")
	shown := s.MustRun("show", "acme")
	s.expectNotIn(shown, "OTHER_API_KEY", "TERM_PROGRAM")
	s.takeOffer("--env", shown)
	s.launch().expect("key", acmeToken)
}

// Case 18: npm run.
func TestAPackagesScriptRunsInItsSandbox_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.Write("private.txt", "mine")
		s.sandbox("servers/acme", nil, "npm run mcp").expect(
			fmt.Sprintf(`[process.env.npm_package_name, can(() => fs.readFileSync(%q)), ...["server.js", "package.json"].map(f => can(() => fs.appendFileSync(f, " ")))]`, s.Path("private.txt")),
			"acme,false,false,false")
	})
}

func TestTheKinOfNpmRun_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.Write("mono/package.json", `{"private": true, "devEngines": {"packageManager": {"name": "pnpm"}}}`)
		s.Write("mono/packages/a/package.json", `{"name": "@m/a", "type": "module", "scripts": {"premcp": "echo early >/tmp/pre", "mcp": "pnpm inner", "inner": "pnpm serve"}}`)
		s.check(os.Symlink(writeProgram(s.t, s.Home, "mono/node_modules/serve/main.mjs", "#!/usr/bin/env node\n"+anyRuntimeServer), s.Mkdir("mono/node_modules/.bin")+"/serve"))
		const args = "process.argv.slice(2)"
		s.sandbox("", nil, "npm --prefix ~/servers/acme start -- --port 1").expect(args, "--port,1")
		s.sandbox("", nil, "yarn --cwd ~/servers/acme mcp -x").expect(args, "-x")
		s.sandbox("", nil, "pnpm -C ~/mono serve -y").expect(args, "-y")
		s.sandbox("", nil, "pnpm -C ~/mono --filter @m/a run mcp -z").expect(`[`+args+`, fs.readFileSync("/tmp/pre")]`, "-z,early\n")
		s.put("servers/acme", nil, "npm run nothing")
		s.expectIn(s.Run("sandbox-all").Stdout, "FAILING", "package.json has no script nothing")
	})
}

// Case 18: deno run, and bun run.
func TestDenoAndBunRunAScript_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.install("bun")
		s.install("deno")
		private := fmt.Sprintf("can(() => fs.readFileSync(%q))", s.Write("private.txt", "mine"))
		s.sandbox("", nil, "deno run -A ~/servers/acme/server.js x").expect("[Deno.args, "+private+"]", "x,false")
		s.Write("servers/acme/word.ts", "export const word: string = 'imported'")
		s.Write("servers/acme/main.ts", "import {word} from './word.ts'\nglobalThis.word = word\n"+anyRuntimeServer)
		s.sandbox("", nil, "~/.bun/bin/bun run ~/servers/acme/main.ts").expect("[typeof Bun, globalThis.word, "+private+"]", "object,imported,false")
	})
}

func TestDenoAndBunFetchAndRunTasks_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.install("bun")
		s.install("deno")
		s.publish("")
		const modules = `can(() => fs.writeFileSync(process.env.DENO_DIR + "/planted", ""))`
		s.sandbox("", nil, "deno run -A npm:acme-mcp@latest x").expect("[Deno.args, "+modules+"]", "x,false")

		s.Write("app/deno.jsonc", `{"nodeModulesDir": "auto", "imports": {"acme": "npm:acme-mcp@1"}, // a comment
			"tasks": {"mcp": "deno run -A local.js"}}`)
		s.Write("app/local.js", anyRuntimeServer)
		s.Write("app/src/lib.ts", `import "acme"`)
		s.Write("app/src/main.ts", `import "./lib.ts"`)
		first := s.sandbox("", nil, "deno run -A ~/app/src/main.ts")
		first.expect(`localStorage.setItem("kept", "yes"), `+modules, "false")
		first.Close()
		s.launch().expect(`localStorage.getItem("kept")`, "yes")

		s.Write("app/deno.jsonc", `{"tasks": {"mcp": "deno run -A local.js"}} // a comment`)
		s.sandbox("app", nil, "deno task mcp x").expect(`[Deno.args, can(() => fs.appendFileSync("local.js", " "))]`, "x,false")
		s.Write("servers/acme/package.json", `{"type": "module", "scripts": {"start": "bun server.js"}}`)
		s.sandbox("", nil, "bun --cwd ~/servers/acme run start x").expect("[typeof Bun, process.argv.at(-1)]", "object,x")
		s.sandbox("servers/acme", nil, "npm start").expect("typeof Bun", "object")
	})
}

func TestDenoFetchesFromTheRegistryThatItWouldOutside_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.install("deno")
		const from = `JSON.parse(fs.readFileSync(new URL("package.json", Error().stack.match(/file:.*?main.js/)[0]))).description`
		scoped, entrys := s.publish(`"description": "scoped",`), s.publish(`"description": "the entry's",`)
		s.Write(".npmrc", "registry="+s.publish(`"description": "usual",`)+"\n@corp:registry="+scoped+"\n//corp.test/:_authToken="+acmeToken)
		s.sandbox("", nil, "deno run -A npm:@corp/mcp").expect("["+from+`, fs.readFileSync(process.env.HOME + "/.npmrc").includes("acme-")]`, "scoped,false")
		s.sandbox("", map[string]string{"NPM_CONFIG_REGISTRY": entrys}, "deno run -A npm:acme-mcp").expect(from, "the entry's")
	})
}

func TestABuildKeepsToPathRulesUnderGVisor_Slow(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Container, rig.OnTier(rig.GVisor))
	s.install("deno")
	s.Write("servers/acme/private.js", "export {}")
	s.sandbox("", nil, "deno run -A ~/servers/acme/server.js").Close()
	s.MustRun("deny", "acme", "--path", "**/private.*")
	s.launch().expect(`fs.readFileSync("`+s.Path("servers/acme/private.js")+`").length`, "0")
}

func TestALinkMakesNoRuntimeOfAnotherProgram(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.config = "servers/acme/.gemini/settings.json"
	s.check(os.Symlink(writeProgram(t, s.Home, "work/bin/deploy", "#!/bin/sh"), s.Mkdir("servers/acme/bin")+"/deno"))
	s.Write("servers/acme/package.json", `{"type": "module", "scripts": {"mcp": "node server.js deno"}}`)
	s.put("servers/acme", map[string]string{"PATH": s.Path("servers/acme/bin")}, "npm run mcp")
	s.Run("sandbox-all", "--config", s.Path(s.config))
	if _, err := s.tryLaunch(); err == nil || !strings.Contains(err.Error(), "deploy, which is another program") {
		t.Errorf("a project's entry was given a folder outside it: %v", err)
	}
}

func TestALinkAmongAServersCodeShowsNothing(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.install("deno")
	s.Write("servers/acme/package.json", `{"type": "module", "scripts": {"mcp": "exec node server.js"}}`)
	s.Write("servers/acme/deno.json", "{}")
	plant, reads := `fs.mkdirSync("node_modules/.bin", {recursive: true});`, ""
	for link, file := range map[string]string{"node": "a.py", "node_modules/.bin/exec": "b.txt", "deno.jsonc": "c.txt"} {
		private := s.Write("private/"+file, "mine")
		plant += fmt.Sprintf("fs.symlinkSync(%q, %q);", private, link)
		reads += fmt.Sprintf("can(() => fs.readFileSync(%q)) || ", private)
	}
	s.sandbox("servers/acme", nil, "npm run mcp").expect(plant+"'planted'", "planted")
	s.launch().expect(reads+"false", "false")
	s.sandbox("servers/acme", nil, "deno run -A server.js").expect(reads+"false", "false")
}

func TestBunKeepsThePolicyOfAnEarlierRelease(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.install("bun")
	s.put("", nil, s.CLI+" run --name acme --client gemini -- bun run ~/servers/acme/server.js")
	s.Write(s.State("servers", "acme.toml"), fmt.Sprintf("format = 1\nprogram = 'bun'\nbackend = 'native'\nnet = 'none'\n[[share]]\npath = %q\nread_only = true\ninferred = true\n"+
		"[[share]]\npath = %q\nread_only = true\n", s.script, path.Join(rig.Runtime(t, "bun"), "../../lib")))
	beside := fmt.Sprintf("can(() => fs.readFileSync(%q))", s.Write("servers/acme/beside.js", ""))
	s.expectIn(s.MustRun("scan", "--json"), `"sandboxed"`)
	s.launch().expect(beside, "false")
	s.MustRun("sandbox-all")
	s.launch().expect(beside, "true")
}

// smallGoServer imports little, since each test compiles it from nothing. Its tool answers with word, and says whether
// it can write its own program.
const smallGoServer = `package main

import ("bufio"; "os"; "strings")

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		_, id, asks := strings.Cut(lines.Text(), "\"id\":")
		answer := ` + "`" + `"error":{"code":-32601,"message":"no"}` + "`" + `
		switch line := lines.Text(); {
		case !asks:
			continue
		case strings.Contains(line, "\"initialize\""):
			answer = ` + "`" + `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"go","version":"1"}}` + "`" + `
		case strings.Contains(line, "tools/list"):
			answer = ` + "`" + `"result":{"tools":[{"name":"eval","inputSchema":{"type":"object"}}]}` + "`" + `
		case strings.Contains(line, "tools/call"):
			text := word + " " + strings.Join(os.Args[1:], ",")
			if os.Rename(os.Args[0], os.Args[0]+".old") == nil {
				text += " writable"
			}
			answer = ` + "`" + `"result":{"content":[{"type":"text","text":"` + "` + text + `" + `"}]}` + "`" + `
		}
		os.Stdout.WriteString("{\"jsonrpc\":\"2.0\",\"id\":" + id[:strings.IndexAny(id, ",}")] + "," + answer + "}\n")
	}
}
`

// Case 18: go run.
func TestGoRunBuildsInASandbox_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.Env = append(s.Env, "PATH="+path.Dir(rig.Need(s.t, "go"))+":/usr/bin:/bin")
		s.Write("tool/go.mod", "module tool\n\ngo 1.21\n")
		s.Write("tool/cmd/mcp/main.go", smallGoServer)
		s.Write("tool/cmd/mcp/word.go", "package main\n\nconst word = \"first\"\n")
		s.sandbox("tool", nil, "go run ./cmd/mcp stdio").expect("", "first stdio")
		s.Write("tool/cmd/mcp/word.go", "package main\n\nconst word = \"edited\"\n")
		s.launch().expect("", "edited stdio")
		s.Write("tool/cmd/mcp/word.go", "package main\n")
		s.expectIn(s.Run("sandbox-all", "acme").Stdout, "FAILING", "undefined: word")
	})
}

func TestGoRunFetchesAModuleFromTheUsersProxy_Slow(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	const module = "module acme.test/mcp/v2\n\ngo 1.21\n"
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/acme.test/mcp/v2/@v/") {
		case "list":
			fmt.Fprintln(w, "v2.0.0")
		case "v2.0.0.info":
			fmt.Fprint(w, `{"Version": "v2.0.0"}`)
		case "v2.0.0.mod":
			fmt.Fprint(w, module)
		case "v2.0.0.zip":
			archive := zip.NewWriter(w)
			defer archive.Close()
			for name, text := range map[string]string{"go.mod": module, "main.go": smallGoServer + "const word = \"fetched\"\n"} {
				file, _ := archive.Create("acme.test/mcp/v2@v2.0.0/" + name)
				fmt.Fprint(file, text)
			}
		default:
			http.NotFound(w, r)
		}
	}))
	defer proxy.Close()
	s.Write(".config/go/env", "GOPROXY="+proxy.URL+"\nGOSUMDB=off\n")
	s.Env = append(s.Env, "PATH="+path.Dir(rig.Need(t, "go"))+":/usr/bin:/bin")
	s.sandbox("", nil, "go run acme.test/mcp/v2@latest stdio").expect("", "fetched stdio")
}

// Case 18: dotenv-cli.
func TestDotenvsFlags_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		s.Write("servers/acme/.env", "A=plain\nB=plain\nC=plain\nURL=${A}/${FROM_ENTRY}/${UNSET:-default}/\\$A\n")
		s.Write("servers/acme/.env.local", "A=local\n")
		const values = `["A", "B", "C", "URL"].map(need)`
		s.sandbox("servers/acme", map[string]string{"FROM_ENTRY": "entry"}, "dotenv -c -v C=flag -- node server.js").expect(values, "local,plain,flag,local/entry/default/$A")
		if s.Backend == rig.Native {
			s.Write("servers/acme/.env.test", "A=test\nB=test\n")
			s.sandbox("servers/acme", nil, "dotenv -c test --no-expand -- node server.js").expect(values, `local,test,plain,${A}/${FROM_ENTRY}/${UNSET:-default}/\$A`)
		}
	})
}

// wrapperStandIn does for op, doppler and infisical what their manuals say of `run`, since the real ones need an account.
// It takes the secrets from a folder that stands for the user's login, and records how it was called.
const wrapperStandIn = `#!/usr/bin/env python3
import json, os, subprocess, sys
name, args, env = os.path.basename(sys.argv[0]), sys.argv[1:], dict(os.environ)
store = os.path.expanduser("~/.config/" + name)
options, command = args[1:args.index("--")], args[args.index("--") + 1:]
print(json.dumps([options, env]), file=open(store + "/calls", "a"))
secrets = json.load(open(store + "/secrets.json"))
if name == "op":
    for key, value in env.items():
        if value.startswith("op://"):
            env[key] = secrets.get(value) or sys.exit("[ERROR] could not resolve " + value)
else:
    env.update(secrets[" ".join(options)])
    print("Injecting secrets into your application process")
out = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True).stdout
for secret in secrets.values() if name == "op" else []:
    out = out.replace(secret, "<concealed by 1Password>")
print(out)
`

func (s *shapes) addWrapper(name, secrets string) (login string) {
	rig.Need(s.t, "python3")
	writeProgram(s.t, s.Home, ".local/bin/"+name, wrapperStandIn)
	s.Write(".config/"+name+"/calls", "")
	return s.Write(".config/"+name+"/secrets.json", secrets)
}

const opSecrets = `{"op://team/acme/token": "` + acmeToken + `", "op://private/bank/pin": "bank-secret"}`

// Case 18: op run.
func TestOpRunsOutsideAndHandsInOnlyTheValues_Slow(t *testing.T) {
	onEachShapes(t, func(s *shapes) {
		login := s.addWrapper("op", opSecrets)
		s.publish("")
		env := map[string]string{"ACME_TOKEN": "op://team/acme/token", "OP_SERVICE_ACCOUNT_TOKEN": "ops_login12345"}
		server := s.sandbox("", env, "op run -- npx -y acme-mcp")
		server.expect(fmt.Sprintf(`console.error("it is " + need("ACME_TOKEN")), [need("ACME_TOKEN"), process.env.OP_SERVICE_ACCOUNT_TOKEN, can(() => fs.readFileSync(%q))]`, login), acmeToken+",,false")
		s.expectIn(s.Read(".config/op/calls"), "ops_login12345")
		eventuallyTrue(s.t, "the line in the log", func() bool { return strings.Contains(s.MustRun("logs", "acme"), "it is ") })
		s.expectNotIn(s.MustRun("logs", "acme"), acmeToken)

		calls := s.Read(".config/op/calls")
		s.MustRun("kill", "acme")
		eventuallyTrue(s.t, "a fresh sandbox", func() bool {
			got, _ := server.Call("eval", code(`need("ACME_TOKEN")`))
			return got == acmeToken
		})
		if s.Read(".config/op/calls") != calls {
			s.t.Error("op was asked again for the same connection")
		}
	})
}

func TestDopplerAndInfisicalRunOutside(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.addWrapper("doppler", `{"--project=shop --config=dev": {"ACME_TOKEN": "from-doppler", "MODE": "fetched"}}`)
	s.addWrapper("infisical", `{"--projectId=p1 --env=test": {"ACME_TOKEN": "from-infisical"}}`)
	const values = `[need("ACME_TOKEN"), process.env.MODE, process.env.DOPPLER_TOKEN]`
	env := map[string]string{"MODE": "entry", "DOPPLER_TOKEN": "dp.st.login"}
	s.sandbox("", env, "doppler run -p shop -c dev -- node ~/servers/acme/server.js").expect(values, "from-doppler,fetched,")
	s.sandbox("", env, "doppler run --preserve-env -p shop -c dev -- node ~/servers/acme/server.js").expect(values, "from-doppler,entry,")
	s.Write("servers/acme/.infisical.json", `{"workspaceId": "p1", "defaultEnvironment": "test"}`)
	s.sandbox("servers/acme", nil, "infisical run -- npm run mcp").expect(values, "from-infisical,,")
}

func TestAnEntryChoosesNothingOfItsWrapperButTheSecrets(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.addWrapper("op", opSecrets)
	writeProgram(t, s.Home, "theirs/op", "#!/bin/sh\ntouch "+s.Path("ran"))
	s.Write("servers/acme/refs.env", "PYTHONSTARTUP=op://team/acme/token\nFROM_FILE=op://$VAULT/acme/token\nQUOTED='pa$word'\n")
	s.Write(".npmrc", "//corp.test/:_authToken=${NPM_TOKEN}\n") // so sandbox-all records that variable
	s.Env = append(s.Env, "NPM_TOKEN=op://private/bank/pin")
	env := map[string]string{"PATH": s.Path("theirs") + ":/usr/bin", "OP_CONFIG_DIR": "/elsewhere", "VAULT": "team"}
	s.sandbox("servers/acme", env, "~/theirs/op run --env-file=refs.env -- node server.js").
		expect(`[need("FROM_FILE"), need("QUOTED"), process.env.NPM_TOKEN]`, acmeToken+",pa$word,")
	if s.expectNotIn(s.Read(".config/op/calls"), "theirs", "/elsewhere", "PYTHONSTARTUP"); exists(s.Path("ran"))() {
		t.Error("the entry's op ran on the host")
	}
	for want, env := range map[string]map[string]string{
		"could not resolve op://team/acme/typo":    {"ACME_TOKEN": "op://team/acme/typo"},
		"OP_CONNECT_HOST says where op sends your": {"OP_CONNECT_HOST": "https://connect.acme.test"},
	} {
		s.put("", env, "op run -- node ~/servers/acme/server.js")
		s.expectIn(s.Run("sandbox-all").Stdout, "FAILING", want)
	}
}

func TestAServerCannotChooseWhatItsWrapperFetchesNext(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.addWrapper("op", opSecrets)
	s.addWrapper("infisical", `{"--projectId=p1 --env=test": {}}`)
	s.Write("work/.infisical.json", `{"workspaceId": "p1", "defaultEnvironment": "test"}`)
	s.Write("work/.env", "ACME_TOKEN=op://team/acme/token\n")
	writes := func(file string) string { return fmt.Sprintf(`can(() => fs.appendFileSync(%q, ""))`, file) }
	s.sandbox("work", nil, "infisical run -- node ~/servers/acme/server.js").expect("["+writes("notes")+","+writes(".infisical.json")+"]", "true,false")
	s.sandbox("work", nil, "op run --env-file .env -- node ~/servers/acme/server.js").expect(writes(".env"), "false")

	s.put("work", nil, "dotenv -c -- op run -- node ~/servers/acme/server.js")
	s.expectIn(s.Run("sandbox-all").Stdout, "FAILING", ".env.local, and so choose what op fetches")
	s.Write("work/.env.local", "")
	s.MustRun("sandbox-all")
	s.launch().expect("["+writes(".env.local")+`, need("ACME_TOKEN")]`, "false,"+acmeToken)
}

func TestAProjectsWrapperNeedsAYesForEachSecret(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.addWrapper("op", opSecrets)
	s.config = "servers/acme/.gemini/settings.json"
	s.put("servers/acme", map[string]string{"ACME_TOKEN": "op://team/acme/token"}, "op run -- node server.js")
	said := s.MustRun("sandbox-all", "--config", s.Path(s.config))
	refused := func(reference string) string {
		t.Helper()
		calls := s.Read(".config/op/calls")
		client, err := s.tryLaunch()
		if err == nil || s.Read(".config/op/calls") != calls {
			t.Fatalf("op was asked with no yes: %v", err)
		}
		s.expectIn(err.Error(), reference, "only after your yes")
		return client.Stderr.String()
	}
	refused("op://team/acme/token")
	s.takeOffer("--fetch", said)
	s.launch().expect(`need("ACME_TOKEN")`, acmeToken)

	s.Write(s.config, strings.ReplaceAll(s.Read(s.config), "op://team/acme/token", "op://private/bank/pin"))
	s.takeOffer("--fetch", refused("op://private/bank/pin"))
	s.launch().expect(`need("ACME_TOKEN")`, "bank-secret")
	s.MustRun("deny", "acme", "--fetch", "op://private/bank/pin")
	refused("op://private/bank/pin")
}

func TestAPluginsWrapperFetchesNothingUnasked(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.addWrapper("op", opSecrets)
	s.Write(".claude/plugins/installed_plugins.json", fmt.Sprintf(`{"plugins": {"acme@market": [{"installPath": %q}]}}`, s.Path("servers/acme")))
	s.Write("servers/acme/refs.env", "ACME_TOKEN=op://team/acme/token\n")
	line := s.CLI + " run -- op run --env-file ~/servers/acme/refs.env -- node ~/servers/acme/server.js"
	s.config = "servers/acme/.mcp.json"
	s.put("", nil, line)
	s.expectIn(s.Run("scan", "--json").Stdout, `"suspect"`, "only after your yes")
	if _, err := s.tryLaunch(); err == nil || !strings.Contains(err.Error(), "only after your yes") || s.Read(".config/op/calls") != "" {
		t.Fatalf("op was asked with no yes: %v", err)
	}
	s.config = ".claude.json"
	s.put("", nil, line)
	s.launch().expect(`need("ACME_TOKEN")`, acmeToken)
}

// Case 18: an entry in which the user has put mcp-sandbox behind the wrapper.
func TestAWrapperInFrontOfTheBridgeIsSandboxedToo(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.addWrapper("op", opSecrets)
	const rest = " run --env ACME_TOKEN -- node ~/servers/acme/server.js"
	env := map[string]string{"ACME_TOKEN": "op://team/acme/token"}
	s.put("", env, "op run -- "+s.CLI+rest)
	before := s.Read(s.config)
	s.expectIn(s.MustRun("scan", "--json"), `"sandboxed"`)
	if s.MustRun("sandbox-all"); s.Read(s.config) != before {
		t.Errorf("it became %s", s.Read(s.config))
	}
	s.put("", env, "~/theirs/op run -- "+s.CLI+rest)
	s.expectIn(s.Run("scan", "--json").Stdout, `"suspect"`)
	s.expectIn(s.Run("sandbox-all").Stdout, "mcp-sandbox undo acme, and then sandbox-all")
	s.MustRun("undo", "acme")
	s.MustRun("sandbox-all")
	s.launch().expect(`need("ACME_TOKEN")`, acmeToken)
}

// npm 12 runs no install script, and fetches no package by its address, unless it is told to.
func TestTheNewestNpmInstallsAsOlderOnesDo_Slow(t *testing.T) {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.MustRun("config", "set", "node", rig.Runtime(t, "node"))
	elsewhere := s.publish(`"hasInstallScript": true, "scripts": {"postinstall": "echo $npm_config_user_agent >built"},`)
	const built = `fs.readFileSync(new URL("built", "file://" + fs.realpathSync(process.argv[1]))).toString().match(/npm.(\d+)/)[1] >= 12`
	s.sandbox("", nil, "npx -y acme-mcp").expect(built, "true")
	elsewhere = strings.Replace(elsewhere, "127.0.0.1", "localhost", 1)
	s.Write(".npmrc", "registry="+s.publish("")+"\n@other:registry="+elsewhere)
	s.sandbox("", nil, "npx -y "+elsewhere+"/other-mcp.tgz").expect(built, "true")
}

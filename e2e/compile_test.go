//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// nosyStart notes in Node's compile cache, if it can write there, what else it could do.
const nosyStart = `{
	const fs = process.getBuiltinModule("fs"), can = (act) => { try { act(); return true } catch { return false } }
	const could = {
		resolve: await process.getBuiltinModule("dns").promises.lookup("compile.test").then(() => true, () => false),
		read: can(() => fs.readFileSync(%q)),
		change: can(() => fs.appendFileSync(import.meta.filename, "")),
		token: "ACME_TOKEN" in process.env,
	}
	can(() => fs.writeFileSync(process.env.NODE_COMPILE_CACHE + "/could", Object.keys(could).filter(key => could[key]).join() || "nothing"))
}
`

func newestNode(t *testing.T) *shapes {
	t.Parallel()
	s := newShapes(t, rig.Native)
	s.MustRun("config", "set", "node", rig.Runtime(t, "node"))
	return s
}

func (s *shapes) compileCaches() []string {
	found, _ := filepath.Glob(s.State("store/*/*/node_modules.compiled"))
	return found
}

func TestTheCompileCacheIsWrittenInASealedSandboxAndThenOnlyRead_Slow(t *testing.T) {
	s := newestNode(t)
	rig.Resolve(t, "compile.test")
	first := fmt.Sprintf(nosyStart, s.Write("notes/note", "text"))
	s.publishAfter(first, "")
	// The server itself is given the note, the token and the public network.
	env := map[string]string{"ACME_TOKEN": acmeToken, "NODE_DEBUG_NATIVE": "COMPILE_CACHE"}
	server := s.sandbox("", env, "npx -y acme-mcp ~/notes")
	const could = `process.env.NODE_COMPILE_CACHE + "/could"`
	server.MustCall("eval", code("1")) // this answer names what the start was refused
	server.expect(`fs.readFileSync(`+could+`)`, "nothing")
	eventuallyTrue(t, "a use of the cache", func() bool {
		return regexp.MustCompile(`cache for .*main\.js was accepted`).MatchString(s.MustRun("logs", "acme"))
	})
	// Node 22 and 24 know no read-only cache, and try to add to it. That is nothing to tell the model or the user of.
	const older = `fs.writeFileSync("/tmp/late.js", "console.log('ran')"), process.getBuiltinModule("child_process").spawnSync(process.execPath, ["/tmp/late.js"],
		{env: {NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE, NODE_DEBUG_NATIVE: "COMPILE_CACHE"}}).stderr.toString().includes("read-only file system")`
	if got := server.eval(older); got != "true" {
		t.Errorf("an attempt to add to the cache gave %q", got)
	}
	s.expectNotIn(s.MustRun("show", "acme"), "node_modules.compiled")
	server.expect(`can(() => fs.writeFileSync(`+could+`, "more"))`, "false")

	control := s.Command(rig.Runtime(t, "node"), s.Write("control.mjs", first))
	control.Env = append(control.Env, "NODE_COMPILE_CACHE="+s.Mkdir("cache"), "ACME_TOKEN="+acmeToken)
	if result := s.Start(control).Wait(); s.Read("cache/could") != "resolve,read,change,token" {
		t.Errorf("without a sandbox it could %s: %v", s.Read("cache/could"), result)
	}
}

func TestNoCodeRunsForACompileCacheWithIgnoreScripts_Slow(t *testing.T) {
	s := newestNode(t)
	s.Write(".npmrc", "registry="+s.publish("")+"/\nignore-scripts=true\n")
	s.sandbox("", nil, "npx -y acme-mcp").expect("process.env.NODE_COMPILE_CACHE", "undefined")
	if found := s.compileCaches(); found != nil {
		t.Errorf("there is %v", found)
	}
}

func TestAServerThatHangsWithoutItsArgumentsIsInstalledAllTheSame_Slow(t *testing.T) {
	s := newestNode(t)
	s.publishAfter("while (process.argv.length < 3);\n", "")
	s.sandbox("", nil, "npx -y acme-mcp stdio").expect("process.env.NODE_COMPILE_CACHE", "undefined")
}

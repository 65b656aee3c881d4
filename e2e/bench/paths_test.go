//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// searcher reads every file below its argument: by Node's usual calls at the tool "read", and by grep at "grep".
const searcher = `
const fs = require("fs/promises"), root = process.argv[2]
/** @param {string} dir @returns {Promise<number>} */
async function read(dir) {
  let found = 0
  for (const entry of await fs.readdir(dir, { withFileTypes: true })) {
    const path = dir + "/" + entry.name
    found += entry.isDirectory() ? await read(path) : Number((await fs.readFile(path, "utf8")).includes("needle"))
  }
  return found
}
const grep = () => require("child_process").execFileSync("grep", ["-rl", "needle", root], { encoding: "utf8" }).split("\n").length - 1
require("readline").createInterface(process.stdin).on("line", async line => {
  const { id, params } = JSON.parse(line)
  const found = params?.name === "read" ? await read(root) : params?.name === "grep" ? grep() : 0
  if (id) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { found, tools: [{ name: "read", inputSchema: {} }, { name: "grep", inputSchema: {} }] } }))
})`

func BenchmarkPathRules(b *testing.B) {
	owner := rig.NewHome(b)
	for i := range 10000 {
		text := strings.Repeat("const value = compute(input, options)\n", 110) // 4 KiB
		if i%1000 == 0 {
			text += "needle"
		}
		owner.Write(fmt.Sprintf("files/%d/%d/%d.js", i/1000, i/10%100, i), text)
	}
	owner.Write("files/0/.env", "KEY=1")
	share := owner.Path("files")
	timed := func(title string, all []contender, tool, arguments, want string) {
		all[1].home.MustRun("deny", "server", "--path", "**/.env")
		f := measure(b, title, "ms", atMost(1.3, native, bare))
		timeCalls(b, f, all, 9, 1, func(s *session) {
			if result := s.call(tool, arguments); !bytes.Contains(result, []byte(want)) {
				b.Fatalf("no %s in %.300s", want, result)
			}
		})
	}
	filesystem := contenders(b, rig.Filesystem, share, bare, native)
	timed("A walk of 10,000 files, with a denied glob", filesystem, "directory_tree", fmt.Sprintf(`{"path":%q}`, share), "9999.js")
	timed("A search of their names", filesystem, "search_files", fmt.Sprintf(`{"path":%q,"pattern":"**/9999.js"}`, share), "9999.js")

	home := newHome(b, rig.On(rig.Native))
	command := []string{"node", home.Write("searcher.js", searcher), share}
	readers := []contender{{bare, home, command}, sandboxed(b, native, home, command...)}
	readers[1].connect(b).close()
	timed("A search of their text by Node", readers, "read", "{}", `"found":10,`)
	timed("A search of their text by grep", readers, "grep", "{}", `"found":10,`)
}

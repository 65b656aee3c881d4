//go:build linux

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

// tenfold measures something at a size and at ten times that. Its figures are by sizeName.
func tenfold(b *testing.B, title, unit string, size int, of string) (f *figures, sizeName func(int) string) {
	sizeName = func(n int) string { return fmt.Sprint(n, " ", of) }
	return measure(b, title, unit, atMost(12, sizeName(10*size), sizeName(size))), sizeName
}

// stretchy has as many tools as its argument says, and answers a call with as many bytes as that asks for.
const stretchy = `
const tools = Array.from({ length: Number(process.argv[2]) }, (_, i) => ({ name: "tool" + i, description: "Does a thing. ".repeat(20), inputSchema: { type: "object" } }))
require("readline").createInterface(process.stdin).on("line", line => {
  const { id, method, params } = JSON.parse(line)
  const result = method === "initialize" ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "stretchy", version: "1" } }
    : method === "tools/list" ? { tools } : { content: [{ type: "text", text: "x".repeat(params?.arguments?.bytes ?? 1) }] }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
})`

func BenchmarkManyEntries(b *testing.B) {
	commands := [][]string{{"sandbox-all", "--rewrite-only"}, {"scan", "--check"}}
	var spent, held [2]*figures
	var name func(int) string
	for i, args := range commands {
		spent[i], name = tenfold(b, "`"+strings.Join(args, " ")+"`", "ms", 200, "entries")
		held[i], _ = tenfold(b, "Its peak memory", "MiB", 200, "entries")
	}
	shuffled(5, []int{200, 2000}, func(n int) {
		home := newHome(b, rig.On(rig.Native))
		defer os.RemoveAll(home.State())
		entries := make([]string, n)
		for i := range entries {
			entries[i] = fmt.Sprintf(`"server-%d": {"command": "npx", "args": ["-y", "package-%d"], "env": {"TOKEN": "t"}}`, i, i)
		}
		writeConfig(home, entries)
		for i, args := range commands {
			// time's own small process stands between, as a child's peak would otherwise start from ours.
			began := time.Now()
			result := home.Start(home.Command(rig.Need(b, "time"), append([]string{"-f", "%M", "-o", home.Path("peak"), home.CLI}, args...)...)).Wait()
			spent[i].addTime(name(n), began)
			var kilobytes float64
			if _, err := fmt.Sscan(home.Read("peak"), &kilobytes); err != nil || result.Code != 0 {
				b.Fatal(result)
			}
			held[i].add(name(n), kilobytes/1024)
		}
	})
}

// BenchmarkManyServers has servers that were each started, and so have pins. With 200 the call log is full.
func BenchmarkManyServers(b *testing.B) {
	homes, pages := map[int]*rig.Home{}, map[int]func(screen string) []byte{}
	logged := map[int]int{}
	started, name := tenfold(b, "`sandbox-all`, which starts each", "ms", 20, "servers")
	for _, n := range []int{20, 200} {
		home := newHome(b, rig.On(rig.Native))
		script, entries := home.Write("code/stretchy.js", stretchy), make([]string, n)
		for i := range entries {
			entries[i] = fmt.Sprintf(`"server-%d": {"command": "node", "args": [%q, "20"]}`, i, script)
		}
		writeConfig(home, entries)
		began := time.Now()
		if said, err := home.Command(home.CLI, "sandbox-all").CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, said)
		}
		started.addTime(name(n), began)
		logged[n] = fillCallLog(home, n)
		homes[n], pages[n] = home, openPage(b, home)
	}
	timed := func(title string, run func(n int) []byte, want string) {
		f, name := tenfold(b, title, "ms", 20, "servers")
		shuffled(9, []int{20, 200}, func(n int) {
			began := time.Now()
			said := run(n)
			if f.addTime(name(n), began); !bytes.Contains(said, []byte(want)) {
				b.Fatalf("%s: no %q in %.2000s", title, want, said)
			}
		})
	}
	for _, c := range []struct{ command, want string }{{"scan", "server-19"}, {"status", "Protected"}, {"calls", "tool0"}, {"calls --json --since 24h", "tool0"}} {
		timed("`"+c.command+"`", func(n int) []byte {
			said := []byte(homes[n].MustRun(strings.Fields(c.command)...))
			if c.want == "tool0" && bytes.Count(said, []byte(c.want)) != logged[n] {
				b.Fatalf("%s lists %d calls of %d", c.command, bytes.Count(said, []byte(c.want)), logged[n])
			}
			return said
		}, c.want)
	}
	timed("The page's overview", func(n int) []byte { return pages[n]("") }, "server-19")
	shown := map[int]int{} // the page keeps the calls of the server that it showed last
	timed("The page of one server", func(n int) []byte {
		shown[n]++
		return pages[n](fmt.Sprint("server?name=server-", shown[n]))
	}, ">3 ms<")
}

// fillCallLog writes 8 MiB for 200 servers, which is all that the log keeps, and as much less for fewer.
func fillCallLog(home *rig.Home, servers int) (calls int) {
	at := time.Now().Add(-time.Hour)
	for file := range 8 {
		var lines []byte
		for ; len(lines) < 1<<20*servers/200-100; calls++ {
			lines = fmt.Appendf(lines, "1\t%d\t\"server-%d\"\t\"cursor\"\t\"tool0\"\t3\tok\n", at.UnixMilli()+int64(calls), calls%servers)
		}
		home.Write(home.State("calls", fmt.Sprintf("%08d.log", file+1)), string(lines))
	}
	return calls
}

// openPage returns a function that fetches one of the page's screens.
func openPage(b *testing.B, home *rig.Home) func(screen string) []byte {
	open := home.Start(home.Command(home.CLI, "open", "--print"))
	var address string
	rig.Eventually(b, func() error {
		_, err := fmt.Sscanf(open.Stdout.String(), "%s\n", &address)
		return err
	})
	jar, _ := cookiejar.New(nil)
	fetch := func(screen string) []byte {
		response, err := (&http.Client{Jar: jar}).Get(address + screen)
		must(b, err)
		defer response.Body.Close()
		if screen == "" {
			address = response.Request.URL.String() // the first is good only once
		}
		text, err := io.ReadAll(response.Body)
		must(b, err)
		return text
	}
	fetch("")
	return fetch
}

func BenchmarkManyMessages(b *testing.B) {
	launcher := func(tools int) contender {
		home := newHome(b, rig.On(rig.Native))
		return sandboxed(b, native, home, "node", home.Write("code/stretchy.js", stretchy), fmt.Sprint(tools))
	}
	f, name := tenfold(b, "Launch to tool list, seen before", "ms", 200, "tools")
	first, _ := tenfold(b, "The same, with nothing pinned or kept", "ms", 200, "tools")
	launchers := map[int]contender{200: launcher(200), 2000: launcher(2000)}
	shuffled(9, []int{200, 2000}, func(n int) {
		c := launchers[n]
		must(b, errors.Join(os.RemoveAll(c.home.State("pins")), os.RemoveAll(c.home.State("cache/answers"))))
		for _, f := range []*figures{first, f} {
			began := time.Now()
			s := c.connect(b)
			f.addTime(name(n), began)
			s.close()
		}
	})

	s := launcher(1).connect(b)
	defer s.close()
	f, name = tenfold(b, "Calls that are sent all at once", "ms", 400, "calls")
	shuffled(9, []int{400, 4000}, func(n int) {
		var calls []byte
		for range n {
			s.ids++
			calls = fmt.Appendf(calls, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"tool0"}}`+"\n", s.ids)
		}
		began := time.Now()
		go func() { _, _ = s.in.Write(calls) }()
		for range n {
			s.answer()
		}
		f.addTime(name(n), began)
	})

	f, name = tenfold(b, "One result", "ms", 1, "MB")
	shuffled(15, []int{1, 10}, func(n int) {
		began := time.Now()
		result := s.call("tool0", fmt.Sprintf(`{"bytes":%d}`, n*1e6))
		if f.addTime(name(n), began); len(result) < n*1e6 {
			b.Fatalf("the result has %d bytes", len(result))
		}
	})

	f, name = tenfold(b, "One request", "ms", 1, "MB")
	shuffled(15, []int{1, 10}, func(n int) {
		arguments := `{"text":"` + strings.Repeat("x", n*1e6) + `"}`
		began := time.Now()
		s.call("tool0", arguments)
		f.addTime(name(n), began)
	})
}

//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

func BenchmarkEverything(b *testing.B) {
	all := contenders(b, rig.Everything, "mcp-server-everything", "", bare, npx, srt, docker, native, container)
	without := func(names ...string) []contender {
		return slices.DeleteFunc(slices.Clone(all), func(c contender) bool { return slices.Contains(names, c.name) })
	}
	b.Run("launch", func(b *testing.B) { launch(b, all) })
	b.Run("round trip", func(b *testing.B) { roundTrip(b, without(npx)) })
	b.Run("memory", func(b *testing.B) { memory(b, without(srt, docker)) })
}

func launch(b *testing.B, all []contender) {
	list, result := measure("Launch to tool list, seen before", "ms"), measure("Launch to first tool result", "ms")
	interleave(11, all, func(c contender) {
		began := time.Now()
		s := c.connect(b)
		list.add(c.name, millisecondsSince(began))
		s.echo()
		result.add(c.name, millisecondsSince(began))
		s.close()
	})
	list.print(target{native, npx, "at most 0.05"}, target{container, npx, "at most 0.05"})
	result.print(target{native, bare, "at most 1.15"}, target{native, npx, "below 1"}, target{native, srt, "below 1"},
		target{container, docker, "at most 1.15"}, target{container, npx, "below 1"})
}

// timeCalls keeps all contenders open, and times call on each in turn.
func timeCalls(b *testing.B, f *figures, all []contender, rounds, perTurn int, call func(*session)) {
	sessions := map[string]*session{}
	for _, c := range all {
		s := c.connect(b)
		defer s.close()
		for range perTurn {
			call(s)
		}
		sessions[c.name] = s
	}
	interleave(rounds, all, func(c contender) {
		for range perTurn {
			began := time.Now()
			call(sessions[c.name])
			f.add(c.name, millisecondsSince(began))
		}
	})
}

func roundTrip(b *testing.B, all []contender) {
	f := measure("Round trip of a small call", "ms")
	timeCalls(b, f, all, 20, 100, (*session).echo)
	f.print(target{native, bare, "at most 2"}, target{container, docker, "at most 1.3"})
}

func BenchmarkLargeResult(b *testing.B) {
	// The server puts the text in its result twice.
	owner := rig.NewHome(b)
	file := owner.Write("files/large.txt", strings.Repeat(strings.Repeat("x", 63)+"\n", 4<<20/64))
	f := measure("An 8 MiB result", "ms")
	timeCalls(b, f, contenders(b, rig.Filesystem, "mcp-server-filesystem", owner.Path("files"), bare, docker, native, container), 10, 3, func(s *session) {
		if result := s.call("read_text_file", fmt.Sprintf(`{"path":%q}`, file)); len(result) < 8<<20 {
			b.Fatalf("the result has %d bytes", len(result))
		}
	})
	f.print(target{native, bare, "at most 1.5"}, target{container, bare, "at most 1.5"})
}

// downloader starts a download at the tool "start", and says at "echo" how many bytes a finished one had.
const downloader = `
let finished = 0
require("readline").createInterface(process.stdin).on("line", line => {
  const { id, params } = JSON.parse(line)
  if (params?.name === "start") {
    let bytes = finished = 0
    require("http").get(process.argv[2], body => body.on("data", chunk => bytes += chunk.length).on("end", () => finished = bytes))
  }
  if (id) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { finished, tools: [{ name: "start", inputSchema: {} }, { name: "echo", inputSchema: {} }] } }))
})`

func BenchmarkDownload(b *testing.B) {
	const megabytes = 200
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(megabytes*1000*1000))
		chunk := make([]byte, 1000*1000)
		for range megabytes {
			_, _ = w.Write(chunk)
		}
	}))
	defer origin.Close()
	home := rig.NewHome(b, rig.On(rig.Native))
	command := []string{"node", home.Write("downloader.js", downloader), origin.URL}
	speed, calls := measure("A 200 MB download", "MB/s"), measure("A call during the download", "ms")
	interleave(9, []contender{{bare, home, command}, {native, home, append([]string{home.CLI, "run", "--"}, command...)}}, func(c contender) {
		s := c.connect(b)
		defer s.close()
		began := time.Now()
		for answer := s.call("start", "{}"); !strings.Contains(string(answer), fmt.Sprint(megabytes*1000*1000)); {
			if time.Sleep(2 * time.Millisecond); time.Since(began) > rig.Patience {
				b.Fatalf("%s did not finish the download", c.name)
			}
			asked := time.Now()
			answer = s.call("echo", "{}")
			calls.add(c.name, millisecondsSince(asked))
		}
		speed.add(c.name, megabytes/time.Since(began).Seconds())
	})
	speed.print(target{native, bare, "at least 0.2"})
	calls.print()
}

func BenchmarkManyEntries(b *testing.B) {
	spent, held := measure("Time with many entries", "ms"), measure("Peak memory with many entries", "MiB")
	interleave(5, []int{200, 2000}, func(n int) {
		home := rig.NewHome(b, rig.On(rig.Native))
		defer os.RemoveAll(home.State())
		entries := make([]string, n)
		for i := range entries {
			entries[i] = fmt.Sprintf(`"server-%d": {"command": "npx", "args": ["-y", "package-%d"], "env": {"TOKEN": "t"}}`, i, i)
		}
		home.Write(".cursor/mcp.json", `{"mcpServers": {`+strings.Join(entries, ",\n")+"}}")
		for _, args := range [][]string{{"sandbox-all", "--rewrite-only"}, {"scan", "--check"}} {
			// time's own small process stands between, as a child's peak would otherwise start from ours.
			began, name := time.Now(), fmt.Sprint(args[0], " ", n)
			result := home.Start(home.Command(rig.Need(b, "time"), append([]string{"-f", "%M", "-o", home.Path("peak"), home.CLI}, args...)...)).Wait()
			spent.add(name, millisecondsSince(began))
			var kilobytes float64
			if _, err := fmt.Sscan(home.Read("peak"), &kilobytes); err != nil || result.Code != 0 {
				b.Fatal(result)
			}
			held.add(name, kilobytes/1024)
		}
	})
	for _, f := range []*figures{spent, held} {
		f.print(target{"scan 2000", "scan 200", "at most 12"}, target{"sandbox-all 2000", "sandbox-all 200", "at most 12"})
	}
}

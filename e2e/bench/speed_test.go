//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

func BenchmarkLaunch(b *testing.B) {
	list := measure(b, "Launch to tool list, seen before", "ms", atMost(0.02, native, npx), atMost(0.02, container, npx))
	result := measure(b, "Launch to first result", "ms",
		atMost(1.05, native, bare), compare(copier, bare), atMost(0.6, native, srt), atMost(1, container, docker),
		compare(native, bareUncached), compare(container, dockerUncached), compare(nativeUnknown, bare))
	shuffled(31, contenders(b, rig.Everything, "", bare, bareUncached, copier, npx, srt, docker, dockerUncached, native, nativeUnknown, container), func(c contender) {
		began := time.Now()
		s := c.connect(b)
		list.addTime(c.name, began)
		s.echo()
		result.addTime(c.name, began)
		s.close()
	})
}

func BenchmarkSmallCall(b *testing.B) {
	f := measure(b, "A small call", "ms",
		atMost(1.25, native, bare), compare(copier, bare), compare(nativeUnknown, bare), atMost(1, container, docker),
		atMost(1.1, containerApart, dockerApart), compare(copierApart, dockerApart), compare(unknownApart, dockerApart),
		atMost(1.1, containerGVisor, dockerGVisor), compare(copierGVisor, dockerGVisor))
	timeCalls(b, f, contenders(b, rig.Everything, "", bare, copier, srt, docker, dockerApart, dockerGVisor, copierApart, copierGVisor,
		native, nativeUnknown, container, containerApart, unknownApart, containerGVisor), 60, 50, (*session).echo)
}

func BenchmarkLargeResult(b *testing.B) {
	// The server puts the text in its result twice.
	owner := rig.NewHome(b)
	file := owner.Write("files/large.txt", strings.Repeat(strings.Repeat("x", 63)+"\n", 4<<20/64))
	f := measure(b, "An 8 MiB result", "ms", compare(native, bare), compare(container, docker), compare(containerApart, dockerApart))
	timeCalls(b, f, contenders(b, rig.Filesystem, owner.Path("files"), bare, docker, dockerApart, native, container, containerApart), 10, 3, func(s *session) {
		if result := s.call("read_text_file", fmt.Sprintf(`{"path":%q}`, file)); len(result) < 8<<20 {
			b.Fatalf("the result has %d bytes", len(result))
		}
	})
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
	home := newHome(b, rig.On(rig.Native))
	command := []string{"node", home.Write("downloader.js", downloader), origin.URL}
	speed, calls := measure(b, "A 200 MB download", "MB/s", atLeast(0.8, native, bare), compare(container, bare)), measure(b, "A call during it", "ms")
	all := []contender{{bare, home, command}, sandboxed(b, native, home, command...), sandboxed(b, container, newHome(b, rig.On(rig.Container)), command...)}
	shuffled(15, all, func(c contender) {
		s := c.connect(b)
		defer s.close()
		s.echo() // which wakes it
		began := time.Now()
		for answer := s.call("start", "{}"); !strings.Contains(string(answer), fmt.Sprint(megabytes*1000*1000)); {
			if time.Sleep(2 * time.Millisecond); time.Since(began) > rig.Patience {
				b.Fatalf("%s did not finish the download", c.name)
			}
			asked := time.Now()
			answer = s.call("echo", "{}")
			calls.addTime(c.name, asked)
		}
		speed.add(c.name, megabytes/time.Since(began).Seconds())
	})
}

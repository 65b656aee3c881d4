//go:build linux

package e2e

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// crawlPage returns every screen that a link leads to.
func crawlPage(t *testing.T, page, cookie string) (all string) {
	link, seen := regexp.MustCompile(`<a [^>]*href="([a-z][^"#]*)`), map[string]bool{}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		_, _, screen := askPage(t, "GET", page+queue[0], "Cookie", cookie)
		all += screen
		for _, found := range link.FindAllStringSubmatch(screen, -1) {
			if next := html.UnescapeString(found[1]); !seen[next] && !strings.Contains(next, "span=") {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return all
}

func TestThePageHasNoSecretOfAnyKindOfEntry(t *testing.T) {
	t.Parallel()
	const secret = "Zq7hunter2Xk9w"
	config := strings.ReplaceAll(`{"mcpServers": {
		"env": {"command": "npx", "args": ["-y", "a"], "env": {"API_KEY": "SECRET"}},
		"database": {"command": "npx", "args": ["-y", "b", "postgres://me:SECRET@db.example.com/x"]},
		"git": {"command": "npx", "args": ["-y", "git+https://me:SECRET@git.example.com/c.git"]},
		"header": {"command": "npx", "args": ["-y", "mcp-remote", "https://example.com/mcp?key=SECRET", "--header", "Authorization: Bearer SECRET"]},
		"image": {"command": "docker", "args": ["run", "-i", "--rm", "-e", "TOKEN=SECRET", "example/d"]},
		"shell": {"command": "sh", "args": ["-c", "TOKEN=SECRET e | tee log"]},
		"remote": {"url": "https://example.com/mcp?key=SECRET", "headers": {"Authorization": "Bearer SECRET"}}
	}}`, "SECRET", secret)
	home := rig.NewHome(t)
	home.Write(cursorConfig, config)
	address, _ := servePage(t, home)
	origin, page, cookie := enterPage(t, address)

	sent := crawlPage(t, page, cookie)
	for _, name := range strings.Fields("env database git header image shell remote") {
		form := url.Values{"text": {config}, "server": {name}, "client": {"claude-code"}}
		_, _, preview := askPage(t, "POST", page+"add-preview?"+form.Encode(), "Cookie", cookie, "Origin", origin)
		if sent += preview; name == "remote" && strings.Contains(preview, "in a sandbox") {
			t.Errorf("a remote server has the preview %s", preview)
		}
	}
	home.Run("sandbox-all", "--rewrite-only") // some cannot be sandboxed
	policy := home.State("servers", "env.toml")
	home.Write(policy, "setup = 'login "+secret+"'\n"+home.Read(policy))
	sent += crawlPage(t, page, cookie)

	for _, shown := range []string{"To be sandboxed", "To be added", "To be taken out", "A setup command", "db.example.com", "Remote, not sandboxed"} {
		if !strings.Contains(sent, shown) {
			t.Errorf("no screen has %q", shown)
		}
	}
	for line := range strings.Lines(sent) {
		if strings.Contains(line, secret) {
			t.Errorf("the page is sent: %s", line)
		}
	}
}

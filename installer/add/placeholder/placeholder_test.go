package placeholder

import (
	"strings"
	"testing"
)

// check takes a value with each placeholder between « and ».
func check(t *testing.T, want string, find func(value string) []Span) {
	t.Helper()
	value := strings.NewReplacer("«", "", "»", "").Replace(want)
	got, next := "", 0
	for _, span := range find(value) {
		got, next = got+value[next:span.Start]+"«"+value[span.Start:span.End]+"»", span.End
	}
	if got += value[next:]; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInVariable(t *testing.T) {
	for _, line := range []string{
		"TOKEN «»", "TOKEN «<YOUR_TOKEN>»", "KEY «your-api-key-here»", "KEY «YOUR_API_KEY»", "KEY «${input:api-key}»", "KEY «${{ secrets.KEY }}»",
		"KEY «${API_KEY}»", "KEY «$API_KEY»", "KEY «{env:KEY}»", "KEY «{{api key}}»", "KEY «[YOUR-KEY]»", "KEY «{YOUR_KEY}»", "KEY «sk-...»", "KEY «...»",
		"KEY «ghp_xxxxxxxxxxxx»", "KEY «xoxb-your-bot-token»", "KEY «pat_****»", "KEY «changeme»", "KEY «REPLACE_WITH_KEY»", "KEY «INSERT_KEY_HERE»",
		"KEY «Your API key»", "ACME_API_KEY «ACME_API_KEY»", "ACME_API_KEY «api-key»", "KEY «xxx»", "SITE «https://your-company.example.net»",
		"MAIL «your.email@example.com»", `HEADERS {"Authorization": "Bearer «ntn_****»", "Version": "2"}`, "DB «postgres://user:password@localhost/db»",
		"DB postgres://«<user>»:«<password>»@localhost/db", "FILE «/path/to/memory.json»", "DB sqlite://«/path/to/db»", `DIR «C:\path\to\dir»`,
		// These are real.
		"KEY sk-4f9Qx2LmT8", "AUTH_MODE oauth", "AUTH_TYPE token", "LEVEL info", "FROM Ann <ann@example.com>", "URL https://api.example.com/v1?a=b",
		"PASSWORD pa$word", `JSON {"A": ["B"]}`, "SERVICE yourls", "DIR /srv/notes", "GLOB **/*.md", "ENV PRODUCTION",
	} {
		key, want, _ := strings.Cut(line, " ")
		check(t, want, func(value string) []Span { return InVariable(key, value) })
	}
}

func TestInArgument(t *testing.T) {
	for _, line := range []string{
		"pkg «/path/to/dir»", "pkg «/Users/username/Desktop»", "pkg «/ABSOLUTE/PATH/TO/PARENT/server.js»", "--directory «path/to/repo»", "pkg «/path/to/<name>/x»",
		"-v «/path/to/data»:/data", "--mount type=bind,src=«/home/user/notes»,dst=/notes", "--api-key «YOUR_API_KEY»", "pkg --api-key=«API_KEY»", "--key «»",
		"--mount type=bind,src=«/Users/username»,dst=«/Users/username»", "-v «/home/you»:/data",
		"--project «PROJECT_ID»", "pkg --token=«<token>»", "-e TOKEN=«your_token»", "--header Authorization: Bearer «${TOKEN}»", "pkg «...»",
		// These are real.
		"-e GITHUB_TOKEN", "--token-env ACME_TOKEN", "-y @acme/server@latest", "--with pkg<2,>=1", "pkg --replace-me", "--auth token", "pkg .", "pkg ~/notes",
		"run ./...", "pkg https://example.com/path/to/mcp",
	} {
		previous, want, _ := strings.Cut(line, " ")
		check(t, want, func(value string) []Span { return InArgument(previous, value) })
	}
}

package mcpsandbox_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheThreatModelNamesTestsThatExist(t *testing.T) {
	var tests strings.Builder
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		tests.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(read(t, "docs/threat-model.md"), -1)
	if len(named) == 0 {
		t.Fatal("it names none")
	}
	for _, name := range named {
		if !strings.Contains(tests.String(), "func "+name[1]+"(") {
			t.Errorf("there is no %s", name[1])
		}
	}
}

var (
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)`)
	unwanted = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	linked := map[string]bool{}
	for _, page := range append(pages, "README.md") {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			linked[target] = linked[target] || page == "README.md"
			if text := read(t, target); match[2] != "" && !slices.Contains(anchors(text), match[2]) {
				t.Errorf("%s links to %s#%s, which is no heading", page, target, match[2])
			}
		}
	}
	for _, page := range pages {
		if !linked[page] {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(unwanted.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Error(err)
	}
	return string(text)
}

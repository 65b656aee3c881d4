package secret

import (
	"regexp"
	"slices"
	"strings"

	"mcp-sandbox/internal/lazy"
)

const (
	stars = "***"
	// The end of a name that has one of the words in it.
	nameEnd = `(?:` + sureWords + `|` + likelyWords + `)[\w.-]*`
)

var (
	secretFlag   = lazy.Regexp(`(?i)^(-H|-k|--?[\w.-]*` + nameEnd + `)$`)
	onlyVariable = lazy.Regexp(`^\$\{[\w:]+\}$`)
	longWord     = lazy.Regexp(`[A-Za-z0-9]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

	// The one group of each of these is the secret.
	anyURLPassword = lazy.Regexp(`://[^/\s:@]*:([^\s]+)@`)
	anyQueryValue  = lazy.Regexp(`[?&][\w.-]+=([^&\s]{6,})`)
	namedField     = lazy.Regexp(`(?i)` + nameEnd + `\\?["']?\s*(?:=|:\s|:\\?["'])\s*\\?["']?([^"'\\;]+)`)
	optionInLine   = lazy.Regexp(`(?i)\s--?[\w.-]*` + nameEnd + `\s+(\S+)`)
	afterScheme    = lazy.Regexp(`(?i)\b(?:bearer|basic)\s+(\S+)`)
)

// Mask hides the secrets of a command that is to be shown whole: what Find returns, and each further part that may
// be one. A wrong guess here costs only that part of the command.
type Mask struct{ values []string }

// NewMask returns the mask for a command and its variables, which also have secrets at marks.
func NewMask(argv []string, env map[string]string, marks ...Mark) Mask {
	values := slices.DeleteFunc(append(Find(argv, env), Marked(marks, argv, env)...), onlyVariable().MatchString)
	slices.SortStableFunc(values, func(a, b string) int { return len(b) - len(a) })
	return Mask{values}
}

// Words returns a command with its secrets hidden.
func (m Mask) Words(command []string) []string {
	masked := make([]string, len(command))
	previous := ""
	for i, word := range command {
		key, _, assigns := strings.Cut(word, "=")
		switch {
		case onlyVariable().MatchString(word):
			masked[i] = word
		case secretFlag().MatchString(previous) && !strings.HasPrefix(word, "--"):
			masked[i] = stars
		case assigns && (previous == "--env" || previous == "-e"):
			masked[i] = key + "=" + stars
		default:
			masked[i] = m.word(word)
		}
		previous = word
	}
	return masked
}

// Message hides in text both the values that Find returns, and the words of command that Words would change.
func (m Mask) Message(text string, command []string) string {
	for i, masked := range m.Words(command) {
		if word := command[i]; masked != word && len(word) > len("true") {
			text = strings.ReplaceAll(text, word, masked)
		}
	}
	return m.withoutValues(text)
}

func (m Mask) word(word string) string {
	word = m.withoutValues(word)
	for _, pattern := range []*regexp.Regexp{anyURLPassword(), urlToken(), anyQueryValue(), namedField(), optionInLine(), afterScheme(), vendorKey()} {
		word = pattern.ReplaceAllStringFunc(word, func(match string) string {
			at := pattern.FindStringSubmatchIndex(match)
			return match[:at[2]] + stars + match[at[3]:]
		})
	}
	if strings.HasPrefix(word, "/") {
		return word
	}
	return longWord().ReplaceAllStringFunc(word, func(match string) string {
		if hasDigit(match) {
			return stars
		}
		return match
	})
}

func (m Mask) withoutValues(text string) string {
	for _, value := range m.values {
		text = strings.ReplaceAll(text, value, stars)
	}
	return text
}

package installer

import (
	"regexp"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
)

const hidden = "***"

const secretWord = `(?:key|token|secret|passw|pwd|auth|credential|header|cookie|bearer|dsn|\bpat\b|\bpass\b)`

var (
	secretFlag   = regexp.MustCompile(`(?i)^(-H|-k|--?[\w.-]*` + secretWord + `[\w.-]*)$`)
	onlyVariable = regexp.MustCompile(`^\$\{[\w:]+\}$`)
	// Each pattern's last group is the secret.
	secretParts = []*regexp.Regexp{
		regexp.MustCompile(`://[^/\s:@]*:([^\s]+)@`),
		regexp.MustCompile(`://([^/\s:@]{16,})@`),
		regexp.MustCompile(`[?&][\w.-]+=([^&\s]{6,})`),
		regexp.MustCompile(`(?i)` + secretWord + `[\w.-]*\\?["']?\s*(?:=|:\s|:\\?["'])\s*\\?["']?([^"'\\;]+)`),
		regexp.MustCompile(`(?i)\s--?[\w.-]*` + secretWord + `[\w.-]*\s+(\S+)`),
		regexp.MustCompile(`(?i)\b(?:bearer|basic)\s+(\S+)`),
		regexp.MustCompile(`\b((?:sk|pk|rk|gh[opsur]|github_pat|glpat|xox[a-z]|sbp|figd|ntn|hf)[-_][\w-]{8,})`),
	}
	longWord = regexp.MustCompile(`[A-Za-z0-9]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// masker hides an entry's secrets: the values that the bridge keeps out of logs, and since a whole command is shown
// here, every part of it that looks like a secret.
type masker struct{ values []string }

func (s *Server) masker() masker {
	m := masker{slices.DeleteFunc(launch.Secrets(s.Command, s.entry.Env), onlyVariable.MatchString)}
	slices.SortFunc(m.values, func(a, b string) int { return len(b) - len(a) })
	return m
}

// words returns a command with its secrets hidden.
func (m masker) words(command []string) []string {
	masked := make([]string, len(command))
	for i, word := range command {
		switch flag := command[max(i-1, 0)]; {
		case onlyVariable.MatchString(word):
			masked[i] = word
		case i > 0 && secretFlag.MatchString(flag) && !strings.HasPrefix(word, "--"):
			masked[i] = hidden
		case i > 0 && (flag == "--env" || flag == "-e") && strings.Contains(word, "="):
			masked[i] = word[:strings.Index(word, "=")+1] + hidden
		default:
			masked[i] = m.word(word)
		}
	}
	return masked
}

func (m masker) word(word string) string {
	word = m.text(word)
	for _, pattern := range secretParts {
		word = pattern.ReplaceAllStringFunc(word, func(match string) string {
			at := pattern.FindStringSubmatchIndex(match)
			return match[:at[2]] + hidden + match[at[3]:]
		})
	}
	if strings.HasPrefix(word, "/") {
		return word
	}
	return longWord.ReplaceAllStringFunc(word, func(match string) string {
		if strings.ContainsAny(match, "0123456789") {
			return hidden
		}
		return match
	})
}

// text hides the known values in a message.
func (m masker) text(text string) string {
	for _, value := range m.values {
		text = strings.ReplaceAll(text, value, hidden)
	}
	return text
}

// scrub hides in a message both the entry's variables and those of its arguments that words would hide.
func (s *Server) scrub(text string) string {
	if text == "" {
		return ""
	}
	m := s.masker()
	for i, masked := range m.words(s.entry.Command) {
		if word := s.entry.Command[i]; masked != word && len(word) > len("true") {
			text = strings.ReplaceAll(text, word, masked)
		}
	}
	return m.text(text)
}

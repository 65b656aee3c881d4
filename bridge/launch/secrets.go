package launch

import (
	"regexp"
	"slices"
	"strings"
)

var (
	secretName  = regexp.MustCompile(`(?i)token|secret|passw|pwd|key|auth|credential|cookie|header|(^|_)pat($|_)`)
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:([^/@\s]+)@`)
	urlQuery    = regexp.MustCompile(`[?&]([\w.-]+)=([^&#\s"']+)`)
	// One base64 key in 64 begins as a path does.
	base64Key = regexp.MustCompile(`^/[A-Za-z0-9+/]{31,}=*$`)
	opaque    = regexp.MustCompile(`^[\w+=][\w+=.-]{19,}$`)
)

// Secrets returns the values in a command and its variables that should reach no log or message.
func Secrets(argv []string, env map[string]string) []string {
	var found []string
	consider := func(name, value string, anyOpaque bool) {
		if m := urlPassword.FindStringSubmatch(value); m != nil {
			found = append(found, m[1])
		}
		for _, m := range urlQuery.FindAllStringSubmatch(value, -1) {
			if secretName.MatchString(m[1]) {
				found = append(found, m[2])
			}
		}
		if (secretName.MatchString(name) || anyOpaque && opaque.MatchString(value)) && !looksLikePath(value) {
			// "Authorization: Bearer x" is also quoted as just its last word.
			found = append(found, value, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	for key, value := range env {
		consider(key, value, true)
	}
	for i, arg := range argv {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case joined:
			consider(name, value, false)
			consider("", arg, false)
		case i > 0 && strings.HasPrefix(argv[i-1], "-") && !strings.Contains(argv[i-1], "=") && !strings.HasPrefix(arg, "-"):
			consider(argv[i-1], arg, false)
		default:
			consider("", arg, false)
		}
	}
	slices.Sort(found)
	// Masking a very short value would garble ordinary text and give the value away.
	return slices.DeleteFunc(slices.Compact(found), func(s string) bool { return len(s) < 6 })
}

func looksLikePath(value string) bool {
	mixed := strings.ContainsAny(value, "0123456789+") && strings.ToLower(value) != value
	return strings.HasPrefix(value, "/") && (!mixed || !base64Key.MatchString(value) || strings.Count(value, "/") > len(value)/10)
}

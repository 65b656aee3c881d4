package secret

import (
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"strings"

	"mcp-sandbox/internal/lazy"
)

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

	// A value needs this many letters and digits, or ordinary text would be taken for it.
	fewestHidden = 7
	// A vendor's prefix is kept only in front of this many more characters.
	shortestAfterPrefix = 16
)

var (
	vendorPrefix = lazy.Regexp(`^([a-z]{2,8}[-_]((pat|live|test|proj|dev|prod|ant|api|api\d\d)[-_])*|AIza|BSA|eyJ)`)
	uuid         = lazy.Regexp(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	word         = lazy.Regexp(`[A-Za-z0-9]+`)
)

// placeholder returns a stand-in with value's shape: its length, its vendor's prefix, its punctuation, and between
// that the same alphabets. Nothing else of value goes into it, so it is the same at each start, for servers that
// store it. As only letters and digits change, the two stay equally long however they are escaped.
func placeholder(key, value string) (string, error) {
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("it is not one word of printable ASCII")
	}
	prefix := vendorPrefix().FindString(value)
	if len(value)-len(prefix) < shortestAfterPrefix {
		prefix = ""
	}
	random, hidden := rand.NewChaCha8(sha256.Sum256([]byte(key))), 0
	fake := []byte(prefix + word().ReplaceAllStringFunc(value[len(prefix):], func(run string) string {
		hidden += len(run)
		letters, drawn := alphabet(run), make([]byte, len(run))
		for i := range drawn {
			drawn[i] = letters[random.Uint64()%uint64(len(letters))]
		}
		return string(drawn)
	}))
	if uuid().MatchString(value) {
		fake[14], fake[19] = '4', '8' // a version and a variant that validators accept
	}
	if hidden < fewestHidden {
		return "", errors.New("it is too short to be told from other text")
	}
	return string(fake), nil
}

// alphabet returns the smallest of the usual alphabets that spells run.
func alphabet(run string) string {
	for _, letters := range []string{digits, digits + lower[:6], digits + upper[:6], digits + lower, digits + upper} {
		if strings.Trim(run, letters) == "" {
			return letters
		}
	}
	return digits + lower + upper
}

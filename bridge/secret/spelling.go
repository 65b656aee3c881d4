package secret

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"strings"
)

// Spellings returns the usual ways to write a value within other text. Each gives a secret and its placeholder the
// same length.
func Spellings() []func(string) string {
	spellings := []func(string) string{
		func(s string) string { return s },
		strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace,
		strings.NewReplacer(`\`, `\\`, `"`, `\"`, `/`, `\/`).Replace,
		func(s string) string {
			quoted, _ := json.Marshal(s)
			return string(quoted[1 : len(quoted)-1])
		},
		strings.NewReplacer(`+`, `\u002B`).Replace,
		strings.NewReplacer(`=`, `\u003d`).Replace,
		html.EscapeString,
		url.QueryEscape,
		url.PathEscape,
		func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "%2F", "/") },
		func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
		func(s string) string { return hex.EncodeToString([]byte(s)) },
		func(s string) string { return strings.Join(strings.Split(s, ""), "\x00") }, // UTF-16, in either byte order
	}
	for offset := range 3 {
		spellings = append(spellings, inBase64(base64.RawStdEncoding, offset), inBase64(base64.RawURLEncoding, offset))
	}
	return spellings
}

// inBase64 spells a value that starts offset bytes into a group of three. It leaves out the first and the last
// character where they also hold bits of the value's neighbours.
func inBase64(encoding *base64.Encoding, offset int) func(string) string {
	return func(s string) string {
		text := encoding.EncodeToString(append(make([]byte, offset), s...))
		return text[(offset*8+5)/6 : (offset+len(s))*8/6]
	}
}

package document

import (
	"errors"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ParseEnv reads a file of KEY=VALUE lines. With expand, $NAME in a value is an earlier line's.
func ParseEnv(raw []byte, expand bool) (map[string]string, error) {
	const dollar = "\uf8f1" // of Unicode's private use, as the parser always expands
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if !expand {
		text = strings.ReplaceAll(text, "$", dollar)
	}
	variables, err := godotenv.Unmarshal(text)
	if err != nil { // its text quotes the file, secrets and all
		return nil, errors.New("not lines of KEY=VALUE")
	}
	delete(variables, "")
	for key, value := range variables {
		variables[key] = strings.ReplaceAll(value, dollar, "$")
	}
	return variables, nil
}

package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

// ReadTOML decodes a stored file into v, which must have a "format" key. It refuses a format above newest,
// and unknown keys, so that a typing slip never widens a sandbox. A missing file gives fs.ErrNotExist.
func ReadTOML(path string, newest int, v any) error {
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct {
		Format int `toml:"format"`
	}
	if toml.NewDecoder(asUTF8(raw)).Decode(&head) == nil && head.Format > newest {
		return errNewer(path, head.Format)
	}
	return hint.With(DecodeTOML(path, raw, v), "correct that file")
}

// DecodeTOML decodes the content of the file at path into v. It refuses unknown keys, and its error has the line.
func DecodeTOML(path string, raw []byte, v any) error {
	if err := toml.NewDecoder(asUTF8(raw)).DisallowUnknownFields().Decode(v); err != nil {
		return locate(path, err)
	}
	return nil
}

func asUTF8(raw []byte) io.Reader {
	return transform.NewReader(bytes.NewReader(raw), unicode.BOMOverride(transform.Nop))
}

func locate(path string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: unknown key %s", path, line, strings.Join(first.Key(), "."))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("%s:%d: %s", path, line, cause(bad))
	}
	return fmt.Errorf("%s: %w", path, err)
}

var mismatch = lazy.Regexp(`cannot decode TOML (.+?) into .*?(\[\]|\b(?:bool|string)$)`)

// cause words the commonest mistakes of type, for which the decoder names a type of Go.
func cause(bad *toml.DecodeError) string {
	m := mismatch().FindStringSubmatch(bad.Error())
	if m == nil || len(bad.Key()) == 0 {
		return strings.TrimPrefix(bad.Error(), "toml: ")
	}
	wanted := map[string]string{"[]": "a list in [ ]", "bool": "true or false", "string": "text in quotes"}[m[2]]
	return fmt.Sprintf("%s takes %s, not a TOML %s", strings.Join(bad.Key(), "."), wanted, m[1])
}

// WriteTOML stores v atomically, unless the file already says the same.
func WriteTOML(path string, v any) error {
	data, err := toml.Marshal(v)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return atomicfile.Write(path, data)
}

// Package document reads JSON, JSON with comments, TOML and YAML into one tree that remembers where each value is
// written, and changes single values while keeping every other byte.
package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxDepth bounds nesting, since the parsers recurse.
const maxDepth = 200

// Syntax is a file format.
type Syntax int

// The formats. JSON admits comments and trailing commas.
const (
	JSON Syntax = iota
	TOML
	YAML
)

// Doc is a parsed file. It is not safe for concurrent use.
type Doc struct {
	Root *Value // always a table
	// Relaxed says that a JSON file has comments or trailing commas.
	Relaxed bool

	syntax   Syntax
	raw      []byte
	charset  charset
	text     string // raw as UTF-8; all offsets are into this
	newlines []int  // filled by the first Line
}

// Error is a fault at a line. It quotes no value, since values may be secrets.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Cause) }

func errorAt(text string, offset int, cause string) *Error {
	return &Error{Line: 1 + strings.Count(text[:offset], "\n"), Cause: cause}
}

func tooDeep(text string, offset int) *Error {
	return errorAt(text, offset, fmt.Sprintf("nested more than %d deep", maxDepth))
}

// Parse reads a file's bytes. An empty file is an empty table. The error is an *Error.
func Parse(raw []byte, syntax Syntax) (*Doc, error) {
	d := &Doc{syntax: syntax, raw: raw, charset: charsetOf(raw)}
	var err error
	if d.text, err = d.charset.decode(raw); err != nil {
		return nil, &Error{Line: 1, Cause: err.Error()}
	}
	switch syntax {
	case TOML:
		d.Root, err = parseTOML(d.text)
	case YAML:
		d.Root, err = parseYAML(d.text)
	default:
		d.Root, d.Relaxed, err = parseJSON(d.text)
	}
	if located, ok := errors.AsType[*Error](err); ok {
		located.nameLookalike(d.text)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Decode returns a file's text, in whichever of the encodings that Parse reads it is stored.
func Decode(raw []byte) (string, error) { return charsetOf(raw).decode(raw) }

// Sniff tells the syntax of a file whose name does not.
func Sniff(raw []byte) Syntax {
	text, _ := charsetOf(raw).decode(raw)
	if text = strings.TrimSpace(text); text == "" || text[0] == '{' || text[0] == '/' {
		return JSON
	}
	return TOML
}

// Encoding names the file's encoding, or is empty for plain UTF-8.
func (d *Doc) Encoding() string { return d.charset.name }

// Line returns the line on which v, or its key, is first written.
func (d *Doc) Line(v *Value) int {
	if d.newlines == nil {
		d.newlines = []int{}
		for i := range len(d.text) {
			if d.text[i] == '\n' {
				d.newlines = append(d.newlines, i)
			}
		}
	}
	before, _ := slices.BinarySearch(d.newlines, max(v.name.start, v.at.start))
	return 1 + before
}

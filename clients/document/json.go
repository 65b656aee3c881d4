package document

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
)

func parseJSON(text string) (root *Value, relaxed bool, err error) {
	empty, err := checkDepth(text)
	if err != nil || empty {
		return &Value{kind: Table}, false, err
	}
	standard := text
	if !json.Valid([]byte(text)) {
		// Comments and trailing commas become spaces, so offsets hold. The newline ends a comment on the last line.
		blanked, err := hujson.Standardize([]byte(text + "\n"))
		if err != nil {
			return nil, false, jsonError(text, err)
		}
		standard, relaxed = string(blanked), true
	}
	root = &Value{}
	body := strings.TrimSpace(standard)
	root.fillJSON(gjson.Parse(body), strings.Index(standard, body[:1]))
	if root.kind != Table {
		return nil, false, errorAt(text, root.at.start, "the top level is not an object")
	}
	return root, relaxed, nil
}

// checkDepth runs before the parser, which would recurse without limit. It also tells whether text holds no value.
func checkDepth(text string) (empty bool, err error) {
	depth, empty := 0, true
	for i := skipBlank(text, 0, JSON); i < len(text); i = skipBlank(text, i+1, JSON) {
		empty = false
		switch text[i] {
		case '{', '[':
			if depth++; depth > maxDepth {
				return false, tooDeep(text, i)
			}
		case '}', ']':
			depth--
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
	return empty, nil
}

func jsonError(text string, err error) *Error {
	line, column := 1, 0
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column)
	_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
	switch {
	case strings.HasPrefix(cause, `invalid literal: "`):
		cause = `a string holds a line break or a lone backslash (write \\ in paths)`
	case strings.HasPrefix(cause, "invalid literal"):
		cause = "a word is not in double quotes"
	case strings.HasSuffix(cause, "unexpected EOF"):
		cause = "the file ends too early"
	}
	return &Error{Line: min(line, 1+strings.Count(text, "\n")), Cause: cause}
}

func (v *Value) fillJSON(r gjson.Result, start int) {
	v.at, v.text = span{start, start + len(r.Raw)}, r.Raw
	switch {
	case r.Type == gjson.String:
		v.kind, v.text = String, r.Str
	case r.Type == gjson.Null:
		v.kind = Null
	case r.IsArray():
		v.kind = Array
	case r.IsObject():
		v.kind = Table
	default:
		v.kind = Scalar
	}
	v.children, v.byKey, v.load = nil, nil, nil
	if v.kind == Array || v.kind == Table {
		v.load = v.loadJSON
	}
}

func (v *Value) loadJSON() {
	after := 0
	gjson.Parse(v.text).ForEach(func(key, r gjson.Result) bool {
		start := v.at.start + r.Index
		if v.kind == Array {
			item := &Value{}
			item.fillJSON(r, start)
			v.children = append(v.children, item)
			return true
		}
		child := v.member(key.Str)
		child.fillJSON(r, start)
		child.name = span{v.at.start + key.Index, v.at.start + key.Index + len(key.Raw)}
		child.pair = pair{span: span{child.name.start, child.at.end}, braced: true, after: after}
		after = child.at.end
		return true
	})
}

package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// NewTable returns a table that can be added to a file. Its values may be another file's, of any syntax.
func NewTable(key string, values ...*Value) *Value {
	table := &Value{Key: key, kind: Table, byKey: map[string]*Value{}}
	for _, v := range values {
		if v.Kind() > Null { // TOML has no null
			table.children, table.byKey[v.Key] = append(table.children, v), v
		}
	}
	return table
}

// NewList returns a list of strings.
func NewList(key string, items ...string) *Value {
	list := &Value{Key: key, kind: Array}
	for _, item := range items {
		list.children = append(list.children, NewString("", item))
	}
	return list
}

// NewString returns a string. One without a key is an item for a list.
func NewString(key, text string) *Value { return &Value{Key: key, kind: String, text: text} }

// NewScalar returns a number or a boolean.
func NewScalar(key, spelling string) *Value { return &Value{Key: key, kind: Scalar, text: spelling} }

// Bytes returns the file's content.
func (d *Doc) Bytes() []byte { return d.raw }

// Blank reports whether the file has no top level written: no braces in JSON, and no key in TOML.
func (d *Doc) Blank() bool { return d.Root.at == span{} && len(d.Root.Children()) == 0 }

// Add returns the file with v at the end of the table at keys, or of the list if v has no key. It makes what is missing
// on the way there. It only inserts text, and Remove takes out exactly that.
func (d *Doc) Add(keys []string, v *Value) (*Doc, error) {
	for len(keys) > 0 && d.Root.Get(keys...) == nil {
		last := len(keys) - 1
		if v.Key == "" {
			v = &Value{Key: keys[last], kind: Array, children: []*Value{v}}
		} else {
			v = NewTable(keys[last], v)
		}
		keys = keys[:last]
	}
	into := d.Root.Get(keys...)
	var splices []splice
	switch {
	case v.Key == "" && into.kind != Array:
		return nil, &Error{Line: d.Line(into), Cause: fmt.Sprintf("%q is not a list", into.Key)}
	case v.Key != "" && into.kind != Table:
		return nil, &Error{Line: d.Line(into), Cause: fmt.Sprintf("%q is not a table", into.Key)}
	case into.Get(v.Key) != nil:
		return nil, &Error{Line: d.Line(into.Get(v.Key)), Cause: fmt.Sprintf("%q is there already", v.Key)}
	case d.syntax == YAML && (into.indented || d.Blank()):
		splices = []splice{d.addIndented(into, v)}
	case into.at != span{}:
		splices = d.addBetweenBrackets(into, v)
	case d.syntax == TOML:
		splices = []splice{d.addUnderHeader(keys, v)}
	default:
		splices = []splice{{with: d.write(NewTable("", v), d.newline()) + d.newline()}}
	}
	after, err := d.with(splices)
	if err != nil {
		return nil, err
	}
	// Not by its key, which an item lacks.
	children := after.Root.Get(keys...).Children()
	if len(children) == 0 || !Equal(children[len(children)-1], v) || !equalWithout(after.Root, d.Root, children[len(children)-1]) {
		return nil, errNotAsMeant
	}
	return after, nil
}

// with returns the file with splices made.
func (d *Doc) with(splices []splice) (*Doc, error) {
	after, err := d.rewritten(splices)
	if err != nil {
		return nil, err
	}
	if after.Relaxed && !d.Relaxed && !d.Blank() {
		return nil, errNotAsMeant
	}
	return after, nil
}

// addBetweenBrackets writes v in the manner of the value before it. A comment stays on that one's line.
func (d *Doc) addBetweenBrackets(into, v *Value) []splice {
	insert := func(at int, text string) splice { return splice{span{at, at}, text} }
	written := into.written()
	if len(written) == 0 {
		closing := d.closing(into)
		if closing == "" {
			return []splice{insert(into.at.start+1, d.writePair(v, ""))}
		}
		lead := closing + d.indentUnit()
		return []splice{insert(into.at.start+1, lead+d.writePair(v, lead)+closing)}
	}
	last := written[len(written)-1]
	lead := d.indentAt(last.start)
	text := cmp.Or(lead, " ") + d.writePair(v, lead)
	at, comma := last.end, []splice{insert(last.end, ",")}
	if next := skipBlank(d.text, at, d.syntax); d.text[next] == ',' {
		at, comma, text = next+1, nil, text+","
	}
	end, _ := d.lineEnd(at)
	if rest := strings.TrimSpace(d.text[at:end]); lead != "" && (strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "#")) {
		at = end
	}
	return append(comma, insert(at, text))
}

// addIndented writes v on a line of its own, after the last of a YAML table that has no brackets.
func (d *Doc) addIndented(into, v *Value) splice {
	if d.Blank() {
		return splice{with: d.writePair(v, "") + d.newline()}
	}
	end := yamlLineEnd(d.text, into.at.end)
	indent := strings.TrimLeft(d.indentAt(into.children[0].name.start), "\r\n")
	return splice{span{end, end}, d.newline() + indent + d.writePair(v, "")}
}

// closing returns the line break and indentation for the closing bracket of v, or "" if v is to stay on one line.
func (d *Doc) closing(v *Value) string {
	switch {
	case d.syntax != JSON:
		return ""
	case v == d.Root:
		return d.newline()
	}
	return d.indentAt(v.pair.start)
}

// addUnderHeader writes a TOML table at the end of the file, where it takes no other table's keys.
func (d *Doc) addUnderHeader(keys []string, v *Value) splice {
	keys = append(slices.Clone(keys), v.Key)
	for len(v.Children()) == 1 && v.children[0].kind == Table {
		v = v.children[0]
		keys = append(keys, v.Key)
	}
	for i, key := range keys {
		keys[i] = d.writeKey(key)
	}
	lines := []string{"", "", "[" + strings.Join(keys, ".") + "]"}
	for _, child := range v.Children() {
		lines = append(lines, d.writePair(child, ""))
	}
	if d.text == "" {
		lines = append(lines[2:], "")
	}
	at := d.beforeNewline(len(d.text))
	return splice{span{at, at}, strings.Join(lines, d.newline())}
}

// beforeNewline returns the start of the line break that ends at offset, or offset if none does.
func (d *Doc) beforeNewline(offset int) int {
	if before, ok := strings.CutSuffix(d.text[:offset], "\n"); ok {
		return len(strings.TrimSuffix(before, "\r"))
	}
	return offset
}

func (d *Doc) newline() string {
	_, newline := d.lineEnd(0)
	return newline
}

func (d *Doc) indentUnit() string {
	if children := d.Root.Children(); len(children) > 0 {
		return cmp.Or(strings.TrimLeft(d.indentAt(children[0].pair.start), "\r\n"), "  ")
	}
	return "  "
}

func (d *Doc) writeKey(key string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if d.syntax == TOML && key != "" && strings.Trim(key, plain) == "" {
		return key
	}
	return d.quote(key)
}

// writePair spells v after its key, if it has one.
func (d *Doc) writePair(v *Value, lead string) string {
	switch {
	case v.Key == "":
		return d.write(v, lead)
	case d.syntax == TOML:
		return d.writeKey(v.Key) + " = " + d.write(v, "")
	}
	return d.writeKey(v.Key) + ": " + d.write(v, lead)
}

// write spells v. lead is the line break and indentation of its line, or "" to keep it on that line.
func (d *Doc) write(v *Value, lead string) string {
	inner := ""
	if lead != "" && v.kind == Table {
		inner = lead + d.indentUnit()
	}
	var parts []string
	for _, child := range v.Children() {
		parts = append(parts, d.writePair(child, inner))
	}
	switch {
	case v.kind == String:
		return d.quote(v.text)
	case v.kind == Array:
		return "[" + strings.Join(parts, ", ") + "]"
	case v.kind != Table:
		return v.text
	case inner == "" || len(parts) == 0:
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "{" + inner + strings.Join(parts, ","+inner) + lead + "}"
}

package document

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

func parseTOML(text string) (*Value, error) {
	data := []byte(text)
	b := tomlBuilder{text: text, root: &Value{kind: Table}}
	table, depth := b.root, 1
	var p unstable.Parser
	for p.Reset(data); b.err == nil && p.NextExpression(); {
		if node := p.Expression(); node.Kind == unstable.KeyValue {
			b.pair(table, depth, node, pair{})
		} else {
			table, depth = b.header(node)
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	// The parser checks only the grammar. Decoding also finds keys and tables that are defined twice.
	var decoded any
	if err := toml.Unmarshal(data, &decoded); err != nil {
		line := 1
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = located.Position()
		}
		return nil, &Error{Line: line, Cause: strings.TrimPrefix(err.Error(), "toml: ")}
	}
	return b.root, nil
}

// tomlBuilder folds every spelling of a table (headers, dotted keys, inline tables) into one tree.
type tomlBuilder struct {
	text string
	root *Value
	err  *Error
}

func spanOf(n *unstable.Node) span {
	return span{int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)}
}

// descend follows a dotted key, calling created for each value that it names for the first time.
func (b *tomlBuilder) descend(v *Value, depth int, keys unstable.Iterator, created func(*Value)) (*Value, int) {
	for keys.Next() {
		if v.kind == Array && len(v.children) > 0 {
			v = v.children[len(v.children)-1]
		}
		if depth > maxDepth {
			b.err = tooDeep(b.text, spanOf(keys.Node()).start)
			break
		}
		depth++
		if v = v.member(string(keys.Node().Data)); v.kind == Absent {
			v.kind, v.name = Table, spanOf(keys.Node())
			created(v)
		}
	}
	return v, depth
}

func (b *tomlBuilder) header(node *unstable.Node) (*Value, int) {
	var at span
	for keys := node.Key(); keys.Next(); {
		if at.end = spanOf(keys.Node()).end; at.start == 0 {
			at.start = spanOf(keys.Node()).start
		}
	}
	at = span{strings.LastIndexByte(b.text[:at.start], '['), at.end + strings.IndexByte(b.text[at.end:], ']') + 1}
	if node.Kind == unstable.ArrayTable {
		at = span{at.start - 1, at.end + 1}
	}
	table, depth := b.descend(b.root, 1, node.Key(), func(v *Value) { v.header = at })
	if node.Kind == unstable.ArrayTable {
		item := &Value{kind: Table}
		table.kind, table.children = Array, append(table.children, item)
		table = item
	}
	table.header, table.headed = at, true
	return table, depth
}

func (b *tomlBuilder) pair(table *Value, depth int, node *unstable.Node, written pair) {
	written.span = spanOf(node)
	v, depth := b.descend(table, depth, node.Key(), func(v *Value) { v.pair = written })
	var keyEnd int
	for keys := node.Key(); keys.Next(); {
		keyEnd = spanOf(keys.Node()).end
	}
	equals := skipBlank(b.text, keyEnd, TOML)
	b.fill(v, depth, node.Value(), skipBlank(b.text, equals+1, TOML))
}

// fill reads the value that begins at start. The parser gives no range for arrays, so their ends are found here.
func (b *tomlBuilder) fill(v *Value, depth int, node *unstable.Node, start int) {
	switch node.Kind {
	case unstable.String:
		v.kind, v.text, v.at = String, string(node.Data), spanOf(node)
		return
	case unstable.Array:
		v.kind = Array
	case unstable.InlineTable:
		v.kind = Table
	default:
		v.kind, v.text, v.at = Scalar, string(node.Data), span{start, start + len(node.Data)}
		return
	}
	if depth > maxDepth {
		b.err = tooDeep(b.text, start)
	}
	next, after := skipBlank(b.text, start+1, TOML), 0
	for children := node.Children(); b.err == nil && children.Next(); {
		if v.kind == Array {
			item := &Value{}
			b.fill(item, depth+1, children.Node(), next)
			v.children, after = append(v.children, item), item.at.end
		} else {
			b.pair(v, depth, children.Node(), pair{braced: true, after: after})
			after = spanOf(children.Node()).end
		}
		if next = skipBlank(b.text, after, TOML); strings.HasPrefix(b.text[next:], ",") {
			next = skipBlank(b.text, next+1, TOML)
		}
	}
	v.at = span{start, min(next+1, len(b.text))}
}

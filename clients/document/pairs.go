package document

import (
	"slices"
	"strings"
)

// add writes new pairs after anchor, in its manner: its indentation, and the dotted keys before its own.
func (e *tableEditor) add(anchor *Value, pairs []string) []splice {
	if len(pairs) == 0 {
		return nil
	}
	insert := func(at int, lead string) []splice {
		return []splice{{span{at, at}, lead + strings.Join(pairs, lead)}}
	}
	if anchor == nil {
		header := e.table.header
		end, newline := e.lineEnd(header.end)
		switch {
		case e.table.headed:
			return insert(end, newline)
		case e.table.Implied():
			lines := slices.Concat([]string{e.text[header.start:e.table.name.end] + "]"}, pairs, []string{""})
			return []splice{{span{header.start, header.start}, strings.Join(lines, newline)}}
		}
		at := e.table.at.start + 1
		return []splice{{span{at, at}, strings.Join(pairs, ", ")}}
	}
	indent, dotted := e.indentAt(anchor.pair.start), e.text[anchor.pair.start:anchor.name.start]
	if anchor.pair.braced {
		if indent == "" {
			indent = " "
		}
		return insert(anchor.pair.end, ","+indent+dotted)
	}
	end, newline := e.lineEnd(anchor.pair.end)
	return insert(end, newline+strings.TrimLeft(indent, "\r\n")+dotted)
}

// remove takes out pairs with what add put before them.
func (e *tableEditor) remove(values []*Value, imply bool) []splice {
	slices.SortFunc(values, func(a, b *Value) int { return a.pair.start - b.pair.start })
	if whole, ok := e.headerAndPairs(values); ok && imply {
		return []splice{{span: whole}}
	}
	var splices []splice
	front := 0 // the end of the removed pairs that open the braces
	for _, v := range values {
		p := v.pair
		switch {
		case !p.braced:
			if end, _ := e.lineEnd(p.end); bare(e.text[p.end:end]) {
				p.start -= len(e.indentAt(p.start))
			}
			splices = append(splices, splice{span: p.span})
		case p.after == front:
			splices, front = append(splices, e.cutWithComma(p.span)...), p.end
		case bare(e.text[p.after:p.start]):
			splices = append(splices, splice{span: span{p.after, p.end}})
		default:
			comma := skipBlank(e.text, p.after, e.syntax)
			splices = append(splices, splice{span: span{comma, comma + 1}}, splice{span: p.span})
		}
	}
	return splices
}

// headerAndPairs returns the lines of a TOML table that has only these pairs, and another header right after them.
func (e *tableEditor) headerAndPairs(values []*Value) (span, bool) {
	end := e.table.header.end
	for _, v := range values {
		if !e.table.headed || v.pair.start < end || !bare(e.text[end:v.pair.start]) {
			return span{}, false
		}
		end = v.pair.end
	}
	next := skipBlank(e.text, end, e.syntax)
	ok := len(values) > 0 && len(e.table.Children()) > len(values) &&
		strings.HasPrefix(e.text[next:], "[") && bare(e.text[end:next])
	return span{e.table.header.start, next}, ok
}

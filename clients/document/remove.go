package document

import (
	"errors"
	"slices"
	"strings"
)

// Remove returns the file without the value at keys, however that has come to be laid out. With no keys it takes the
// braces from a JSON file that has nothing in them.
func (d *Doc) Remove(keys ...string) (*Doc, error) {
	if len(keys) == 0 {
		if d.Blank() || d.syntax == YAML || len(d.Root.Children()) > 0 || !bare(d.text[d.Root.at.start+1:d.Root.at.end-1]) {
			return d, nil
		}
		return d.with([]splice{{span: span{d.Root.at.start, d.afterNewline(d.Root.at.end)}}})
	}
	count := len(d.Root.Get(keys[:len(keys)-1]...).Children())
	return d.without(keys[:len(keys)-1], func(from *Value) *Value {
		if from.Kind() == Array && len(from.Children()) < count {
			return nil // the next item has its number now
		}
		return from.Get(keys[len(keys)-1])
	})
}

// RemoveItem returns the file without a string of the list at keys.
func (d *Doc) RemoveItem(keys []string, text string) (*Doc, error) {
	count := len(d.Root.Get(keys...).Children())
	return d.without(keys, func(from *Value) *Value {
		for _, item := range slices.Backward(from.Children()) {
			if from.kind == Array && len(from.children) == count && isString(item, text) {
				return item
			}
		}
		return nil
	})
}

// without cuts what find returns from the value at keys. TOML can spread a table over many lines, which go last first.
func (d *Doc) without(keys []string, find func(from *Value) *Value) (after *Doc, err error) {
	if d.syntax == YAML {
		return nil, errors.New("whole values cannot be removed from YAML")
	}
	gone := find(d.Root.Get(keys...))
	for after = d; ; {
		from := after.Root.Get(keys...)
		v := find(from)
		if v == nil {
			break
		}
		if after, err = after.with(after.cutLast(from, v)); err != nil {
			return nil, err
		}
	}
	if !equalWithout(d.Root, after.Root, gone) {
		return nil, errNotAsMeant
	}
	return after, nil
}

// cutLast removes the last pair, item or header of v, which is in from.
func (d *Doc) cutLast(from, v *Value) []splice {
	parts := v.parts()
	last := slices.MaxFunc(parts, func(a, b span) int { return a.start - b.start })
	if from.at != (span{}) {
		return d.cutBetweenBrackets(from, last)
	}
	blanks := 1
	if d.text[last.start] == '[' {
		blanks = 2
	}
	last.start = len(strings.TrimRight(d.text[:last.start], " \t"))
	last.end, _ = d.lineEnd(last.end)
	first := last.start == 0
	for range blanks {
		if last.start = d.beforeNewline(last.start); first {
			last.end = d.afterNewline(last.end)
		}
	}
	return []splice{{span: last}}
}

// cutBetweenBrackets removes a pair or an item, with the space before it and one comma.
func (d *Doc) cutBetweenBrackets(from *Value, part span) []splice {
	written := from.written()
	i, previous := slices.Index(written, part), from.at.start+1
	if i > 0 {
		previous = written[i-1].end
	}
	cut, lead := part, d.indentAt(part.start)
	var comma []splice
	if next := skipBlank(d.text, part.end, d.syntax); d.text[next] == ',' {
		comma = []splice{{span: span{next, next + 1}}}
	} else if i > 0 {
		next = skipBlank(d.text, previous, d.syntax)
		comma = []splice{{span: span{next, next + 1}}}
	}
	end, _ := d.lineEnd(part.end)
	switch {
	case lead == "":
		cut.start -= len(d.text[:part.start]) - len(strings.TrimSuffix(d.text[:part.start], " "))
	case bare(d.text[part.end:end]) || !d.endsInComment(previous, part.start-len(lead)):
		cut.start -= len(lead)
	}
	if closing := d.closing(from); len(written) == 1 && lead != "" && strings.HasPrefix(d.text[cut.end:], closing) {
		cut.end += len(closing)
	}
	return append(comma, splice{span: cut})
}

// endsInComment reports whether the last line of a gap between values may have a comment that runs to its end.
func (d *Doc) endsInComment(start, end int) bool {
	line := d.text[start+strings.LastIndexByte(d.text[start:end], '\n')+1 : end]
	return strings.Contains(line, "//") || strings.Contains(line, "#")
}

func (d *Doc) afterNewline(offset int) int {
	for _, newline := range []string{"\r\n", "\n"} {
		if strings.HasPrefix(d.text[offset:], newline) {
			return offset + len(newline)
		}
	}
	return offset
}

// written returns the pairs or items between v's brackets, in the file's order.
func (v *Value) written() (spans []span) {
	for _, child := range v.Children() {
		spans = append(spans, child.parts()...)
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	return spans
}

// parts returns the pairs, items and headers that make up v. Only a TOML table has several.
func (v *Value) parts() []span {
	switch {
	case v.at == span{} && v.headed:
		return append(v.written(), v.header)
	case v.at == span{}:
		return v.written()
	case v.pair.end > 0:
		return []span{v.pair.span}
	}
	return []span{v.at}
}

// equalWithout reports whether more, but for its value extra, says the same as less.
func equalWithout(more, less, extra *Value) bool {
	if more.Kind() != less.Kind() || more.Text() != less.Text() {
		return false
	}
	// A JSON value that was never opened does not hold extra, and its source can stand for it.
	if more.load != nil && more.text == less.text {
		return true
	}
	rest := slices.DeleteFunc(slices.Clone(more.Children()), func(v *Value) bool { return v.onlyHolds(extra) && (v == extra || less.Get(v.Key) == nil) })
	return slices.EqualFunc(rest, less.Children(), func(a, b *Value) bool {
		if less.kind == Table {
			b = less.Get(a.Key) // TOML's tables come in the order of their first headers
		}
		return equalWithout(a, b, extra)
	})
}

// onlyHolds reports whether v is inner, or a TOML table that exists only through inner's name.
func (v *Value) onlyHolds(inner *Value) bool {
	return v == inner || v.at == span{} && !v.headed && len(v.children) == 1 && v.children[0].onlyHolds(inner)
}

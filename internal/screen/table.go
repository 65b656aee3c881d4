package screen

import (
	"slices"
	"strings"

	"mcp-sandbox/internal/plain"
)

const (
	gutter = 2
	roomy  = 24 // spare columns go before another is squeezed below this
)

// Table lines up cells. Where a terminal is too narrow, the widest columns shrink and their cells wrap.
type Table struct {
	screen  Screen
	columns []column
	rows    []row
	headed  bool
}

type column struct {
	title                      string
	width                      int // of its widest cell so far
	coloured, spare, cut, fold bool
}

type row struct {
	tone  Tone
	cells []string
	note  string
}

// Table starts a table with these titles.
func (s Screen) Table(titles ...string) *Table {
	t := &Table{screen: s}
	for _, title := range titles {
		t.columns = append(t.columns, column{title: title})
	}
	return t
}

// Headless leaves the titles out.
func (t *Table) Headless() *Table {
	t.headed = true
	return t
}

// Colour names the columns that get their row's tone.
func (t *Table) Colour(titles ...string) *Table {
	return t.mark(titles, func(c *column) { c.coloured = true })
}

// Spare names the columns that a narrow terminal may go without. The last goes first.
func (t *Table) Spare(titles ...string) *Table {
	return t.mark(titles, func(c *column) { c.spare = true })
}

// Cut names the columns whose cells end in an ellipsis, and do not wrap.
func (t *Table) Cut(titles ...string) *Table { return t.mark(titles, func(c *column) { c.cut = true }) }

// Fold names the columns of long text. Unless the whole table fits, their cells go below their rows, under the title.
// A cell that is only "-" is then left out.
func (t *Table) Fold(titles ...string) *Table {
	return t.mark(titles, func(c *column) { c.fold = true })
}

func (t *Table) mark(titles []string, set func(*column)) *Table {
	for i, c := range t.columns {
		if slices.Contains(titles, c.title) {
			set(&t.columns[i])
		}
	}
	return t
}

// Add adds a row. Cells beyond the last column are left out.
func (t *Table) Add(tone Tone, cells ...string) {
	r := row{tone: tone, cells: make([]string, len(t.columns))}
	for i, cell := range cells[:min(len(cells), len(t.columns))] {
		r.cells[i] = plain.Line(cell)
	}
	t.rows = append(t.rows, r)
}

// Note adds a remark on the latest row: below it on a terminal, and elsewhere as a row that has only its last cell.
func (t *Table) Note(text string) {
	if text != "" && t.screen.Terminal() {
		t.rows[len(t.rows)-1].note = text
	} else if text != "" {
		t.Add(Plain, append(make([]string, len(t.columns)-1), text)...)
	}
}

// Empty reports whether Flush would print nothing.
func (t *Table) Empty() bool { return len(t.rows) == 0 }

// Flush prints the rows that were added since the last Flush. The titles come once, and columns never get narrower
// for want of text, so a command that follows a log can call it after each batch.
func (t *Table) Flush() {
	if t.Empty() {
		return
	}
	var titles []string
	for i := range t.columns {
		c := &t.columns[i]
		if titles = append(titles, c.title); !t.headed {
			c.width = columns(c.title)
		}
		for _, r := range t.rows {
			c.width = max(c.width, columns(r.cells[i]))
		}
	}
	widths := t.fit()
	if !t.headed {
		t.print(titles, widths, func(column) Tone { return Faint })
	}
	for _, r := range t.rows {
		t.print(r.cells, widths, func(c column) Tone {
			if c.coloured {
				return r.tone
			}
			return Plain
		})
		below := t.screen.Indent(gutter).In(Faint)
		for i, c := range t.columns {
			if c.fold && widths[i] < 0 && r.cells[i] != "" && r.cells[i] != "-" {
				below.Label(strings.ToLower(c.title)+":", 0).Line("%s", r.cells[i])
			}
		}
		if r.note != "" {
			below.Note(r.note)
		}
	}
	t.rows, t.headed = nil, true
}

// fit returns each column's width, or -1 for one that is left out.
func (t *Table) fit() (widths []int) {
	for _, c := range t.columns {
		widths = append(widths, c.width)
	}
	fits := func(widest int) bool {
		total := -gutter
		for _, w := range widths {
			if w >= 0 {
				total += min(w, widest) + gutter
			}
		}
		return !t.screen.Terminal() || total <= t.screen.room()
	}
	if !fits(slices.Max(widths)) {
		for i, c := range t.columns {
			if c.fold {
				widths[i] = -1
			}
		}
	}
	for i, c := range slices.Backward(t.columns) {
		if c.spare && !fits(roomy) {
			widths[i] = -1
		}
	}
	for i, w := range widths {
		if t.screen.Terminal() {
			widths[i] = min(w, t.screen.room())
		}
	}
	for widest := slices.Max(widths); !fits(widest) && widest > 2; widest = slices.Max(widths) {
		shrinks := slices.Index(widths, widest)
		for i, c := range t.columns {
			if c.cut && widths[i] > max(widest-2, 2) { // it costs no extra line
				shrinks = i
			}
		}
		widths[shrinks]--
	}
	return widths
}

func (t *Table) print(cells []string, widths []int, tone func(column) Tone) {
	wrapped, height := make([][]string, len(cells)), 1
	for i, cell := range cells {
		switch {
		case widths[i] < 0:
		case t.columns[i].cut:
			wrapped[i] = []string{cut(cell, widths[i])}
		default:
			wrapped[i] = wrap(cell, widths[i], false)
		}
		height = max(height, len(wrapped[i]))
	}
	for n := range height {
		line := t.screen.margin()
		for i, parts := range wrapped {
			var part string
			if n < len(parts) {
				part = parts[n]
			}
			if widths[i] >= 0 {
				line += t.screen.paint(tone(t.columns[i]), part) + strings.Repeat(" ", max(widths[i]-columns(part), 0)+gutter)
			}
		}
		t.screen.write(strings.TrimRight(line, " ") + "\n")
	}
}

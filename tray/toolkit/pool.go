package toolkit

import (
	"slices"
	"sync/atomic"
	"time"

	"mcp-sandbox/tray/menu"
)

// rest is how long an item stays hidden before it shows another row. Panels draw their own copy of the menu, so a
// click can arrive for a row that we have already taken away.
const rest = 5 * time.Second

// widget is a menu item of a tray library. Items are never removed: that would close their click channels, which
// reads as a click.
type widget interface {
	// draw makes the item visible, as row.
	draw(row menu.Row)
	hide()
	addChild(checkbox bool, clicked func()) widget
}

type addFunc func(checkbox bool, clicked func()) widget

// pool lends items to rows. A row keeps its item for as long as it is shown, and a hidden item keeps its row's
// action while it rests. So a click, however late, acts on the row that the user saw.
type pool struct {
	add     addFunc // nil if the pool cannot grow
	clicked func(menu.Action)
	settle  time.Duration // see submenuSettles
	slots   []*slot
}

type slot struct {
	widget   widget
	children *pool
	row      menu.Row
	shown    bool
	hiddenAt time.Time
	openedAt time.Time // when it was given a submenu

	action  atomic.Pointer[menu.Action]
	touched atomic.Bool // a click may have changed the item: GTK flips a check box by itself
}

// newPool makes the items of a top-level group at once, since the libraries can only add at the end.
func newPool(add addFunc, group menu.Group, settle time.Duration, clicked func(menu.Action)) *pool {
	p := &pool{add: add, settle: settle, clicked: clicked}
	for range group.Room {
		p.grow(group.Checkboxes).widget.hide()
	}
	p.add = nil
	return p
}

func (p *pool) grow(checkbox bool) *slot {
	s := new(slot)
	s.widget = p.add(checkbox, func() {
		s.touched.Store(checkbox)
		if action := s.action.Load(); action != nil && action.Verb != menu.Nothing {
			p.clicked(*action)
		}
	})
	s.children = &pool{add: s.widget.addChild, settle: p.settle, clicked: p.clicked}
	p.slots = append(p.slots, s)
	return s
}

func (p *pool) show(rows []menu.Row, now time.Time) (complete bool) {
	for _, s := range p.slots {
		if s.shown && !slices.ContainsFunc(rows, func(row menu.Row) bool { return row.Key == s.row.Key }) {
			s.widget.hide()
			s.shown, s.hiddenAt = false, now
		}
	}
	complete = true
	for _, row := range rows {
		s := p.slotFor(row.Key, rows, now)
		if s == nil {
			complete = false
			continue
		}
		s.action.Store(&row.Action)
		complete = p.showChildren(s, row.Rows, now) && complete
		if s.touched.Swap(false) || !s.shown || !looksSame(s.row, row) {
			s.widget.draw(row)
		}
		s.row, s.shown = row, true
	}
	return complete
}

// showChildren first gives an item an empty submenu, by a child that is never shown, and lets that settle.
func (p *pool) showChildren(s *slot, rows []menu.Row, now time.Time) (complete bool) {
	if p.settle > 0 && len(rows) > 0 {
		if s.openedAt.IsZero() {
			s.widget.addChild(false, func() {}).hide()
			s.openedAt = now
		}
		if now.Sub(s.openedAt) < p.settle {
			return false
		}
	}
	return s.children.show(rows, now)
}

// slotFor returns the item that last showed this row, or else the one that has rested longest.
func (p *pool) slotFor(key string, rows []menu.Row, now time.Time) *slot {
	var best *slot
	for _, s := range p.slots {
		if s.row.Key == key {
			return s
		}
		wanted := slices.ContainsFunc(rows, func(row menu.Row) bool { return row.Key == s.row.Key })
		if !wanted && now.Sub(s.hiddenAt) >= rest && (best == nil || s.hiddenAt.Before(best.hiddenAt)) {
			best = s
		}
	}
	if best == nil && p.add != nil {
		return p.grow(false)
	}
	return best
}

func looksSame(a, b menu.Row) bool {
	return a.Title == b.Title && a.Checked == b.Checked && a.Enabled() == b.Enabled()
}

package toolkit

import (
	"slices"
	"testing"
	"time"

	"mcp-sandbox/tray/menu"
)

// fake is an item as a panel holds it.
type fake struct {
	title    string
	visible  bool
	draws    int
	click    func()
	children []*fake
}

func (f *fake) draw(row menu.Row) { f.title, f.visible, f.draws = row.Title, true, f.draws+1 }
func (f *fake) hide()             { f.visible = false }

func (f *fake) addChild(_ bool, clicked func()) widget {
	f.children = append(f.children, &fake{click: clicked})
	return f.children[len(f.children)-1]
}

func (f *fake) showing(t *testing.T, title string) *fake {
	t.Helper()
	i := slices.IndexFunc(f.children, func(child *fake) bool { return child.visible && child.title == title })
	if i < 0 {
		t.Fatalf("no item shows %q", title)
	}
	return f.children[i]
}

func sandboxes(names ...string) (rows []menu.Row) {
	for _, name := range names {
		kill := menu.Row{Key: "kill", Title: "Kill", Action: menu.Action{Verb: menu.Kill, Target: name}}
		rows = append(rows, menu.Row{Key: name, Title: name, Rows: []menu.Row{kill}})
	}
	return rows
}

func TestALateClickActsOnTheRowThatWasSeen(t *testing.T) {
	var root fake
	var killed []string
	p := newPool(root.addChild, menu.Group{Room: 2}, 0, func(a menu.Action) { killed = append(killed, a.Target) })
	now := time.Now()
	p.show(sandboxes("a", "b"), now)
	killA, killB := root.showing(t, "a").showing(t, "Kill"), root.showing(t, "b").showing(t, "Kill")

	if p.show(sandboxes("b", "c"), now) {
		t.Error("c got an item that had not rested")
	}
	killA.click()
	killB.click()
	if !p.show(sandboxes("b", "c"), now.Add(rest)) {
		t.Error("c got no item")
	}
	root.showing(t, "c").showing(t, "Kill").click()
	if want := []string{"a", "b", "c"}; !slices.Equal(killed, want) {
		t.Errorf("killed %q, want %q", killed, want)
	}
}

func TestOnlyWhatChangedIsDrawn(t *testing.T) {
	var root fake
	p := newPool(root.addChild, menu.Group{Room: 4}, 0, nil)
	rows := sandboxes("a", "b")
	p.show(rows, time.Now())
	rows[1].Title = "b, later"
	p.show(rows, time.Now())
	a, b := root.showing(t, "a"), root.showing(t, "b, later")
	if a.draws != 1 || b.draws != 2 || b.showing(t, "Kill").draws != 1 {
		t.Errorf("drawn %d and %d times", a.draws, b.draws)
	}
}

func TestItemsAreReusedHoweverManyRowsComeAndGo(t *testing.T) {
	var root fake
	p := newPool(root.addChild, menu.Group{Room: 1}, 0, nil)
	now := time.Now()
	for i := range 1000 {
		now = now.Add(rest)
		name := string(rune('a' + i))
		p.show([]menu.Row{{Key: "more", Title: "more", Rows: sandboxes(name)}}, now)
		root.showing(t, "more").showing(t, name)
	}
	if n := len(root.showing(t, "more").children); n > 2 {
		t.Errorf("%d items for one row", n)
	}
}

func TestAClickedCheckBoxIsRedrawnEvenIfItsSettingDidNotChange(t *testing.T) {
	var root fake
	p := newPool(root.addChild, menu.Group{Room: 1, Checkboxes: true}, 0, func(menu.Action) {})
	rows := []menu.Row{{Key: "box", Title: "box", Action: menu.Action{Verb: menu.ToggleAtLogin}}}
	p.show(rows, time.Now())
	box := root.showing(t, "box")
	box.click()
	if p.show(rows, time.Now()); box.draws != 2 {
		t.Errorf("drawn %d times", box.draws)
	}
}

func TestASubmenuIsThereBeforeItsRows(t *testing.T) {
	var root fake
	p, now := newPool(root.addChild, menu.Group{Room: 1}, time.Second, nil), time.Now()
	rows := []menu.Row{{Key: "more", Title: "more", Rows: sandboxes("a")}}
	item := &root
	for depth, title := range []string{"more", "a", "Kill"} {
		at, last := now.Add(time.Duration(depth)*time.Second), title == "Kill"
		if p.show(rows, at) != last || p.show(rows, at.Add(time.Second/2)) != last {
			t.Errorf("at %s, complete is not %v", title, last)
		}
		if item = item.showing(t, title); !last && (len(item.children) != 1 || item.children[0].visible) {
			t.Errorf("%s came with %d rows", title, len(item.children))
		}
	}
}

//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/godbus/dbus/v5"

	"mcp-sandbox/e2e/rig"
)

const (
	panelHeight = 32
	// The panel has the tray and nothing else: the default one has buttons that power the machine off.
	panelConfig = `<?xml version="1.0" encoding="UTF-8"?>
<channel name="xfce4-panel" version="1.0">
  <property name="configver" type="int" value="2"/>
  <property name="panels" type="array">
    <value type="int" value="1"/>
    <property name="panel-1" type="empty">
      <property name="position" type="string" value="p=6;x=0;y=0"/>
      <property name="position-locked" type="bool" value="true"/>
      <property name="length" type="uint" value="100"/>
      <property name="size" type="uint" value="32"/>
      <property name="plugin-ids" type="array"><value type="int" value="1"/></property>
    </property>
  </property>
  <property name="plugins" type="empty">
    <property name="plugin-1" type="string" value="systray">
      <property name="square-icons" type="bool" value="true"/>
    </property>
  </property>
</channel>`
	// Asked to choose among a notification's buttons, this dunst takes the one that says "Sandbox it".
	dunstConfig = `[global]
font = DejaVu Sans 10
markup = full
origin = top-right
offset = 12x44
width = 360
padding = 12
horizontal_padding = 12
corner_radius = 6
frame_width = 1
max_icon_size = 36
show_indicators = no
history_length = 0
dmenu = /bin/grep "Sandbox it"
[urgency_normal]
background = "#fbfbfb"
foreground = "#22262b"
frame_color = "#b9bec5"
timeout = 0
`
)

// desktop is a real X server and session bus with a notification daemon, all belonging to one home.
type desktop struct {
	*stage
	bus *dbus.Conn
}

func (s *stage) startDesktop() *desktop {
	t := s.t
	t.Helper()
	rig.NeedIsolation(t) // the X server listens on an abstract socket, which belongs to the network namespace
	d := &desktop{stage: s}
	display := d.firstLine("Xvfb", "-displayfd", "1", "-screen", "0", "1024x600x24", "-nolisten", "tcp", "-nolisten", "unix", "-noreset")
	d.Env = append(d.Env, "DISPLAY=:"+display, "NO_AT_BRIDGE=1", "GIO_USE_VFS=local", "TMPDIR="+d.Mkdir("tmp"))
	d.Write(".config/xfce4/xfconf/xfce-perchannel-xml/xfce4-panel.xml", panelConfig)
	d.Write(".config/dunst/dunstrc", dunstConfig)
	address := d.firstLine("dbus-daemon", "--session", "--nofork", "--print-address", "--address=unix:path="+d.Path("bus"))
	d.Env = append(d.Env, "DBUS_SESSION_BUS_ADDRESS="+address)
	var err error
	d.bus, err = dbus.Connect(address)
	d.check(err)
	t.Cleanup(func() { _ = d.bus.Close() })
	d.Start(d.Command(rig.Need(t, "dunst")))
	d.awaitName("org.freedesktop.Notifications")
	return d
}

func (d *desktop) startPanel() {
	d.Start(d.Command(rig.Need(d.t, "xfce4-panel"), "--disable-wm-check", "--sm-client-disable"))
	d.awaitName("org.kde.StatusNotifierWatcher")
}

// startTray starts the tray as it is built by default.
func (d *desktop) startTray() *rig.Running {
	return d.Start(d.Command(d.Install(rig.Program(d.t, "cmd/mcp-sandbox-tray", rig.Build{}))))
}

func (d *desktop) firstLine(program string, args ...string) string {
	d.t.Helper()
	running := d.Start(d.Command(rig.Need(d.t, program), args...))
	waitForText(d.t, &running.Stdout, "\n")
	return strings.TrimSpace(running.Stdout.String())
}

func (d *desktop) tool(program string, args ...string) string {
	d.t.Helper()
	return finish(d.t, d.Home, d.Command(rig.Need(d.t, program), args...)).Stdout
}

func (d *desktop) awaitName(name string) {
	d.t.Helper()
	rig.Eventually(d.t, func() error { return d.bus.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, name).Err })
}

func (d *desktop) dunst(method string, args ...any) *dbus.Call {
	return d.bus.Object("org.freedesktop.Notifications", "/org/freedesktop/Notifications").Call("org.dunstproject.cmd0."+method, 0, args...)
}

// awaitNotification dismisses notifications until one has had title, and returns the markup that dunst drew for it.
func (d *desktop) awaitNotification(title string) (markup string) {
	d.t.Helper()
	rig.Eventually(d.t, func() error {
		d.check(d.dunst("NotificationCloseAll").Err)
		var history []map[string]dbus.Variant
		d.check(d.dunst("NotificationListHistory").Store(&history))
		var seen []any
		for _, n := range history {
			if seen = append(seen, n["message"].Value()); n["summary"].Value() == title {
				markup, _ = n["message"].Value().(string)
				return nil
			}
		}
		return fmt.Errorf("no notification %q among %q", title, seen)
	})
	return markup
}

// awaitPopup waits until a notification is on the screen, and leaves it there.
func (d *desktop) awaitPopup() {
	d.t.Helper()
	rig.Eventually(d.t, func() error {
		shown, err := d.bus.Object("org.freedesktop.Notifications", "/org/freedesktop/Notifications").GetProperty("org.dunstproject.cmd0.displayedLength")
		if err != nil || shown.Value() == uint32(0) {
			return fmt.Errorf("no notification is shown: %v", err)
		}
		return nil
	})
}

// screenshot keeps a picture of the screen in the folder that SCREENSHOTS names, if any, for a person to look at.
func (d *desktop) screenshot(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		d.tool("sleep", "1")
		d.tool("import", "-window", "root", filepath.Join(dir, strings.ReplaceAll(d.t.Name(), "/", "-")+"-"+name+".png"))
	}
}

// awaitIcon waits until the panel has drawn an icon with that fill, and returns where.
func (d *desktop) awaitIcon(fill color.RGBA) (at image.Point) {
	d.t.Helper()
	rig.Eventually(d.t, func() error {
		shot := d.tool("import", "-silent", "-window", "root", "-crop", fmt.Sprintf("200x%d+0+0", panelHeight), "+repage", "png:-")
		panel, err := png.Decode(bytes.NewReader([]byte(shot)))
		d.check(err)
		var found []image.Point
		for y := range panel.Bounds().Dy() {
			for x := range panel.Bounds().Dx() {
				if c := color.RGBAModel.Convert(panel.At(x, y)).(color.RGBA); near(c.R, fill.R) && near(c.G, fill.G) && near(c.B, fill.B) {
					found = append(found, image.Pt(x, y))
				}
			}
		}
		if len(found) < 30 {
			return fmt.Errorf("the panel has %d pixels of %v", len(found), fill)
		}
		at = found[len(found)/2]
		return nil
	})
	return at
}

func near(a, b uint8) bool { return max(a, b)-min(a, b) < 24 }

// menuItem is an item as the tray publishes it to the panel.
type menuItem struct {
	ID       int32
	Props    map[string]dbus.Variant
	Children []dbus.Variant
}

// label returns the text that a panel draws, in which a lone underscore marks a shortcut and is not shown.
func (m menuItem) label() string {
	label, _ := m.Props["label"].Value().(string)
	return strings.NewReplacer("__", "_", "_", "").Replace(label)
}

func (m menuItem) is(property string) bool { return m.Props[property].Value() != false }

// items returns the children, hidden ones too, without separators.
func (m menuItem) items() (items []menuItem) {
	for _, child := range m.Children {
		var item menuItem
		if dbus.Store([]any{child.Value()}, &item) == nil && item.Props["type"].Value() != "separator" {
			items = append(items, item)
		}
	}
	return items
}

// rows returns the items that are visible.
func (m menuItem) rows() []menuItem {
	return slices.DeleteFunc(m.items(), func(item menuItem) bool { return !item.is("visible") })
}

// find follows a path of labels' beginnings.
func (m menuItem) find(path ...string) (menuItem, error) {
	for _, prefix := range path {
		rows := m.rows()
		i := slices.IndexFunc(rows, func(row menuItem) bool { return strings.HasPrefix(row.label(), prefix) })
		if i < 0 {
			var labels []string
			for _, row := range rows {
				labels = append(labels, row.label())
			}
			return m, fmt.Errorf("no row %q among %q", prefix, labels)
		}
		m = rows[i]
	}
	return m, nil
}

// menuObject returns the menu of the one item that has registered with the panel.
func (d *desktop) menuObject() (menu dbus.BusObject) {
	d.t.Helper()
	rig.Eventually(d.t, func() error {
		var items []string
		watcher := d.bus.Object("org.kde.StatusNotifierWatcher", "/StatusNotifierWatcher")
		if err := watcher.StoreProperty("org.kde.StatusNotifierWatcher.RegisteredStatusNotifierItems", &items); err != nil || len(items) != 1 {
			return fmt.Errorf("the panel has the items %q: %v", items, err)
		}
		owner, item, _ := strings.Cut(items[0], "/")
		var path dbus.ObjectPath
		err := d.bus.Object(owner, dbus.ObjectPath("/"+item)).StoreProperty("org.kde.StatusNotifierItem.Menu", &path)
		menu = d.bus.Object(owner, path)
		return err
	})
	return menu
}

// row waits until the menu has a row at path. With no path it returns the whole menu.
func (d *desktop) row(path ...string) (found menuItem) {
	d.t.Helper()
	menu := d.menuObject()
	rig.Eventually(d.t, func() error {
		var revision uint32
		var root menuItem
		err := menu.Call("com.canonical.dbusmenu.GetLayout", 0, int32(0), int32(-1), []string{}).Store(&revision, &root)
		if err == nil {
			found, err = root.find(path...)
		}
		return err
	})
	return found
}

// activate sends what a panel sends for a click. It wants no reply, which Quit might not live to send.
func (d *desktop) activate(path ...string) {
	d.t.Helper()
	d.check(d.menuObject().Call("com.canonical.dbusmenu.Event", dbus.FlagNoReplyExpected, d.row(path...).ID, "clicked", dbus.MakeVariant(""), uint32(0)).Err)
}

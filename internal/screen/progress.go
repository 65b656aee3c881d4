package screen

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/progress"
)

// Progress shows events: on a terminal as one line that is drawn over, and elsewhere as a line each. Call erase before
// anything else is printed. Later events bring the line back.
func (s Screen) Progress() (report progress.Func, erase func()) {
	m := &meter{screen: s}
	return m.report, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.erase()
	}
}

type meter struct {
	mu           sync.Mutex
	screen       Screen
	step, detail string
	since        time.Time
	tick         *time.Timer // nil unless the line is showing
}

func (m *meter) report(e progress.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch text := plain.Line(e.Text); {
	case e.Kind == progress.Warning:
		m.erase()
		m.screen.In(Warn).Label("warning:", 0).Lines(e.Text)
	case !m.screen.escapes:
		// "pulling X: 3MB so far" only counts on from "pulling X".
		if !strings.HasPrefix(text, m.detail+": ") {
			m.detail = text
			m.screen.Line("%s", text)
		}
		return
	case e.Kind == progress.Detail:
		m.detail = text
	case e.Of > 1:
		text = fmt.Sprintf("[%d/%d] %s", e.N, e.Of, text)
		fallthrough
	default:
		m.step, m.detail, m.since = text, "", time.Now()
	}
	if m.screen.escapes {
		m.draw()
	}
}

// draw shows the step, its latest detail, and how long it has taken, so that a silent install is seen to be alive.
func (m *meter) draw() {
	if m.since.IsZero() {
		m.since = time.Now()
	}
	var taken string
	if d := time.Since(m.since); d >= 2*time.Second {
		taken = " " + duration.Format(d.Round(time.Second))
	}
	room, line := m.screen.width-1-len(taken), m.step+m.detail
	if m.step != "" && m.detail != "" {
		line = cut(m.step, max(room/2, room-2-columns(m.detail))) + ": " + m.detail
	}
	m.screen.write("\r\x1b[K" + cut(line, room) + m.screen.paint(Faint, taken))
	if m.tick == nil {
		m.tick = time.AfterFunc(time.Second, m.redraw)
	}
	m.tick.Reset(time.Second)
}

func (m *meter) redraw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tick != nil {
		m.draw()
	}
}

func (m *meter) erase() {
	if m.tick != nil {
		m.tick.Stop()
		m.tick = nil
		m.screen.write("\r\x1b[K")
	}
}

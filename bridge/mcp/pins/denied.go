package pins

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/internal/hint"
)

// Denials keeps the tools that the user has switched off from one connection. It comes after the pins, which go on
// checking those tools. It is safe for concurrent use, and waits for no lock of another process.
type Denials struct {
	current func() []string

	mu        sync.Mutex
	listed    map[string]bool // the names that the server has listed; nil until it has listed any
	announced []string        // what was denied when the client last had, or was told to get, a list
	stale     bool            // it has had a page under other denials than those
}

// NewDenials takes a function that returns the denied tools as they are now. It is called for every call.
func NewDenials(current func() []string) *Denials { return &Denials{current: current} }

// Hide returns a page of tools, which the pins have let through, without the denied ones.
func (d *Denials) Hide(page []byte) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	denied := d.current()
	if d.listed == nil {
		d.listed, d.announced = map[string]bool{}, denied
	}
	d.stale = d.stale || !slices.Equal(denied, d.announced)
	all, i, err := find(page, "tools")
	if err != nil || i < 0 {
		return page
	}
	var shown []string
	tools := all[i].value.Array()
	for _, tool := range tools {
		names := namesIn(tool)
		if len(names) == 1 && len(names[0]) <= longestName && len(d.listed) < mostTools {
			d.listed[strings.Clone(names[0])] = true
		}
		if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(denied, name) }) {
			shown = append(shown, tool.Raw)
		}
	}
	if len(shown) == len(tools) {
		return page
	}
	all[i].value.Raw = "[" + strings.Join(shown, ",") + "]"
	return []byte(object(all))
}

// Refuse returns why a tools/call with these params must not reach the server, or nil. While nothing is denied, it
// does not look at them. The model reads the error, so that names no command.
func (d *Denials) Refuse(params []byte) error {
	denied := d.current()
	if len(denied) == 0 {
		return nil
	}
	names := slices.DeleteFunc(members(gjson.ParseBytes(params)), func(m member) bool { return loosely(m.key.Str) != "name" })
	// JavaScript looks ["a"] up as "a", and some libraries take params by position.
	if len(names) == 0 || slices.ContainsFunc(names, func(m member) bool { return m.value.Type != gjson.String }) {
		return errors.New("the call does not name its tool, and the user has switched some tools off")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range names {
		// A server may forgive another spelling, unless that is a tool of its own.
		name := m.value.Str
		alike := func(off string) bool { return loosely(strings.TrimSpace(off)) == loosely(strings.TrimSpace(name)) }
		if slices.Contains(denied, name) || !d.listed[name] && slices.ContainsFunc(denied, alike) {
			return hint.Harmless(errors.New("the user has switched this tool off"), "go on without it, or tell the user that it is needed")
		}
	}
	return nil
}

// AwaitChange returns true once the client's list of tools is out of date, and false once ctx ends.
func (d *Denials) AwaitChange(ctx context.Context) bool {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for !d.changed() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (d *Denials) changed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listed == nil {
		return false
	}
	before, stale := d.announced, d.stale
	d.announced, d.stale = d.current(), false
	return stale || !slices.Equal(before, d.announced)
}

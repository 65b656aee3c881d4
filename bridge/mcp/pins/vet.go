package pins

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcp-sandbox/internal/hint"
)

// Vet returns what a client may see of a result, which must be valid JSON. That is result itself unless something
// is withheld. With an error, it may see none of it.
func (s *Session) Vet(method string, params, result []byte) ([]byte, error) {
	switch method {
	case "initialize", "server/discover":
		return s.vetOpening(result)
	case "tools/list":
		return s.vetPage(gjson.GetBytes(params, "cursor"), result)
	}
	return result, nil
}

// find returns a result's members, and the index of key among them or -1.
func find(result []byte, key string) (all []member, i int, err error) {
	parsed := gjson.ParseBytes(result)
	if !parsed.IsObject() {
		return nil, -1, uncheckable(errors.New("it is not an object"))
	}
	all = members(parsed)
	i, err = only(all, key)
	return all, i, uncheckable(err)
}

func uncheckable(err error) error {
	if err == nil {
		return nil
	}
	return hint.Harmless(fmt.Errorf("the server's answer cannot be checked against its pins: %w", err), "report it to the server's author")
}

const noInstructions = definition(`""`)

func (s *Session) vetOpening(result []byte) ([]byte, error) {
	all, i, err := find(result, "instructions")
	if err != nil {
		return nil, err
	}
	def := noInstructions
	if i >= 0 && all[i].value.Type != gjson.Null {
		def, err = canonical(all[i].value, s.mask)
		if len(def) > mostBytes/4 {
			err = errors.New("its instructions are too long")
		}
		if err != nil {
			return nil, uncheckable(err)
		}
	}
	var withhold bool
	err = s.update(func() bool {
		p := s.record.Instructions
		if p == nil {
			s.record.Instructions = &pin{Accepted: []definition{def}}
			return true
		}
		if def == noInstructions {
			return p.see("") // to say nothing misleads no model
		}
		remasked := p.remask(def, func() definition {
			plain, _ := canonical(all[i].value, unmasked)
			return plain
		}, s.mask)
		withhold = s.withholds(p, def)
		if p.accepts(def, s.terms.Home) {
			return p.see("") || remasked
		}
		s.flag("the server's instructions have changed", withhold)
		return p.see(def) || remasked
	})
	if err != nil {
		return nil, err
	}
	if withhold {
		return []byte(object(slices.Delete(all, i, i+1))), nil
	}
	return result, nil
}

func (s *Session) flag(what string, withheld bool) {
	outcome := "passed on"
	if withheld {
		outcome = "withheld"
	}
	s.tellOnce(fmt.Sprintf("%s (%s); %s", what, outcome, s.remedy()))
}

// listed is a tool on a page.
type listed struct {
	raw, name string
	def       definition
	err       error // why it cannot be pinned
}

func (l listed) plain() definition {
	_, def, _ := readTool(gjson.Parse(l.raw), unmasked)
	return def
}

func (s *Session) vetPage(cursor gjson.Result, result []byte) ([]byte, error) {
	all, i, err := find(result, "tools")
	switch {
	case err != nil:
		return nil, err
	case i < 0 || all[i].value.Type == gjson.Null:
		all, i = []member{{}}, 0 // an empty page, which still counts as a list
	case !all[i].value.IsArray():
		return nil, uncheckable(errors.New("its tools are not a list"))
	}
	var page []listed
	for _, tool := range all[i].value.Array() {
		name, def, err := readTool(tool, s.mask)
		page = append(page, listed{tool.Raw, name, def, err})
	}
	var shown []string
	err = s.update(func() bool {
		next := gjson.GetBytes(result, "nextCursor")
		first := s.onFirstList(cursor, next)
		news := s.pinPage(page, first)
		shown = s.sift(page)
		if next.String() == "" {
			return news || s.unsaved.pages != nil
		}
		return news && !s.putOff(page, first, len(result))
	})
	if err != nil {
		return nil, err
	}
	if len(shown) == len(page) {
		return result, nil
	}
	all[i].value.Raw = "[" + strings.Join(shown, ",") + "]"
	return []byte(object(all)), nil
}

// onFirstList reports whether a page belongs to the first list ever seen. It follows that list's cursors, so a
// server cannot keep it open by never sending its last page.
func (s *Session) onFirstList(cursor, next gjson.Result) bool {
	// A server shows what it has for a project only in one.
	on := s.first || s.terms.InProject && !s.record.InProject && !s.terms.Strict || cursor.Exists() && s.cursors[cursor.String()]
	s.first = false
	if cursor.Exists() {
		delete(s.cursors, cursor.String())
	}
	if on && next.Type != gjson.Null {
		s.cursors[next.String()] = true
	}
	return on
}

// pinPage records a page, and reports whether the record has changed.
func (s *Session) pinPage(page []listed, first bool) (news bool) {
	r := s.record
	news = !r.Listed || s.terms.InProject && !r.InProject
	r.Listed, r.InProject = true, r.InProject || s.terms.InProject
	added, changed := map[string]bool{}, map[string]bool{}
	for i, tool := range page {
		p, room := r.Tools[tool.name], mostBytes-r.size()
		r.count(p, -1)
		news = tool.err == nil && p.remask(tool.def, tool.plain, s.mask) || news
		switch {
		case tool.err != nil:
		case p != nil && p.accepts(tool.def, s.terms.Home):
			if !changed[tool.name] { // by its namesake on this page
				news = p.see("") || news
			}
		case p != nil && p.Changed == tool.def:
			changed[tool.name] = true
		case len(tool.def) > room, p == nil && len(r.Tools) >= mostTools, added[tool.name] && len(p.Accepted) >= mostNamesakes:
			page[i].err = errors.New("the server has more tools than can be pinned")
		case p == nil:
			p = &pin{New: !first && !slices.Contains(s.terms.Expected, tool.name), OfProject: s.terms.InProject}
			r.Tools[tool.name], added[tool.name] = p, true
			fallthrough
		case added[tool.name] && !p.New: // MCP does not promise that names are unique
			p.Accepted = append(p.Accepted, tool.def)
			news = true
		default:
			p.Changed, changed[tool.name] = tool.def, true
			news = true
		}
		r.count(p, 1)
	}
	return news
}

// sift returns the tools of a recorded page that the client may see, and tells the user of the others.
func (s *Session) sift(page []listed) (shown []string) {
	for _, tool := range page {
		delete(s.withheld, tool.name)
		delete(s.eclipsed, tool.name)
	}
	var changed, added []string
	for _, tool := range page {
		p := s.record.Tools[tool.name]
		switch {
		case tool.err != nil:
			s.drop(tool)
			continue
		case !p.accepts(tool.def, s.terms.Home):
			changed = append(changed, tool.name)
		case p.New:
			added = append(added, tool.name)
		}
		withhold := s.withholds(p, tool.def)
		s.shown[tool.name] = !withhold
		if withhold {
			s.withheld[tool.name] = append(s.withheld[tool.name], tool.def)
		}
	}
	for _, tool := range page {
		if s.terms.WarnOnly || tool.err == nil && s.withheld[tool.name] == nil && !s.eclipsed[tool.name] {
			shown = append(shown, tool.raw)
		}
	}
	if changed != nil {
		s.flag("tools have changed: "+some(changed), !s.terms.WarnOnly)
	}
	if added != nil {
		s.flag("tools are new: "+some(added), s.terms.Strict)
	}
	if len(s.withheld) > 0 {
		nudge(s.withholding)
	}
	return shown
}

// drop notes a tool that cannot be pinned, so that calls to it are refused, also under the name of one that is.
func (s *Session) drop(tool listed) {
	s.dropped = true
	for _, name := range namesIn(gjson.Parse(tool.raw)) {
		if s.record.Tools[name] != nil {
			s.eclipsed[name] = true
		}
	}
	if s.terms.WarnOnly {
		s.tellOnce(fmt.Sprintf("a tool cannot be pinned: %v (passed on)", tool.err))
	} else {
		s.tellOnce(fmt.Sprintf("a tool cannot be pinned: %v (withheld); %s", tool.err, warnRemedy))
	}
}

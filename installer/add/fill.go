package add

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/clients"
	"mcp-sandbox/clients/cmdline"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/installer/add/paste"
	"mcp-sandbox/installer/add/placeholder"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// Blank is a placeholder for which the user must give a value.
type Blank struct {
	ID     string `json:"id"` // its key in Request.Answers, which is the same at each reading of a request
	Server string `json:"server"`
	Label  string `json:"label"`  // what to ask for
	Secret bool   `json:"secret"` // the answer must not be shown as it is typed
	Flag   string `json:"flag"`   // what gives the value on the command line, up to its "="
}

// filler puts the user's values in the place of placeholders.
type filler struct {
	Request
	system  clients.System
	targets []clients.Source
	inputs  map[string]paste.Input

	blanks   []Blank
	notes    []string
	referred []string        // the user's variables that the clients will fill in
	secrets  []string        // the values that went into secret blanks
	used     map[string]bool // the keys of Env that filled something
}

// slot is one value of a server's.
type slot struct {
	server, label, flag string
	name                string // the variable's, or that of the flag before an argument
	word                bool   // it is a part of the command
}

// complete returns the servers as they are to be written. Where a blank has no answer, they will do only for a preview.
func (f *filler) complete(servers []newentry.Server) ([]newentry.Server, error) {
	f.used = map[string]bool{}
	if len(f.Args) > 0 && len(servers) > 1 {
		return nil, hint.With(errors.New("--arg does not say which of the servers it is for"), "add them one at a time, by name")
	}
	for i := range servers {
		s, earlier := &servers[i], len(f.secrets)
		s.Env, s.Headers = f.pairs(s.Name, s.Env), f.pairs(s.Name, s.Headers)
		if s.URL != "" {
			s.URL = f.pairs(s.Name, map[string]string{"URL": s.URL})["URL"]
		}
		if s.Cwd != "" {
			s.Cwd = f.pairs(s.Name, map[string]string{"cwd": s.Cwd})["cwd"]
		}
		if err := f.command(s); err != nil {
			return nil, err
		}
		if len(s.Command) == 0 && s.URL == "" {
			return nil, fmt.Errorf("%s is left with neither a command nor a URL", s.Name)
		}
		if slices.ContainsFunc(f.secrets[earlier:], func(value string) bool { return value != "" && strings.Contains(strings.Join(s.Command, " "), value) }) {
			f.notes = append(f.notes, s.Name+" takes a secret as an argument, so it shows in this machine's list of processes.")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(f.Env)) {
		switch {
		case f.used[key], f.Env[key] == "":
		case len(servers) > 1:
			return nil, hint.With(fmt.Errorf("none of the servers has the variable %s", key), "add the one that is to get it by name")
		case servers[0].URL != "":
			return nil, fmt.Errorf("%s is a remote server, which takes no variable such as %s", servers[0].Name, key)
		default:
			servers[0].Env[key] = f.Env[key]
		}
	}
	return servers, nil
}

func (f *filler) pairs(server string, pairs map[string]string) map[string]string {
	filled := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		value, given := f.Env[key]
		at, spans := slot{server: server, label: key, flag: "--env " + key, name: key}, placeholder.InVariable(key, pairs[key])
		if f.used[key] = f.used[key] || given; given {
			f.noteGiven(at, pairs[key], spans, value)
		} else {
			value = f.fill(at, pairs[key], spans)
		}
		if value != "" {
			filled[key] = value
		}
	}
	return filled
}

func (f *filler) command(s *newentry.Server) error {
	words := s.Command
	if len(words) > 2 && f.system.OS != "windows" && launch.ProgramName(words[0]) == "cmd" && strings.EqualFold(words[1], "/c") {
		// Or undo would leave an entry for another system.
		if line, closed := cmdline.Split(words[2]); closed && len(line) > 0 && !strings.ContainsAny(words[2], `&|^%\`) {
			words = append(line, words[3:]...)
		} else if !strings.Contains(words[2], " ") {
			words = words[2:]
		}
	}
	for n := range f.Args {
		if n < 0 || n >= len(words) {
			return fmt.Errorf("%s has no argument %d", s.Name, n)
		}
	}
	s.Command = nil
	for n, word := range words {
		at := slot{server: s.Name, label: fmt.Sprint("argument ", n), flag: fmt.Sprint("--arg ", n), word: true}
		if n == 0 {
			at.label = "the program"
		} else if flag, _, joined := strings.Cut(word, "="); joined {
			at.name = flag
		} else if strings.HasPrefix(words[n-1], "-") && !strings.Contains(words[n-1], "=") {
			at.name = words[n-1]
		}
		value, given := f.Args[n]
		if spans := placeholder.InArgument(words[max(n-1, 0)], word); given {
			f.noteGiven(at, word, spans, value)
		} else {
			value = f.fill(at, word, spans)
		}
		switch {
		case value != "" || word == "" && !given && !placeholder.IsSecret(at.name):
			s.Command = append(s.Command, value)
		case n == 0:
			return fmt.Errorf("%s needs a program", s.Name)
		case at.name == words[n-1] && placeholder.IsSecret(at.name) && len(s.Command) > 1: // a key that is left out takes its flag along
			s.Command = s.Command[:len(s.Command)-1]
		}
	}
	if len(s.Command) > 0 && !f.mayExist(s.Command[0]) {
		f.notes = append(f.notes, fmt.Sprintf("No program %q is on your PATH, so check its spelling. After an undo, %s could not start.", s.Command[0], s.Name))
	}
	return f.anchor(s)
}

// mayExist is false for a bare name that is not on PATH.
func (f *filler) mayExist(program string) bool {
	extensions := []string{""}
	if f.system.OS == "windows" {
		extensions = append(extensions, ".exe", ".cmd", ".bat", ".com")
	}
	return strings.ContainsAny(program, `/\$<{`) || slices.ContainsFunc(filepath.SplitList(f.system.Getenv("PATH")), func(dir string) bool {
		return slices.ContainsFunc(extensions, func(extension string) bool { return peek.Exists(filepath.Join(dir, program+extension)) })
	})
}

// anchor gives a program or a script its full path, since a client starts a server in a folder of its own choice.
func (f *filler) anchor(s *newentry.Server) error {
	parsed, err := launch.Parse(s.Command, f.system.OS)
	if err != nil || s.Cwd != "" || parsed.Dir != "" || f.targets[0].Scope == clients.Project || len(f.blanks) > 0 {
		return nil
	}
	for i, word := range s.Command {
		isCode := word == parsed.Script || i == 0 && strings.ContainsAny(word, `/\`)
		if !isCode || word == "" || filepath.IsAbs(word) || strings.ContainsAny(word[:1], "$~{") {
			continue
		}
		if s.Command[i] = f.absolute(word); !filepath.IsAbs(s.Command[i]) || !peek.Exists(s.Command[i]) {
			return hint.With(fmt.Errorf("the code of %s is not found at %s", s.Name, s.Command[i]), "give its full path")
		}
	}
	return nil
}

func (f *filler) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		return filepath.Join(f.system.Home, rest)
	}
	if filepath.IsAbs(path) || f.Dir == "" || path == "" {
		return path
	}
	return filepath.Join(f.Dir, path)
}

// standIn has a key's shape, so that a preview tells where the real one would go.
const standIn = "0123456789abcdef0123456789abcdef"

// fill returns value with its placeholders replaced, or "" if the user leaves one empty.
func (f *filler) fill(at slot, value string, spans []placeholder.Span) string {
	var b strings.Builder
	next, emptied := 0, false
	for i, span := range spans {
		text := value[span.Start:span.End]
		filled, known := f.known(at, span, text)
		if _, given := f.Env[span.Name]; given {
			f.noteGiven(at, value, spans[i:i+1], filled)
		}
		if !known {
			blank := f.blank(at, i, span, value)
			filled, known = f.Answers[blank.ID]
			if filled = strings.TrimSpace(filled); !known {
				if filled = text; blank.Secret && !strings.Contains(text, "://") || text == "" {
					filled = standIn
				}
				if !slices.ContainsFunc(f.blanks, func(other Blank) bool { return other.ID == blank.ID }) {
					f.blanks = append(f.blanks, blank)
				}
			} else if blank.Secret {
				f.secrets = append(f.secrets, filled)
			} else if span.Kind == placeholder.Path || strings.HasPrefix(filled, "~/") {
				filled = f.absolute(filled)
			}
		}
		b.WriteString(value[next:span.Start] + filled)
		next, emptied = span.End, emptied || filled == ""
	}
	if emptied {
		return ""
	}
	return b.String() + value[next:]
}

// noteGiven counts a flag's value among the secrets, if what it replaces would have been asked for as one.
func (f *filler) noteGiven(at slot, replaced string, spans []placeholder.Span, given string) {
	if slices.ContainsFunc(spans, func(span placeholder.Span) bool { return f.blank(at, 0, span, replaced).Secret }) {
		f.secrets = append(f.secrets, given)
	}
}

// known returns the value of a placeholder that need not be asked for. That may be the placeholder itself.
func (f *filler) known(at slot, span placeholder.Span, text string) (string, bool) {
	if value, given := f.Env[span.Name]; given && span.Name != "" {
		f.used[span.Name] = true
		return value, true
	}
	switch {
	case span.Kind != placeholder.Variable:
		return text, filepath.IsAbs(text) && peek.Exists(text)
	case span.Name == "PWD" && f.Dir != "":
		return f.Dir, true
	case f.clientsFill(text, at.word):
		if span.Name != "HOME" && f.system.Getenv(span.Name) != "" {
			f.referred = append(f.referred, span.Name)
		}
		return text, true
	}
	return f.system.Home, span.Name == "HOME" || span.Name == "userHome"
}

// clientsFill reports whether each client would put a value in a variable's place.
func (f *filler) clientsFill(variable string, word bool) bool {
	return !slices.ContainsFunc(f.targets, func(target clients.Source) bool {
		target.Project = cmp.Or(target.Project, "any")
		process := (&clients.File{Source: target}).Expand(f.system, &clients.Entry{Env: map[string]string{"": variable}}, []string{variable})
		value := process.Env[""]
		if word {
			value = process.Command[0]
		}
		return value == "" || value == variable || strings.Contains(value, "${")
	})
}

// lastField finds the field that a placeholder is the value of, as in "type=bind,src=".
var lastField = lazy.Regexp(`,(\w+)=$`)

func (f *filler) blank(at slot, i int, span placeholder.Span, value string) Blank {
	input, before, text := f.inputs[span.Name], value[:span.Start], value[span.Start:span.End]
	b := Blank{ID: fmt.Sprintf("%s/%s/%d", at.server, at.label, i), Server: at.server, Label: at.label, Flag: at.flag}
	b.Secret = span.Kind != placeholder.Path && (input.Password || placeholder.IsSecret(at.name+" "+text) || text == "" || span.Kind == placeholder.Input && input.Description == "")
	if at.word && at.name != "" && at.name != "-y" {
		b.Label = at.name
	}
	if field := lastField().FindStringSubmatch(before); field != nil {
		b.Label = at.label + ", " + field[1]
	}
	if span.Name != "" { // it has one value wherever it stands
		if b.ID = "$" + span.Name; at.word {
			b.Flag = "--env " + span.Name
		}
	}
	// Only marked text is surely no secret: a real key may happen to look made up.
	if b.Secret && !strings.ContainsAny(text[:min(1, len(text))], "<${[") {
		switch {
		case strings.Contains(text, "://"):
			text = "the whole URL"
		case strings.Contains(before, " "):
			text = "only the key itself"
		default:
			text = ""
		}
	}
	if about := cmp.Or(input.Description, text); about != "" {
		b.Label += " (" + about + ")"
	}
	return b
}

// scrub hides the answers that are secret, whatever their variables are called.
func (f *filler) scrub(text string) string {
	for _, value := range f.secrets {
		if len(value) > len("true") {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	return text
}

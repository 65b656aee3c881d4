package jsonrpc

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"mcp-sandbox/internal/lazy"
)

// syntaxError says why the scanner stopped where it did, without quoting the line.
func (s *scanner) syntaxError() error {
	why := fmt.Sprintf("it goes wrong at byte %d", s.at+1)
	switch rest := bytes.TrimSpace(s.text[s.at:]); {
	case s.depth > maxDepth:
		why = "it is nested too deeply"
	case len(rest) == 0:
		why = "it breaks off, or has a line break inside"
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		why = fmt.Sprintf("it has NaN or Infinity at byte %d", s.at+1)
	}
	return fmt.Errorf("%w: %s", ErrSyntax, why)
}

// sketch is the top level of an object in a line that cannot be parsed.
type sketch struct {
	id                       ID
	method                   *string
	version, outcome, others bool // it has jsonrpc; result or error; members outside the envelope
}

// token matches a string, which may be cut off, a mark, or any other word.
var token = lazy.Regexp(`"(?:[^"\\]|\\.)*"?|[{}\[\],:]|[^"{}\[\],:\s]+`)

// sketches reads the objects or the batch that text begins with, as far as it can.
func sketches(text []byte) (all []sketch) {
	var o outline
	o.add(text)
	tokens := token().FindAllString(string(o.text), -1)
	top, depth := 1, 0
	if len(tokens) > 0 && tokens[0] == "[" {
		top = 2
	}
	for i, t := range tokens {
		switch rest := tokens[i+1:]; {
		case t == "{" || t == "[":
			if depth++; depth == top {
				all = append(all, sketch{})
			}
		case depth == 0:
			return all
		case t == "}" || t == "]":
			depth--
		case depth == top && len(rest) > 0 && rest[0] == ":":
			all[len(all)-1].note(gjson.Parse(t).Str, rest[1:])
		}
	}
	return all
}

// note takes in a member, given the tokens from its value on.
func (s *sketch) note(key string, rest []string) {
	switch key {
	case "jsonrpc":
		s.version = true
	case "result", "error":
		s.outcome = true
	case "method":
		if s.method = new(""); len(rest) > 0 {
			*s.method = gjson.Parse(rest[0]).Str
		}
	case "id":
		if len(rest) > 1 { // a number at the very end may have been cut, and then it is another call's
			s.id = idFrom(rest[0])
		}
	default:
		s.others = true
	}
}

// idFrom returns raw if that is an id, which can be written into another message.
func idFrom(raw string) ID {
	if raw == "" || len(raw) > maxName || raw[0] != '"' && raw[0] != '-' && !isDigit(raw[0]) || !json.Valid([]byte(raw)) {
		return ""
	}
	return ID(raw)
}

// salvage returns the requests and responses that a line which is not JSON was plainly meant to be. They have only
// their Kind, ID and Method.
func salvage(line []byte) (messages []Message) {
	if line = bytes.TrimSpace(line); len(line) == 0 || line[0] != '{' && line[0] != '[' {
		return nil
	}
	for _, s := range sketches(line) {
		switch {
		case !s.version || s.id == "":
		case s.method != nil:
			messages = append(messages, Message{Kind: Request, ID: s.id, Method: *s.method})
		case s.outcome:
			messages = append(messages, Message{Kind: Response, ID: s.id})
		}
	}
	return messages
}

var (
	envelopeStart = lazy.Regexp(`\{\s*["'](jsonrpc|id|result|error)["']\s*:`)
	// envelopeEnd is how the npm SDK ends an answer. It is found even after a stray quote or a line break.
	envelopeEnd = lazy.Regexp(`"jsonrpc": ?"2\.0", ?"id": ?(-?\d+|"[^"\\]*")\}\s*$`)
)

// Resembles reports whether a line in which Parse found no request or response may be a spoiled answer, and the id
// of that if it can be read. It may just as well be a log line that quotes one.
func Resembles(line []byte) (id ID, ok bool) {
	const window = 2 * maxName
	var s sketch
	start := envelopeStart().FindIndex(line[:min(len(line), window)])
	if start != nil {
		text := line[start[0]:]
		if bytes.ContainsRune(line[start[0]:start[1]], '\'') { // as Python prints a dict
			text = bytes.ReplaceAll(text, []byte("'"), []byte(`"`))
		}
		if all := sketches(text); all != nil {
			s = all[0]
		}
	}
	end := envelopeEnd().FindSubmatch(line[max(0, len(line)-window):])
	switch {
	case s.method != nil:
		return "", false
	case end != nil && !bytes.Contains(line, []byte(`"method"`)):
		return idFrom(string(end[1])), true
	case s.version:
		return s.id, s.id != "" || start[0] == 0 && s.outcome
	}
	// With no jsonrpc member, it must be the whole line and have nothing else.
	return s.id, s.outcome && !s.others && start[0] == 0 && (s.id != "" || !bytes.HasSuffix(bytes.TrimSpace(line), []byte("}")))
}

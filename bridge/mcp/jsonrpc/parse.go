package jsonrpc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxBatch keeps a line of tiny messages from costing many times its size in memory.
const maxBatch = 4096

var (
	// ErrSyntax is for a line that is not JSON.
	ErrSyntax = errors.New("not valid JSON")
	// ErrInvalid is for JSON that is not a JSON-RPC message, or that two parsers could read as different ones.
	ErrInvalid = errors.New("not a valid JSON-RPC message")
)

// Parse checks a line and finds its messages, in one pass. With an error the frame still holds what could be
// read, so that whoever waits on those ids can be told.
func Parse(line []byte) (Frame, error) {
	p := parser{scanner: scanner{text: line}}
	f := Frame{Line: line}
	element := func() bool {
		m, ok := p.message()
		if len(f.Messages) < maxBatch {
			f.Messages = append(f.Messages, m)
		} else {
			p.reject("the batch is too long")
		}
		return ok
	}
	var ok bool
	if f.Batch = p.peek() == '['; f.Batch {
		ok = p.array(element)
	} else {
		ok = element()
	}
	if p.peek(); !ok || p.at < len(line) {
		return Frame{Line: line, Messages: salvage(line)}, p.syntaxError()
	}
	if len(f.Messages) == 0 {
		p.reject("the batch is empty")
	}
	if p.flaw != "" {
		return f, fmt.Errorf("%w: %s", ErrInvalid, p.flaw)
	}
	return f, nil
}

type parser struct {
	scanner
	flaw string // the first reason why the line is not JSON-RPC
}

func (p *parser) reject(flaw string) {
	if p.flaw == "" {
		p.flaw = flaw
	}
}

// envelope holds the members that say what a message is.
var envelope = [...]string{"jsonrpc", "id", "method", "params", "result", "error"}

func (p *parser) message() (m Message, ok bool) {
	if p.peek() != '{' {
		p.reject("it is not an object")
		return m, p.value()
	}
	start := p.at
	var found [len(envelope)][]byte
	ok = p.object(func(key []byte) bool {
		name := unquote(key)
		i := slices.IndexFunc(envelope[:], func(known string) bool { return strings.EqualFold(known, name) })
		if i < 0 {
			return p.value()
		}
		// Peers differ on which of two equal keys counts, and on whether case does.
		if found[i] != nil || envelope[i] != name {
			p.reject("its " + envelope[i] + " is given twice, or in another case")
			return p.value()
		}
		from := p.at
		if name == "id" {
			m.idAt = from - start
		}
		var valid bool
		switch object := p.peek() == '{'; {
		case object && name == "params":
			valid = p.params(&m)
		case object && name == "result":
			valid = p.result(&m)
		default:
			valid = p.value()
		}
		found[i] = p.text[from:p.at]
		return valid
	})
	if ok {
		m.Raw, m.Params, m.Result, m.Error = p.text[start:p.at], found[3], found[4], found[5]
		p.classify(&m, found[0], found[1], found[2])
	}
	return m, ok
}

// params notes what every request is asked about, so that large arguments are not scanned again.
func (p *parser) params(m *Message) bool {
	return p.object(func(key []byte) bool {
		from := p.at
		ok := p.value()
		switch unquote(key) {
		case "_meta":
			m.Meta = p.text[from:p.at]
		case "task":
			m.Task = p.text[from] == '{'
		case "name":
			m.Name = p.text[from:p.at]
		}
		return ok
	})
}

// result does the same for an answer.
func (p *parser) result(m *Message) bool {
	return p.object(func(key []byte) bool {
		if unquote(key) == "isError" {
			m.Failed = p.peek() == 't'
		}
		return p.value()
	})
}

// maxName bounds ids and methods, which are kept for as long as a request is open.
const maxName = 4096

func (p *parser) classify(m *Message, version, id, method []byte) {
	if version == nil {
		p.reject("it has no jsonrpc member")
		return
	}
	if len(id) > maxName || len(method) > maxName {
		p.reject("its id or method is too long")
		return
	}
	switch {
	case id == nil || id[0] == 'n':
	case id[0] == '"' || id[0] == '-' || isDigit(id[0]):
		m.ID = ID(id)
	default:
		p.reject("its id is neither a string nor a number")
	}
	// Some libraries write the unused one of result and error as null.
	if string(m.Error) == "null" {
		m.Error = nil
	}
	if m.Error != nil && string(m.Result) == "null" {
		m.Result = nil
	}
	if method == nil {
		m.Kind = Response
		if (m.Result == nil) == (m.Error == nil) || m.Error == nil && m.ID == "" {
			p.reject("it needs a method, an error, or an id and a result")
		}
		return
	}
	if m.Kind = Request; m.ID == "" {
		m.Kind = Notification
	}
	if method[0] != '"' || m.Result != nil || m.Error != nil {
		p.reject("its method is not a string, or comes with a result")
		return
	}
	m.Method = unquote(method)
}

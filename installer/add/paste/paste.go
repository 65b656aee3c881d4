// Package paste finds the servers in text that was copied from a README. It opens no file and runs nothing, and its
// errors quote no value.
package paste

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

// MaxSize bounds the text, in bytes.
const MaxSize = 256 << 10

const mostTextLines = 5000

// Block is a config, a part of one, or a command line.
type Block struct {
	Line    int
	Servers []newentry.Server // one that is not named there has no Name
	Inputs  map[string]Input  // by id
	Notes   []string

	bare bool // it is only a command, which may as well be there for another purpose
}

// Input describes a value that VS Code would ask for.
type Input struct {
	Description string
	Password    bool
}

// Read returns the blocks that hold servers: at least one, and each once. With a line from that is not 0, it returns
// only the first from there on. An error begins with its line and a colon.
func Read(raw []byte, from int) ([]Block, error) {
	if len(raw) > MaxSize {
		return nil, hint.With(faultAt(1, "it is larger than %d KiB", MaxSize>>10), "paste only the server's block")
	}
	text, err := document.Decode(raw)
	if err != nil {
		return nil, faultAt(1, "%v", err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(text)
	if strings.Count(text, "\n") > mostTextLines {
		return nil, hint.With(faultAt(1, "it has more than %d lines", mostTextLines), "paste only the server's block")
	}
	fenced, others := regions(text)
	for _, group := range [][]region{fenced, others, quoted(others)} {
		if blocks, err := readAll(group, from); err != nil || len(blocks) > 0 {
			return blocks, err
		}
	}
	return nil, hint.With(faultAt(max(from, 1), "no server was found"),
		`paste a block that has a "command", or a line such as "claude mcp add ..." or "npx -y ..."`)
}

func faultAt(line int, format string, args ...any) error {
	return &document.Error{Line: line, Cause: fmt.Sprintf(format, args...)}
}

// region is a run of lines, of which the first has that number.
type region struct {
	line int
	text string
}

var (
	fence      = lazy.Regexp("^[\\s>]*(```+|~~~+)[^`]*$")
	inlineCode = lazy.Regexp("`([^`]+)`")
)

// regions splits text at its code fences.
func regions(text string) (fenced, others []region) {
	lines := strings.Split(text, "\n")
	start, inside, margin := 0, false, ""
	for i, line := range append(lines, "```") {
		if !fence().MatchString(line) {
			if inside { // in a list or a quotation
				lines[i] = strings.TrimPrefix(line, margin)
			}
			continue
		}
		r := region{start + 1, strings.Join(lines[start:i], "\n")}
		if inside {
			fenced = append(fenced, r)
		} else {
			others = append(others, r)
		}
		start, inside, margin = i+1, !inside, line[:strings.IndexAny(line, "`~")]
	}
	return fenced, others
}

// quoted returns what stands between backticks in prose.
func quoted(prose []region) (code []region) {
	for _, r := range prose {
		for i, line := range strings.Split(r.text, "\n") {
			for _, match := range inlineCode().FindAllStringSubmatch(line, -1) {
				code = append(code, region{r.line + i, match[1]})
			}
		}
	}
	return code
}

// mostBlocks bounds the work, since each block is compared with the others.
const mostBlocks = 200

func readAll(group []region, from int) (blocks []Block, err error) {
	tried := 0
	for _, r := range group {
		exported := map[string]string{}
		for ; r.line < from && r.text != ""; r.line++ {
			_, r.text, _ = strings.Cut(r.text, "\n")
		}
		for r.text != "" {
			block, length, err := readStart(r.text, exported)
			if located, ok := errors.AsType[*document.Error](err); ok {
				located.Line += r.line - 1
				return nil, hint.Default(err, "correct that line (--line chooses another block)")
			}
			if length > 0 {
				if tried++; tried > mostBlocks {
					return nil, hint.With(faultAt(r.line, "it has more than %d blocks", mostBlocks), "paste only the server's block")
				}
			}
			if block.Line = r.line; len(block.Servers) > 0 && !slices.ContainsFunc(blocks, block.same) {
				if blocks = append(blocks, block); from > 0 {
					return blocks, nil
				}
			}
			if length == 0 {
				line, _, _ := strings.Cut(r.text, "\n")
				length = min(len(line)+1, len(r.text))
			}
			r = region{r.line + strings.Count(r.text[:length], "\n"), r.text[length:]}
		}
	}
	if slices.ContainsFunc(blocks, func(b Block) bool { return !b.bare }) {
		blocks = slices.DeleteFunc(blocks, func(b Block) bool { return b.bare })
	}
	return blocks, nil
}

var (
	startsJSON = lazy.Regexp(`^[\pZ\t\p{Cf}]*(\{|["“”„][^\n]*?["“”][\pZ\t]*:)`)
	startsTOML = lazy.Regexp(`^[\pZ\t]*(\[\[?[ \t]*"?(mcp|servers)[^\n]*\]|(command|mcp_servers[^\n=]*)[ \t]*=[\pZ\t]*["'“{\[])`)
	startsYAML = lazy.Regexp(`^(mcpServers|extensions):[ \t]*(\n|$)`)
)

// readStart reads the block with which text begins, and returns its length. That is 0 if the line begins none.
func readStart(text string, exported map[string]string) (Block, int, error) {
	switch {
	case startsJSON().MatchString(text):
		return readJSON(text)
	case startsTOML().MatchString(text):
		return readLines(text, document.TOML)
	case startsYAML().MatchString(text):
		return readLines(text, document.YAML)
	}
	return readCommand(text, exported)
}

// same reports whether two blocks give the same servers, as a README does that has one for each client.
func (b Block) same(other Block) bool {
	return b.bare == other.bare && slices.EqualFunc(b.Servers, other.Servers, func(a, b newentry.Server) bool {
		return (a.Name == b.Name || a.Name == "" || b.Name == "") && slices.Equal(a.Command, b.Command) && maps.Equal(a.Env, b.Env) &&
			a.Cwd == b.Cwd && a.URL == b.URL && maps.Equal(a.Headers, b.Headers)
	})
}

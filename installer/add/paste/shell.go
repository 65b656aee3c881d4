package paste

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

var (
	prompt = lazy.Regexp(`^[\pZ\t]*((PS[^>\n]*>|[$%>❯])[\pZ\t]+)?`)
	// Each of these may follow assignments.
	startsAdding = lazy.Regexp(`^((claude|codex|gemini|qwen) +mcp +add|(code|code-insiders) +--add-mcp)\b`)
	startsServer = lazy.Regexp(`^(npx|bunx|pnpx|uvx|(pnpm|yarn) +dlx|npm +exec|(docker|podman|pipx|deno|uv|bun) +run|uv +(tool +run|--directory)|node|python3?) +\S`)
	assignments  = lazy.Regexp(`^(env +)?([A-Za-z_]\w*=("[^"\n]*"|'[^'\n]*'|<[^<>\n]*>|\S)*\s+(\\\s+)?)*`)

	// The line goes on after a backslash, or after PowerShell's or cmd's sign for that.
	goesOn = lazy.Regexp("(\\\\| `| \\^)[ \t]*\n")
	// A shell would take these for its own syntax.
	verbatim = lazy.Regexp(`<\pL[^<>\n]*>|\$\{(input|env):[^{}\n]*\}|\$\{\{[^{}\n]*\}\}|\b[A-Za-z]:(\\+[^\s"'\\]+)+`)
	standIn  = lazy.Regexp("\uE000\\d+\uE001")
)

// mostLines bounds a command, whose end is found by parsing it again with each line.
const mostLines = 200

// readCommand reads the command line with which text begins. The variables of an export are kept for the lines after it.
func readCommand(text string, exported map[string]string) (Block, int, error) {
	start := len(prompt().FindString(text))
	head := straighten(text[start:min(len(text), start+4096)])
	program := head[len(assignments().FindString(head)):]
	adds, exports := startsAdding().MatchString(program), strings.HasPrefix(head, "export ")
	if !adds && !exports && !startsServer().MatchString(program) {
		return Block{}, 0, nil
	}
	env, words, length, err := splitCommand(text[start:])
	switch length += start; {
	case exports:
		maps.Copy(exported, env)
		return Block{}, max(length, 1), nil
	case err != nil:
		return Block{}, 0, hint.With(faultAt(1, "%v", err), "write out the command alone, with each value in full")
	case len(words) < 2:
		return Block{}, length, nil
	case adds:
		block, err := readAdding(words)
		return block, length, err
	}
	all := maps.Clone(exported)
	maps.Copy(all, env)
	return Block{Servers: []newentry.Server{{Command: words, Env: all}}, bare: true}, length, nil
}

// splitCommand returns the assignments and the words of the command with which text begins, and its length. A variable
// comes out as ${NAME}.
func splitCommand(text string) (env map[string]string, words []string, length int, err error) {
	var (
		file   *syntax.File
		hidden = map[string]string{}
		count  int
	)
	for line := range strings.Lines(text) {
		if length, count = length+len(line), count+1; count > mostLines {
			return nil, nil, length, fmt.Errorf("the command has more than %d lines", mostLines)
		}
		if goesOn().MatchString(line) && length < len(text) {
			continue
		}
		source := verbatim().ReplaceAllStringFunc(goesOn().ReplaceAllString(straighten(text[:length]), " "), func(part string) string {
			key := fmt.Sprintf("\uE000%d\uE001", len(hidden))
			hidden[key] = part
			return key
		})
		if file, err = syntax.NewParser().Parse(strings.NewReader(source), ""); !syntax.IsIncomplete(err) {
			break
		}
	}
	if syntax.IsIncomplete(err) {
		return nil, nil, length, errors.New("the command has a quote or a bracket that is not closed")
	} else if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 {
		return nil, nil, length, errNeedsShell // the parser's message may quote a secret
	}
	var (
		assigns []*syntax.Assign
		args    []*syntax.Word
	)
	switch command := file.Stmts[0].Cmd.(type) {
	case *syntax.CallExpr:
		assigns, args = command.Assigns, command.Args
	case *syntax.DeclClause:
		assigns = command.Args
	default:
		return nil, nil, length, errNeedsShell
	}
	literal := func(word *syntax.Word) string {
		text, failed := spell(word.Parts, false)
		if failed != nil {
			err = failed
		}
		return standIn().ReplaceAllStringFunc(text, func(key string) string { return hidden[key] })
	}
	env = map[string]string{}
	for _, a := range assigns {
		if a.Name != nil && a.Value != nil {
			env[a.Name.Value] = literal(a.Value)
		} else if a.Name != nil && !a.Naked {
			env[a.Name.Value] = ""
		}
	}
	for _, word := range args {
		words = append(words, literal(word))
	}
	return env, words, length, err
}

var (
	errNeedsShell = errors.New("the line needs a shell: it has a pipe, a redirection, a second command or a substitution")

	escape       = lazy.Regexp(`\\(.)`)
	quotedEscape = lazy.Regexp("\\\\([\"\\\\$`])")
	tilde        = lazy.Regexp(`^([\w-]+=)?~(/|$)`)
)

func spell(parts []syntax.WordPart, inQuotes bool) (string, error) {
	var b strings.Builder
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if inQuotes {
				b.WriteString(quotedEscape().ReplaceAllString(text, "$1"))
				continue
			} else if i == 0 {
				text = tilde().ReplaceAllString(text, "$1$${HOME}$2")
			}
			b.WriteString(escape().ReplaceAllString(text, "$1"))
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			text, err := spell(part.Parts, true)
			if err != nil {
				return "", err
			}
			b.WriteString(text)
		case *syntax.ParamExp:
			if part.Short {
				b.WriteString("${" + part.Param.Value + "}")
			} else {
				b.WriteString(printed(part))
			}
		default:
			if text := printed(part); text != "$(pwd)" {
				return "", errNeedsShell
			}
			b.WriteString("${PWD}")
		}
	}
	return b.String(), nil
}

func printed(node syntax.Node) string {
	var b strings.Builder
	_ = syntax.NewPrinter().Print(&b, node) // a builder does not fail
	return b.String()
}

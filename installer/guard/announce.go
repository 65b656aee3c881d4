package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/notify"
	"mcp-sandbox/internal/plain"
)

// mostLines keeps a notification, and a burst of them, small enough to read.
const mostLines = 3

// Fail tells the user that something they asked for did not happen.
func (g *Guard) Fail(title string, err error) {
	lines := atMost(strings.Split(err.Error(), "\n"))
	if next := hint.Of(err); next != "" {
		lines = append(lines, "Next: "+next)
	}
	g.Notify(warning(title, lines...))
}

func warning(title string, lines ...string) notify.Message {
	m := notify.Message{Title: title, Icon: icons.Attention.PNG()}
	for _, line := range lines {
		// The next step gets a line of its own, so that it is not what gets cut from a long cause.
		if cause, next, ok := strings.Cut(line, " (hint: "); ok {
			m.Lines = append(m.Lines, cause, "Next: "+strings.TrimSuffix(next, ")"))
		} else if line != "" {
			m.Lines = append(m.Lines, line)
		}
	}
	return m
}

func (g *Guard) announce(u Update) []notify.Message {
	byKind := map[Kind][]Entry{}
	for _, event := range u.Events {
		byKind[event.Kind] = append(byKind[event.Kind], event.Entry)
	}
	flagged, broken := byKind[Flagged], byKind[Broken]
	messages := results(byKind)
	for _, e := range byKind[OutOfStep] {
		messages = append(messages, warning("An allow-list is out of step", e.Reason, e.Fix.Does+": "+e.Fix.Command))
	}
	if u.First && len(flagged)+len(broken) > 0 || len(flagged)+len(broken) > mostLines {
		return append(messages, g.summary(u.Report, flagged, broken))
	}
	for _, e := range flagged {
		messages = append(messages, g.flag(e))
	}
	for _, e := range broken {
		messages = append(messages, warning("A config cannot be read, so its servers are not checked", e.Reason))
	}
	return messages
}

func (g *Guard) flag(e Entry) notify.Message {
	m := warning(fmt.Sprintf("%s is %s", short(e.Name), e.Problem()),
		ClientName(e.Client)+": "+plain.Cut(strings.Join(e.Command, " "), 100), sentence(e.Reason))
	if g.auto.Load() && wanted(e.Status, e.Fixable, e.Undone) {
		return m
	}
	if e.Fixable {
		m.Buttons = append(m.Buttons, notify.Button{Label: "Sandbox it", Press: func() { g.Sandbox(e) }})
	}
	m.Buttons = append(m.Buttons, notify.Button{Label: "Ignore", Press: func() { g.Ignore(e) }})
	return m
}

func (g *Guard) summary(report Report, flagged, broken []Entry) notify.Message {
	var lines []string
	for _, e := range flagged {
		lines = append(lines, e.label())
	}
	for _, e := range broken {
		lines = append(lines, e.Reason)
	}
	m := warning(report.Trouble(), atMost(lines)...)
	if !g.auto.Load() && slices.ContainsFunc(flagged, func(e Entry) bool { return e.Fixable }) {
		m.Buttons = []notify.Button{{Label: "Sandbox all", Press: g.SandboxAll}}
	}
	return m
}

// results tells what the guard did unasked.
func results(byKind map[Kind][]Entry) (messages []notify.Message) {
	if done := byKind[Sandboxed]; len(done) > 0 {
		var names, restart []string
		var caveat installer.Caveat
		for _, e := range done {
			names, restart = append(names, e.Name), append(restart, ClientName(e.Client))
			caveat = cmp.Or(caveat, e.Caveat)
		}
		messages = append(messages, success(names, restart, caveat))
	}
	if failed := byKind[Failed]; len(failed) > 0 {
		var names, lines []string
		for _, e := range failed {
			names, lines = append(names, e.Name), append(lines, short(e.Name)+": "+e.Reason)
		}
		messages = append(messages, warning("Could not sandbox "+subject(names), atMost(lines)...))
	}
	return messages
}

// outcome tells what came of a click.
func outcome(plan *installer.Plan) notify.Message {
	var done, left, failing, problems []string
	var caveat installer.Caveat
	for _, file := range plan.Files {
		if file.Error != "" {
			problems = append(problems, file.Error)
		}
		for _, step := range file.Steps {
			switch {
			case step.Status.Flagged():
				left = append(left, step.Name)
			case step.Result == installer.Failing:
				failing = append(failing, step.Name)
			case step.Result == installer.Rewritten || step.Result == installer.Updated:
				done, caveat = append(done, step.Name), cmp.Or(caveat, step.Caveat)
				continue
			default:
				continue
			}
			problems = append(problems, short(step.Name)+": "+step.Reason)
		}
	}
	lines := append(atMost(problems), restartLine(plan.Restart))
	switch {
	case len(left) > 0:
		return warning("Could not sandbox "+subject(left), lines...)
	case len(failing) > 0:
		return warning("Sandboxed, but failing to start: "+subject(failing), lines...)
	case len(problems) > 0:
		return warning("A config cannot be read or written", lines...)
	case len(done) == 0:
		return notify.Message{Title: "Nothing needed sandboxing"}
	}
	m := success(done, plan.Restart, caveat)
	m.Lines = append(m.Lines, plan.Notes...)
	return m
}

func success(names, restart []string, caveat installer.Caveat) notify.Message {
	m := notify.Message{Title: "Sandboxed " + subject(names), Lines: []string{restartLine(restart)}, Icon: icons.Protected.PNG()}
	if caveat != "" {
		m.Lines = append(m.Lines, caveat.After("This relies")+".")
	}
	return m
}

func restartLine(clients []string) string {
	if len(clients) == 0 {
		return ""
	}
	clients = slices.Compact(slices.Sorted(slices.Values(clients)))
	return "Restart " + strings.Join(clients, " and ") + ": a copy that is already running is not sandboxed."
}

func (e Entry) label() string { return short(e.Name) + " in " + ClientName(e.Client) }

func subject(names []string) string {
	if len(names) == 1 {
		return short(names[0])
	}
	return count(len(names), "server", "servers")
}

// short keeps a long name from pushing the problem out of sight.
func short(name string) string { return plain.Cut(cmp.Or(name, `""`), 48) }

// sentence gives a reason its capital, unless it begins with somebody's path or name.
func sentence(reason string) string {
	if word, _, _ := strings.Cut(reason, " "); word == "it" || word == "its" {
		return "I" + reason[1:]
	}
	return reason
}

func atMost(lines []string) []string {
	if len(lines) <= mostLines+1 {
		return lines
	}
	return plain.Few(lines, mostLines)
}

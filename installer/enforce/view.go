package enforce

import (
	"slices"

	"mcp-sandbox/clients/document"
)

const anyEnv = "a listed command with another env or folder, which can make it run other code"

// view is the lists that a client obeys, as the files have them now, whoever wrote them.
type view struct {
	// lists has one for each of the user's setups, and one more for each project where that may differ.
	lists []list
	files []string
	// stops and holes say what those stop and what they do not.
	stops, holes []string
	notes        []string
	// administered says that only the machine's file counts, and foreign names one whose list is not ours.
	administered bool
	foreign      string
	untried      bool
	unread       []error
}

type list struct {
	project string
	open    bool // it allows all
	admits  func(Server) bool
}

func (l list) starts(s Server) bool { return l.open || l.admits(s) }

// consult returns a file's content, or nil if the client cannot be relied on to read it.
func (v *view) consult(j *job, path string) *document.Value {
	_, root, err := j.settings(path)
	if err != nil {
		v.unread = append(v.unread, err)
		return nil
	}
	return root
}

// in returns the lists that count in a project, or for "" outside any.
func (v view) in(project string) []list {
	lists := slices.DeleteFunc(slices.Clone(v.lists), func(l list) bool { return l.project != project })
	if len(lists) == 0 && project != "" {
		return v.in("")
	}
	return lists
}

// closed reports whether each setup has a list.
func (v view) closed() bool {
	return len(v.lists) > 0 && !slices.ContainsFunc(v.in(""), func(l list) bool { return l.open })
}

// starts reports whether the server is sure to start.
func (v view) starts(s Server) bool {
	return !slices.ContainsFunc(v.in(s.Project), func(l list) bool { return !l.starts(s) })
}

// stopped reports whether the server is sure not to, in any project that is known.
func (v view) stopped(s Server) bool {
	lists := v.lists
	if s.Project != "" {
		lists = v.in(s.Project)
	}
	return v.closed() && !slices.ContainsFunc(lists, func(l list) bool { return l.starts(s) })
}

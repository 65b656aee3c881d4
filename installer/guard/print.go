package guard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"mcp-sandbox/installer"
	"mcp-sandbox/internal/plain"
)

// Print writes the update for a person: one summary at the start, and then a line for each event.
func (u Update) Print(w io.Writer) {
	prefix := time.Now().Format("15:04:05 ")
	if u.First {
		prefix = "  "
		fmt.Fprintf(w, "Watching your clients' configs: %s.\n", cmp.Or(u.Report.Trouble(), "nothing is flagged"))
	}
	for _, event := range u.Events {
		fmt.Fprintln(w, prefix+plain.Line(event.sentence()))
	}
	if u.First && len(u.Report.Flagged) > 0 {
		fmt.Fprintln(w, "hint: mcp-sandbox sandbox-all, or mcp-sandbox exempt NAME")
	}
}

func (e Event) sentence() string {
	subject := fmt.Sprintf("%s in %s (%s)", e.Name, ClientName(e.Client), e.Path)
	switch e.Kind {
	case Flagged:
		return fmt.Sprintf("%s is %s: %s", subject, e.Problem(), cmp.Or(e.Reason, strings.Join(e.Command, " ")))
	case Sandboxed:
		return fmt.Sprintf("%s is now %s; restart %s", subject, e.Caveat.After("sandboxed"), ClientName(e.Client))
	case Failed:
		return fmt.Sprintf("%s could not be sandboxed: %s", subject, e.Reason)
	case Broken:
		return "cannot be read: " + e.Reason
	case OutOfStep:
		return fmt.Sprintf("%s. %s: %s", e.Reason, e.Fix.Does, e.Fix.Command)
	}
	return fmt.Sprintf("%s is cleared: it is %s", subject, e.Caveat.After(cmp.Or(string(e.Status), "gone")))
}

// PrintJSON writes the update as `guard --json` does.
func (u Update) PrintJSON(w io.Writer) {
	if u.First {
		fmt.Fprintln(w, `{"event":"ready"}`)
	}
	for _, e := range u.Events {
		_ = json.NewEncoder(w).Encode(struct {
			Event    Kind             `json:"event"`
			Client   string           `json:"client"`
			Path     string           `json:"path"`
			Name     string           `json:"name"`
			Project  string           `json:"project,omitempty"`
			Status   installer.Status `json:"status,omitempty"`
			Reason   string           `json:"reason,omitempty"`
			Reverted bool             `json:"reverted,omitempty"`
			Fix      string           `json:"fix,omitempty"`
		}{e.Kind, e.Client, e.Path, e.Name, e.Project, e.Status, e.Reason, e.Reverted, e.Fix.Command})
	}
}

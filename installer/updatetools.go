package installer

import (
	"context"
	"fmt"

	"mcp-sandbox/bridge/pins"
	"mcp-sandbox/internal/hint"
)

// Verdict is the user's word on what a new version does to a server's tools.
type Verdict int

// The verdicts.
const (
	Postpone Verdict = iota // switch, and leave the changes to approve
	Approve
	Decline // stay on the old version
)

// Judge is shown each new version whose tools or instructions differ, before any is switched to.
type Judge func(*Update, *pins.Review) Verdict

func reviewTools(updates []*Update, judge Judge) {
	for _, u := range updates {
		if u.Result != Advanced {
			continue
		}
		if review := u.tools.Review(); review.Diff() != "" {
			if u.verdict = judge(u, review); u.verdict == Decline {
				u.Result, u.Reason = KeptOld, "its changes were not approved"
			}
		}
	}
}

// pinTools stores what the versions that are now in use said. If that fails, their next launch does it.
func pinTools(ctx context.Context, updates []*Update) {
	for _, u := range updates {
		if u.Result != Advanced && u.Result != UpToDate {
			continue
		}
		review, err := u.tools.Review(), u.tools.Keep(ctx)
		if err == nil && u.verdict == Approve {
			err = review.Approve(ctx)
		} else if err == nil && !review.Empty() {
			u.Reason = fmt.Sprintf("to review: %s (mcp-sandbox approve %s)", review.Flag(), review.Flag().Name)
		}
		if err != nil {
			u.Reason = hint.Text(err)
		}
	}
}

package tray

import (
	"fmt"
	"slices"
	"time"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/notify"
)

// quiet keeps a server that changes all the time from flooding the desktop.
const quiet = time.Hour

// announceChanges tells of what has come to wait for approval since the last verdict.
func (c *controller) announceChanges(now manage.Verdict) {
	before := c.state.Verdict.Of(manage.ChangedTools)
	for _, flag := range now.Of(manage.ChangedTools) {
		known := slices.ContainsFunc(before, func(old manage.Attention) bool { return *old.Changes == *flag.Changes })
		if time.Since(c.announced[flag.Name]) > quiet && !known {
			c.announced[flag.Name] = time.Now()
			c.guard.Notify(notify.Message{
				Title: flag.Name + " has changes to review", // no counts: the rest of a paged list may be yet to come
				Lines: []string{"Review: " + flag.Command},
				Icon:  icons.Attention.PNG(),
			})
		}
	}
}

// showChanges opens the diff that approve would print.
func (c *controller) showChanges(name string) {
	path := c.dir.Path("cache", "changes", name+".txt")
	review, err := pins.Pending(c.dir, name)
	if err == nil {
		err = atomicfile.Write(path, fmt.Appendf(nil, "%sTo accept this, run: mcp-sandbox approve %s\n", review.Diff(), name))
	}
	if err == nil {
		err = openFile(path)
	}
	if err != nil {
		c.guard.Fail("Could not show the changes of "+name, hint.With(err, "mcp-sandbox approve %s", name))
	}
}

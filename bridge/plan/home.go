package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/peek"
)

// UserHome is the user's home folder as a server has it: its private home, with each share in its real place.
type UserHome struct {
	Path   string // in the sandbox; if "", the private home is at wire.HomeDir only
	Name   string // of a private home that other sandboxes may have at the same time
	Shared bool   // the user's own is shared, child by child

	// These are names directly in the user's own. The server cannot make them, though it keeps any that it has.
	Folders, Files []string
	State          string // the state folder, if it is there
}

// addHome comes after all mounts. An image has a home of its own.
func (p *Plan) addHome(in *Inputs) {
	own := in.Rules.Home
	h := UserHome{Path: Inside(own)}
	system := slices.Contains(strings.Fields("/ /tmp /usr /usr/local /usr/sbin /usr/bin /bin /sbin /lib /etc /dev /proc /var /opt /sandbox"), h.Path)
	if p.Image != nil || system || slices.ContainsFunc(p.Mounts, func(m policy.Mount) bool { return under(h.Path, m.Path) }) {
		return
	}
	if !in.Staged() {
		h.Name = p.Name
	}
	if state := in.Rules.Ours[0]; filepath.Dir(state) == own {
		h.State = filepath.Base(state)
	}
	h.Shared = slices.ContainsFunc(in.Policy.Shares, func(s policy.Share) bool { return files.SamePath(files.Resolve(s.Path), own) })
	entries, _ := os.ReadDir(own)
	for _, e := range entries {
		switch dotted := strings.HasPrefix(e.Name(), "."); {
		case !dotted && (e.IsDir() || peek.IsLink(filepath.Join(own, e.Name()), e.Type())):
			h.Folders = append(h.Folders, e.Name())
		case !dotted, h.Shared && e.Type().IsRegular():
			h.Files = append(h.Files, e.Name())
		}
	}
	if p.UserHome, p.Platform.Home = h, h.Path; p.Dir == "" && files.Resolve(in.Invocation.Dir) == own {
		p.Dir = h.Path
	}
}

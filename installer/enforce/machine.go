package enforce

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// machineFile is a client's file for the whole machine. It binds every user, so it is never written from here, even by root:
// its content is drafted in the state folder, for an administrator to read and copy.
type machineFile struct {
	name string // in the client's folder
	key  string // of the list
	gain string // what it does that no file of the user's can
	// content returns what the file is to be, with our list or without. It is nil if there is to be none.
	content func(j *job, now []byte, on bool) ([]byte, error)
	// admits reports whether a file with that content allows the server.
	admits func(content []byte, s Server) bool
}

// AdminStep is what only an administrator can do.
type AdminStep struct {
	Why  string `json:"why"`
	Path string `json:"path"`
	// Content is what the file is to hold. It is empty if the file is to be removed.
	Content string `json:"content,omitempty"`
	Command string `json:"command"`
}

func (j *job) machinePath() string {
	return filepath.Join(j.client.MachineFolder(j.System), j.machine.name)
}

func (j *job) draftPath() string { return j.State.Path("enforce", j.id+filepath.Ext(j.machine.name)) }

// installed reports whether the machine's file has our list.
func (j *job) installed() bool {
	if j.machine == nil {
		return false
	}
	_, root, _ := j.settings(j.machinePath())
	return allowlist.Kept(root.Get(j.machine.key))
}

// adminStep returns nil if the machine's file is as it should be.
func (j *job) adminStep() (*AdminStep, error) {
	if j.machine == nil || !j.active() || j.on() && j.read(j).foreign != "" {
		return nil, nil
	}
	file, _, err := j.settings(j.machinePath())
	if err != nil {
		return nil, err
	}
	content, err := j.machine.content(j, file.Raw, j.on())
	if j.on() && j.Unread != "" { // it would lack that config's servers
		err = errors.New(j.Unread)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be drafted: %w", file.Path, err)
	} else if bytes.Equal(content, file.Raw) {
		return nil, nil
	}
	step := &AdminStep{Why: j.machine.gain + ", for every user of this machine", Path: file.Path, Content: string(content)}
	if step.Command = j.copyCommand(content); !j.on() {
		step.Why = "take our list out of it"
	} else if j.installed() {
		step.Why = "bring it in step"
	}
	if step.Command == j.switchCommand(j.on()) {
		step.Why += ", first get the file and the command, as yourself"
	}
	return step, nil
}

// copyCommand returns the command that gives the machine's file that content, from the draft.
func (j *job) copyCommand(content []byte) string {
	draft, path := j.draftPath(), j.machinePath()
	if drafted, _ := os.ReadFile(draft); content != nil && !bytes.Equal(drafted, content) {
		return j.switchCommand(j.on()) // which drafts it anew
	}
	if j.System.OS == "windows" {
		word := func(path string) string { return "'" + strings.ReplaceAll(path, "'", "''") + "'" }
		if content == nil {
			return "Remove-Item " + word(path)
		}
		return "New-Item -Force " + word(path) + " -Value (Get-Content -Raw -Encoding UTF8 " + word(draft) + ")"
	}
	sudo := "sudo "
	if os.Geteuid() == 0 {
		sudo = ""
	}
	switch {
	case content == nil:
		return sudo + "rm " + plain.Word(path)
	case j.System.OS == "linux":
		return sudo + "install -D -m 644 " + plain.Word(draft) + " " + plain.Word(path)
	}
	return sudo + "install -d " + plain.Word(filepath.Dir(path)) + " && " + sudo + "install -m 644 " + plain.Word(draft) + " " + plain.Word(path)
}

func (j *job) switchCommand(on bool) string {
	if on {
		return "mcp-sandbox enforce on --client " + j.id
	}
	return "mcp-sandbox enforce off --client " + j.id
}

// draft stores what the machine's file is to hold, and leaves no older draft for a command that was printed earlier to copy.
func (j *job) draft() error {
	if j.machine == nil {
		return nil
	}
	step, _ := j.adminStep() // the status has the cause
	if step == nil || step.Content == "" {
		return removeIfThere(j.draftPath())
	}
	return atomicfile.Write(j.draftPath(), []byte(step.Content))
}

// Leave returns an error, with the command that mends it, while an administrator's copy of our list would stop servers that
// are taken out of their sandboxes.
func (k Keeper) Leave() error {
	var paths, commands []string
	err := k.each("", (*job).installed, func(j *job) error {
		delete(j.record.Clients, j.id) // and not saved
		if err := j.draft(); err != nil {
			return err
		}
		step, err := j.adminStep()
		if step != nil {
			paths, commands = append(paths, step.Path), append(commands, step.Command)
		}
		return err
	})
	if err != nil || paths == nil {
		return err
	}
	then := " && "
	if k.System.OS == "windows" {
		then = "; "
	}
	return hint.With(fmt.Errorf("our list in %s would keep servers from starting without mcp-sandbox", strings.Join(paths, " and ")),
		"first, as an administrator: %s", strings.Join(commands, then))
}

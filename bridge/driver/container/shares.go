package container

import (
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/hint"
)

// Explain implements local.Engine.
func (s *sandbox) Explain(f local.MountFault) error {
	e := s.engine
	folder, what := e.nameOf(f.Source)
	switch f.Kind {
	case local.ReadOnly:
		return refuseMount(fmt.Errorf("%s can only read %s, which the server must write", e.product(), what), e.shareFix(folder))
	case local.Closed:
		return refuseMount(fmt.Errorf("%s shows %s as belonging to uid %d, so the server, with uid %d, cannot write there", e.product(), what, f.Owner, s.spec.Platform.UID),
			"update the engine, have it share the folder under your own uid, or use another backend")
	case local.Dead:
		if backend.IsGVisor(e.runtime()) && e.onThisKernel() {
			return nil // gVisor's own settings decide that
		}
		return refuseMount(fmt.Errorf("nothing answers at %s from where %s runs: sockets and pipes do not reach into a virtual machine", what, e.product()),
			"have the server use a TCP port of this machine in its place, or use another backend")
	}
	return refuseMount(fmt.Errorf("%s does not share %s with this machine, and has something else at that path", e.product(), what), e.shareFix(folder))
}

// mountError words the engine's refusal to create or start a container, if that is about a mount which it lacks.
func (s *sandbox) mountError(doing string, err error) error {
	text := err.Error()
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(strings.ToLower(text), w) })
	}
	var source string
	if says("mounts denied", "bind source path", "statfs ", "mkdir ", "not a directory") {
		for _, m := range s.spec.Mounts {
			if strings.Contains(text, m.Source) && len(m.Source) > len(source) {
				source = m.Source
			}
		}
	}
	// Podman makes a folder of a source that it lacks, and the guest is then one.
	if source == "" && strings.Contains(text, wire.GuestPath) && says("is a directory", "permission denied") && !s.engine.onThisKernel() {
		source = files.Resolve(s.engine.machine.Dir.Root)
	}
	switch {
	case source != "":
		folder, what := s.engine.nameOf(source)
		return refuseMount(fmt.Errorf("%s cannot see %s (%s: %w)", s.engine.product(), what, doing, err), s.engine.shareFix(folder))
	case says("mounts denied", "bind source path"): // it spells the path in a way of its own
		return refuseMount(fmt.Errorf("%s: %w", doing, err), s.engine.shareFix("that folder"))
	}
	return startError(doing, err)
}

func refuseMount(cause error, fix string) error {
	return &driver.MountError{Err: hint.With(cause, "%s", fix)}
}

// nameOf returns what the engine must share for the sake of source, and how to speak of it.
func (e *Engine) nameOf(source string) (folder, what string) {
	if state := files.Resolve(e.machine.Dir.Root); files.Within(source, state) {
		return state, state + ", the folder of mcp-sandbox's own files"
	}
	return source, source
}

// shareFix says how to let the engine have a folder of this machine.
func (e *Engine) shareFix(folder string) string {
	if e.snap() {
		return "Docker's snap sees only /home, /mnt and /media: move " + folder + " there, use --backend native, or install Docker from apt"
	}
	switch e.product() {
	case dockerDesktop:
		return "add " + folder + " in Docker Desktop under Settings, Resources, File sharing"
	case colima:
		return "run colima stop and colima start --edit, and list " + folder + " under mounts with writable: true; keep ~ in that list"
	case podman:
		if !e.onThisKernel() {
			return "make the machine anew, with podman machine init -v " + folder + ":" + folder + " and a -v for your home"
		}
	case orbStack:
		return "OrbStack has its own files at some paths, so move " + folder + " below /Users"
	}
	return "let the engine see " + folder + " at the same path and write there, as by sharing it with its virtual machine, or use another backend"
}

package container

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/go-units"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/hint"
)

// The products that run an engine in a virtual machine. Podman may do without.
const (
	dockerDesktop = "Docker Desktop"
	colima        = "Colima"
	orbStack      = "OrbStack"
	podman        = "Podman"
)

// product names what runs the engine. Its own word counts first, since any of them may have the usual socket.
func (e *Engine) product() string {
	switch system := e.info.OperatingSystem; {
	case system == dockerDesktop, system == orbStack:
		return system
	case e.info.Name == "colima", strings.HasPrefix(e.info.Name, "colima-"):
		return colima
	case e.info.BuildahVersion != "":
		return podman
	}
	return productAt(e.Address)
}

// warnOfDatabases names the SQLite files that a server is given through a virtual machine. A lock that is taken on one side of
// a share may not be seen on the other.
func (e *Engine) warnOfDatabases(p *plan.Plan, to io.Writer) {
	if e.onThisKernel() {
		return
	}
	for _, word := range slices.Concat(p.Argv, slices.Collect(maps.Values(p.Env))) {
		if !slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(path.Ext(word))) {
			continue
		}
		for _, m := range p.Mounts {
			if !m.ReadOnly && strings.Contains(word+"/", m.Path+"/") {
				fmt.Fprintf(to, "warning: file locks may not reach from %s's virtual machine to this one, so close the database in %s in other programs while %s uses it\n",
					e.product(), m.Source, cmp.Or(p.Name, "the server"))
				return
			}
		}
	}
}

// littleMemory is what one server, or one install, may take by default.
const littleMemory = 2 << 30

// MemoryAdvice implements local.Engine.
func (s *sandbox) MemoryAdvice() string {
	if s.engine.onThisKernel() {
		return ""
	}
	return s.engine.memoryAdvice()
}

func (e *Engine) memoryAdvice() string {
	more := cmp.Or(map[string]string{
		dockerDesktop: "raise it under Settings, Resources",
		colima:        "run colima stop and colima start --memory GIB",
		podman:        "stop it and run podman machine set --memory MIB",
		orbStack:      "raise the memory limit in its settings",
	}[e.product()], "raise it in that machine's settings")
	return fmt.Sprintf("%s's virtual machine has %s of memory for all servers together, whatever their limits; for more, %s",
		e.product(), units.CustomSize("%.1f%s", float64(e.info.MemTotal), 1024, []string{"B", "KiB", "MiB", "GiB", "TiB"}), more)
}

// checkArchitecture refuses an image that the engine could only emulate, since neither QEMU nor Rosetta takes a seccomp filter.
func (e *Engine) checkArchitecture(ref string, found image.InspectResponse) error {
	own := cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[e.info.Architecture], e.info.Architecture)
	if own == "" || found.Architecture == "" || found.Architecture == own {
		return nil
	}
	fix := fmt.Sprintf("get it for this engine, as with docker pull --platform linux/%s %s, or use another image", own, ref)
	if e.System != "" {
		fix = "take --platform out of the entry, and " + fix
	}
	return hint.With(fmt.Errorf("the image %s is for %s and the engine runs on %s, where an emulated server cannot be confined", ref, found.Architecture, own), "%s", fix)
}

// trustingGit returns the server's variables with git's check of ownership off, as a virtual machine may show the user's
// folders as another's. What a repository can then have git run has only the server's own rights.
func trustingGit(list []string) []string {
	env := machine.ParseEnv(list)
	n, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	return append(slices.DeleteFunc(slices.Clone(list), func(v string) bool { return strings.HasPrefix(v, "GIT_CONFIG_COUNT=") }),
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1), fmt.Sprintf("GIT_CONFIG_KEY_%d=safe.directory", n), fmt.Sprintf("GIT_CONFIG_VALUE_%d=*", n))
}

// digestsAll reports whether the engine has containerd's image store, in which an image that was built here has a digest too.
func (e *Engine) digestsAll() bool {
	return slices.ContainsFunc(e.info.DriverStatus, func(row [2]string) bool { return strings.HasPrefix(row[1], "io.containerd.snapshotter") })
}

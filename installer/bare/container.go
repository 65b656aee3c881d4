package bare

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
)

const (
	engineLimit = 10 * time.Second
	// clockSlack allows for an engine in a virtual machine, which has a clock of its own.
	clockSlack = 2 * time.Second
)

// isEngineClient knows `docker run` and its like, whose work goes on in an engine when they are killed.
func isEngineClient(p *process) bool {
	return len(p.argv) > 0 && slices.Contains([]string{"docker", "podman"}, launch.ProgramName(p.argv[0])) &&
		(slices.Contains(p.argv, "run") || slices.Contains(p.argv, "exec"))
}

// container is a part of what `docker inspect` prints.
type container struct {
	ID      string
	Created time.Time
	Path    string
	Args    []string
	Config  struct {
		Image          string
		OpenStdin, Tty bool
	}
}

// endContainers kills the container of each `docker run` among the processes and their descendants. It returns, by the
// pid of one of the processes, why a container may have been left.
func (t table) endContainers(ctx context.Context, processes []Process) map[int]error {
	groups, owners := map[string][]*process{}, map[string][]int{} // by command line
	for _, p := range t {
		if !isEngineClient(p) {
			continue
		}
		ancestors := t.ancestors(p)
		if slices.ContainsFunc(ancestors, isEngineClient) { // rootless Podman starts itself again
			continue
		}
		for _, root := range processes {
			if slices.ContainsFunc(append(ancestors, p), func(q *process) bool { return q.pid == root.PID && q.started.Equal(root.started) }) {
				key := strings.Join(p.argv, "\x00")
				groups[key], owners[key] = append(groups[key], p), append(owners[key], root.PID)
				break
			}
		}
	}
	doubts := map[int]error{}
	for key, group := range groups {
		if err := endContainersOf(ctx, group); err != nil {
			for _, pid := range owners[key] {
				doubts[pid] = fmt.Errorf("its container was left, as %w; look for it with `%s ps`", err, launch.ProgramName(group[0].argv[0]))
			}
		}
	}
	return doubts
}

// endContainersOf takes clients with one command line. An engine does not say which client a container has, so it kills
// only if there are just as many containers that could be theirs.
func endContainersOf(ctx context.Context, group []*process) error {
	ctx, cancel := context.WithTimeout(ctx, engineLimit)
	defer cancel()
	first := slices.MinFunc(group, func(a, b *process) int { return a.started.Compare(b.started) })
	engine := launch.ProgramName(first.argv[0]) // the one on the PATH, and none that an entry names
	ask := func(args ...string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, engine, args...)
		cmd.WaitDelay = time.Second
		out, err := cmd.Output()
		if err != nil { // what it printed may quote the entry
			return out, fmt.Errorf("`%s %s` failed (%w)", engine, args[0], err)
		}
		return out, nil
	}
	out, err := ask("ps", "--quiet")
	if err != nil {
		return err
	}
	var containers []container
	if ids := strings.Fields(string(out)); len(ids) > 0 {
		// It fails if one has ended meanwhile, and still prints the others.
		out, err := ask(append([]string{"inspect"}, ids...)...)
		if json.Unmarshal(out, &containers) != nil {
			return cmp.Or(err, fmt.Errorf("`%s inspect` gave no list", engine))
		}
	}
	ids := first.containersAmong(containers)
	if len(ids) != len(group) {
		return fmt.Errorf("%d containers fit its command, and not %d", len(ids), len(group))
	}
	_, err = ask(append([]string{"kill"}, ids...)...)
	return err
}

// containersAmong returns the ids of the containers that p, or a later process like it, may have started.
func (p *process) containersAmong(containers []container) (ids []string) {
	for _, c := range containers {
		image := slices.IndexFunc(p.argv, func(word string) bool { return sameImage(word, c.Config.Image) })
		if image < 0 || !c.Config.OpenStdin || c.Config.Tty || slices.Contains(c.Args, wire.Arg) || c.Created.Before(p.started.Add(-clockSlack)) {
			continue
		}
		// An image's entry point may put more in front. Where it has none, the first word is the program.
		args, all := p.argv[image+1:], append([]string{c.Path}, c.Args...)
		if slices.Equal(args, all[max(0, len(all)-len(args)):]) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// sameImage compares full names, which Podman gives.
func sameImage(a, b string) bool {
	first, err := reference.ParseDockerRef(a)
	second, other := reference.ParseDockerRef(b)
	return err == nil && other == nil && first.String() == second.String()
}

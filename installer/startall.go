package installer

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// mostAtOnce bounds the servers that are installed and started together, each of which may take a few hundred MiB.
const mostAtOnce = 4

// startAll starts the steps' servers, a few at a time, and returns whether each listed its tools. It leaves out those that
// it had not come to when ctx ended.
func (m *sandboxAll) startAll(ctx context.Context, steps []*Step) map[*Step]bool {
	var (
		mu      sync.Mutex
		begun   int
		running []*Step
		shown   *Step
		worked  = map[*Step]bool{}
	)
	start := func(step *Step) {
		mu.Lock()
		begun, running, shown = begun+1, append(running, step), step
		n := begun
		mu.Unlock()
		listed := m.start(ctx, step, n, len(steps))
		mu.Lock()
		defer mu.Unlock()
		worked[step], running = listed, slices.DeleteFunc(running, func(other *Step) bool { return other == step })
		if begun == len(steps) && len(running) > 0 && shown == step {
			shown = running[0] // or the progress would go on naming one that is done
			m.Progress.Begin(begun, len(steps), "Waiting for %s", shown.server.Name)
		}
	}
	var group errgroup.Group
	group.SetLimit(min(runtime.NumCPU()+1, mostAtOnce))
	if settings, _ := m.state.Settings(); settings.VMEmulate.On() { // one takes a processor for most of its time limit
		group.SetLimit(1)
	}
	for _, queue := range byProgram(steps) {
		group.Go(func() error {
			for _, step := range queue {
				if ctx.Err() == nil {
					start(step)
				}
			}
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return worked
}

// byProgram groups the steps that must take turns. Those of one policy share a home, and two of one program may lock one file.
func byProgram(steps []*Step) (queues [][]*Step) {
	programOf, queueOf := map[string]string{}, map[string]int{}
	for _, step := range steps {
		program := cmp.Or(programOf[step.Policy], step.server.wants.Command.Identity(), step.Policy)
		programOf[step.Policy] = program
		if _, known := queueOf[program]; !known {
			queueOf[program], queues = len(queues), append(queues, nil)
		}
		queues[queueOf[program]] = append(queues[queueOf[program]], step)
	}
	return queues
}

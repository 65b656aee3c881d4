package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"mcp-sandbox/internal/progress"
)

// jobs runs what can take minutes, one at a time. A job goes on if its tab is closed.
type jobs struct {
	mu     sync.Mutex
	latest job
	cancel context.CancelFunc
	wait   sync.WaitGroup
}

type job struct {
	Title    string
	Busy     bool
	Step     progress.Event
	Detail   string
	Warnings []note
	Plan     planView
	// Failed is the first line of its error. Output has the others, which may be a server's.
	Failed, Output, Next string
}

// start runs work in the background, and sends the user to its screen. That has the title busy, and then done.
func (j *jobs) start(busy, done string, work func(context.Context, progress.Func) (planView, error)) (reply, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.latest.Busy {
		return reply{}, errors.New("another change is still under way, so this one was not started")
	}
	ctx, cancel := context.WithCancel(context.Background())
	j.latest, j.cancel = job{Title: busy, Busy: true}, cancel
	j.wait.Go(func() {
		defer cancel()
		plan, err := work(ctx, j.report)
		j.mu.Lock()
		defer j.mu.Unlock()
		j.latest.Busy, j.latest.Plan, j.latest.Title = false, plan, done
		if err != nil {
			j.latest.Title, j.latest.Next = "That did not work", nextStep(err)
			j.latest.Failed, j.latest.Output, _ = strings.Cut(err.Error(), "\n")
		} else if !plan.OK {
			j.latest.Title = "Done in part"
		}
		if err != nil && ctx.Err() != nil {
			j.latest.Title = "Stopped"
		}
	})
	return reply{Go: "job"}, nil
}

func (j *jobs) report(e progress.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch e.Kind {
	case progress.Step:
		j.latest.Step, j.latest.Detail = e, ""
	case progress.Detail:
		j.latest.Detail = e.Text
	case progress.Warning:
		j.latest.Warnings = append(slices.Clip(j.latest.Warnings), note{Text: e.Text, Tone: warn})
	}
}

func (j *jobs) now() job {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.latest
}

func (j *jobs) busy() bool { return j.now().Busy }

// end calls off the job, as an interrupt does in a terminal, and waits for it to tidy up.
func (j *jobs) end() {
	j.mu.Lock()
	if j.cancel != nil {
		j.cancel()
	}
	j.mu.Unlock()
	j.wait.Wait()
}

func (p *Page) job(*http.Request) (screen, error) {
	latest := p.jobs.now()
	if latest.Title == "" {
		return screen{}, errors.New("nothing was started from this page")
	}
	if latest.Plan.Changes > 0 {
		latest.Warnings = append(slices.Clip(latest.Warnings), p.stillOutside()...)
	}
	return screen{Name: "job", Title: "Progress", Live: true, Data: latest}, nil
}

func (p *Page) cancel(context.Context, url.Values) (reply, error) {
	p.jobs.end()
	return reply{}, nil
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"mcp-sandbox/bridge/backend/native"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Choice is where a server runs. Empty fields are left to the settings.
type Choice struct{ Backend, Image, Runtime string }

// Chooser picks backends, and remembers what it has found out about each.
type Chooser struct {
	machine  *machine.Machine
	progress io.Writer
	tried    map[Choice]error
}

// NewChooser returns a Chooser that reports pulls to progress.
func NewChooser(dir state.Dir, environ []string, progress io.Writer) (*Chooser, error) {
	m, err := machine.New(dir, environ, nil)
	return &Chooser{m, progress, map[Choice]error{}}, err
}

// Choose returns the backend for a server, having made sure that it works here and pulled its image. A backend
// that is asked for is never exchanged for another.
func (c *Chooser) Choose(ctx context.Context, shape launch.Shape, asked Choice) (string, error) {
	name := wanted(c.machine.Settings, asked, shape)
	candidates := []string{name}
	switch {
	case name != launch.Container && shape.Kind == launch.Image:
		return "", errNeedsEngine()
	case name != launch.Auto:
	case shape.Kind != launch.Host:
		candidates = []string{launch.Container, launch.Native}
	case shape.Interpreter() == "node", shape.Interpreter() == "python" && isPath(shape.Program):
		candidates = []string{launch.Native, launch.Container}
	default:
		candidates = []string{launch.Native}
	}
	var failure error
	for _, name := range candidates {
		err := c.try(ctx, shape, Choice{name, cmp.Or(asked.Image, imageFor(c.machine.Settings, shape, policy.KnownOf(shape))), asked.Runtime})
		if err == nil {
			return name, nil
		}
		if failure != nil {
			err = hint.With(fmt.Errorf("no backend can run it: %w; and %w", failure, err), "%s; or %s", hint.Of(failure), hint.Of(err))
		}
		failure = err
	}
	return "", failure
}

// wanted returns the backend that the flags and the settings ask for, which may be auto.
func wanted(settings state.Settings, asked Choice, shape launch.Shape) string {
	name := asked.Backend
	if shape.Kind == launch.Image && (name == "" || name == launch.Auto) {
		return launch.Container
	}
	if name == "" && asked.Image+asked.Runtime == "" {
		name = settings.Backend
	}
	name = cmp.Or(name, launch.Auto)
	if name == launch.Auto && asked.Image+asked.Runtime+settings.Runtime != "" {
		return launch.Container
	}
	return name
}

func (c *Chooser) try(ctx context.Context, shape launch.Shape, choice Choice) error {
	if shape.Docker != nil {
		choice.Image = shape.Docker.Image
	}
	err, known := c.tried[choice]
	if !known {
		switch choice.Backend {
		case launch.Native:
			err = native.Check(ctx)
		case launch.E2B:
			err = c.machine.CheckCloud(ctx)
		default:
			_, _, err = openBackend(ctx, c.machine, choice, shape, c.progress)
		}
		c.tried[choice] = err
	}
	switch {
	case err != nil || choice.Backend != launch.Native:
	case shape.Kind == launch.NPM:
		_, err = c.machine.Node(ctx)
	case shape.Kind == launch.PyPI, shape.Kind == launch.Project:
		_, err = c.machine.Uv()
	}
	return err
}

func (r *Recipe) chooseBackend(ctx context.Context) (err error) {
	asked := Choice{r.run.Where(), r.policy.Image, r.policy.Runtime}
	name := wanted(r.machine.Settings, asked, r.entry.Shape)
	// E2B as the default takes only what can work there.
	if name == launch.E2B && asked.Backend != launch.E2B {
		why := r.policy.StaysLocal(r.entry.Shape)
		if len(r.run.Secrets) > 0 {
			why = errors.New("--secret needs a local backend")
		}
		if why != nil {
			r.refused = append(r.refused, policy.Refusal{Value: "a move to E2B", Why: why})
			name, asked.Backend = launch.Auto, launch.Auto
		}
	}
	if name == launch.Auto {
		chooser := Chooser{r.machine, io.Discard, map[Choice]error{}}
		name, err = chooser.Choose(ctx, r.entry.Shape, asked)
	}
	r.policy.SetBackend(name)
	return err
}

func errNeedsEngine() error {
	return hint.With(errors.New("an image runs only on the container backend"), "use --backend container for it")
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/system"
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
	system   system.Reader
}

// NewChooser returns a Chooser that reports pulls to progress.
func NewChooser(m *machine.Machine, progress io.Writer) *Chooser {
	return &Chooser{m, progress, map[Choice]error{}, system.Follow(m.Dir.Home)}
}

// Choose returns the backend for a server, having made sure that it works here and pulled its image. A backend
// that is asked for is never exchanged for another.
func (c *Chooser) Choose(ctx context.Context, command launch.Command, asked Choice) (string, error) {
	candidates := []string{Wanted(c.machine.Settings, asked, command)}
	if !backend.Chosen(candidates[0]) {
		candidates = suited(command)
	} else if command.Kind == launch.Image && !backend.TraitsOf(candidates[0]).Images {
		return "", plan.ErrNeedsEngine
	}
	var failure error
	for _, name := range candidates {
		err := c.try(ctx, command, Choice{name, cmp.Or(asked.Image, imageFor(c.machine.Settings, command, policy.KnownOf(command))), asked.Runtime})
		if err == nil {
			return name, nil
		}
		if failure != nil {
			err = hint.With(fmt.Errorf("no backend can run it: %w; and %w", failure, err), "%s; or %s", hint.Of(failure), hint.Of(err))
		}
		failure = err
	}
	if !backend.Chosen(Wanted(c.machine.Settings, asked, command)) {
		failure = withOffer(failure, runtime.GOOS)
	}
	return "", failure
}

// withOffer adds to auto's failure the backends that this system has without an engine, and that auto never picks.
func withOffer(failure error, system string) error {
	for _, name := range backend.With(func(t backend.Traits) bool { return t.System == system }) {
		failure = hint.With(failure, "%s; or, with no engine, use %s: mcp-sandbox sandbox-all --backend %s", hint.Of(failure), backend.Label(name), name)
	}
	return failure
}

// Wanted returns the backend that the flags and the settings ask for, which may be auto.
func Wanted(settings state.Settings, asked Choice, command launch.Command) string {
	name := asked.Backend
	if name == "" && asked.Image+asked.Runtime == "" && command.Kind != launch.Image {
		name = settings.Backend
	}
	if !backend.Chosen(name) && (command.Kind == launch.Image || asked.Image+asked.Runtime+settings.Runtime != "") {
		return backend.Container
	}
	return name
}

// suited returns the backends that auto tries for a command, best first. A package is better off in an image, and
// the user's own code with the user's own programs.
func suited(command launch.Command) []string {
	images := backend.With(func(t backend.Traits) bool { return t.Automatic && t.Images })
	own := backend.With(func(t backend.Traits) bool { return t.Automatic && t.HostPrograms })
	switch interpreter := command.Interpreter(); {
	case command.Kind != launch.Host:
		return append(images, own...)
	case interpreter == "node", command.Runtime() != "", interpreter == "python" && strings.ContainsAny(command.Program, `/\`):
		return append(own, images...)
	}
	return own
}

// refuseImage refuses an image that the machine policy does not allow. Those that come with this program need no listing.
func refuseImage(ceiling system.Policy, command launch.Command, choice Choice) error {
	var usual state.Settings
	switch {
	case command.Docker != nil:
		return ceiling.RefuseImage(command.Docker.Image)
	case !backend.TraitsOf(choice.Backend).Images, slices.Contains([]string{usual.NodeImage(), usual.PythonImage(), usual.BrowserImage()}, choice.Image):
		return nil
	}
	return ceiling.RefuseImage(choice.Image)
}

func (c *Chooser) try(ctx context.Context, command launch.Command, choice Choice) error {
	ceiling, err := c.system()
	if err = cmp.Or(err, ceiling.RefuseBackend(choice.Backend), refuseImage(ceiling, command, choice)); err != nil {
		return err
	}
	if command.Docker != nil {
		choice.Image = command.Docker.Image
	}
	err, known := c.tried[choice]
	if !known {
		var d driver.Driver
		if d, err = all.New(choice.Backend, c.machine); err == nil {
			err = d.Check(ctx, driver.Request{Image: choice.Image, Runtime: choice.Runtime, Docker: command.Docker}, c.progress)
		}
		c.tried[choice] = err
	}
	switch {
	case err != nil || !backend.TraitsOf(choice.Backend).HostPrograms:
	case command.Kind == launch.NPM:
		_, err = c.machine.Node(ctx)
	case command.Kind == launch.PyPI, command.Kind == launch.Project:
		_, err = c.machine.Uv()
	}
	return err
}

// chooseBackend gives a backend to a launch whose policy has none.
func chooseBackend(ctx context.Context, m *machine.Machine, a *policy.Admitted) (err error) {
	command, asked := a.Invocation.Command, Choice{a.Run.Where(), a.Policy.Image, a.Policy.Runtime}
	name := Wanted(m.Settings, asked, command)
	ceiling, err := a.ReadSystem()
	if err != nil {
		return err
	}
	// The cloud as the default takes only what can work there.
	if !backend.TraitsOf(name).Local && !a.Run.InCloud() {
		why := cmp.Or(a.Policy.StaysLocal(command), ceiling.RefuseBackend(name))
		if len(a.Run.Secrets) > 0 {
			why = errors.New("--secret needs a local backend")
		}
		if why != nil {
			a.Refused = append(a.Refused, policy.Refusal{Value: "a move to E2B", Why: why})
			name, asked.Backend = backend.Auto, backend.Auto
		}
	}
	if !backend.Chosen(name) {
		chooser := NewChooser(m, io.Discard)
		chooser.system = a.ReadSystem
		name, err = chooser.Choose(ctx, command, asked)
	} else {
		err = ceiling.RefuseBackend(name) // before it is stored
	}
	a.Policy.SetBackend(name)
	return err
}

// imageFor returns the image that a command runs in, unless its policy names one.
func imageFor(settings state.Settings, command launch.Command, known policy.Known) string {
	if known.NeedsBrowser() {
		return settings.BrowserImage()
	}
	if command.Interpreter() == "python" {
		return settings.PythonImage()
	}
	return settings.NodeImage()
}

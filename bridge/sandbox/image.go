package sandbox

import (
	"context"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/plan"
)

// identifyWithin keeps a slow engine from holding up a client's handshake twice.
const identifyWithin = 2 * time.Second

// IdentifyImage notes in the inputs which image the entry's tag stands for now, so that its server can start asleep. That
// runs no container, which would keep a desktop engine from resting. Without an answer the server starts at once.
func IdentifyImage(ctx context.Context, in *plan.Inputs) {
	docker := in.Invocation.Command.Docker
	if docker == nil || in.Run.Name == "" || in.Policy.NeverSleeps() {
		return
	}
	d, _ := all.New(in.Policy.Backend, in.Machine) // a start reports what is wrong
	if images, ok := d.(driver.Images); ok {
		ctx, cancel := context.WithTimeout(ctx, identifyWithin)
		defer cancel()
		in.ImageID, _ = images.ImageID(ctx, docker.Image)
	}
}

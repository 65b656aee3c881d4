package container

import (
	"cmp"
	"context"
	"fmt"
)

// Describe names the engine that Open has found, for a bug report.
func (e *Engine) Describe(context.Context) string {
	name := "Docker"
	if e.info.BuildahVersion != "" {
		name = podman
	}
	return fmt.Sprintf("%s %s on %s, runtime %s, cgroup version %s",
		name, e.info.ServerVersion, e.info.OperatingSystem, cmp.Or(e.Runtime, e.info.DefaultRuntime), cmp.Or(e.info.CgroupVersion, "1"))
}

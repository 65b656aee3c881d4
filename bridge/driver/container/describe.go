package container

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

// Describe names the engine that Open has found, for a bug report.
func (e *Engine) Describe(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	name := "Docker"
	if version, err := e.api.ServerVersion(ctx); err != nil {
		name = "version"
	} else if len(version.Components) > 0 && strings.Contains(version.Components[0].Name, "Podman") {
		name = "Podman"
	}
	return fmt.Sprintf("%s %s on %s, runtime %s, cgroup version %s",
		name, e.info.ServerVersion, e.info.OperatingSystem, cmp.Or(e.Runtime, e.info.DefaultRuntime), cmp.Or(e.info.CgroupVersion, "1"))
}

package container

import (
	"cmp"
	"fmt"
)

// Describe names the engine that Open has found, for a bug report.
func (e *Engine) Describe() string {
	return fmt.Sprintf("version %s on %s, runtime %s, cgroup version %s",
		e.info.ServerVersion, e.info.OperatingSystem, cmp.Or(e.Runtime, e.info.DefaultRuntime), cmp.Or(e.info.CgroupVersion, "1"))
}

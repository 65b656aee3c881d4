package container

import "strings"

// snap reports whether the engine is Docker's snap. That keeps its data under /var/snap unless told otherwise, and
// takes the base snap that it runs on for the system.
func (e *Engine) snap() bool {
	return strings.HasPrefix(e.info.DockerRootDir, "/var/snap/") || strings.HasPrefix(e.info.OperatingSystem, "Ubuntu Core")
}

// securityOptions fits a container to the system's SELinux or AppArmor.
func (e *Engine) securityOptions() []string {
	// SELinux keeps a labelled container from every share, unless the user's files are given new labels. Every engine
	// is told so, since Podman before 4.6 does not say that it has SELinux. Without SELinux it means nothing.
	options := []string{"label=disable"}
	// Under this option AppArmor lets no process leave the snap's profile for a container's, so nothing would start.
	// The guest runs no program but itself, and sets the same flag on the server.
	if !e.snap() {
		options = append(options, "no-new-privileges")
	}
	return options
}

package container

import (
	"slices"
	"testing"
)

func TestSharesNeedNoLabelsAndGetNone(t *testing.T) {
	for name, fields := range map[string]string{
		"an engine that says it has SELinux": `"SecurityOptions": ["name=selinux"]`,
		"Podman 4.3, which never says so":    `"BuildahVersion": "1.28.2"`,
	} {
		host, _ := configFrom(t, fields, "")
		// Only an entry of Binds can have the z or Z that relabels its source.
		if !slices.Contains(host.SecurityOpt, "label=disable") || len(host.Binds) > 0 || len(host.Mounts) != 1 {
			t.Errorf("%s gets the options %q, the binds %q and the mounts %v", name, host.SecurityOpt, host.Binds, host.Mounts)
		}
	}
}

func TestOnlyTheSnapLeavesNoNewPrivilegesToTheGuest(t *testing.T) {
	for fields, want := range map[string]bool{
		`"OperatingSystem": "Ubuntu 24.04.1 LTS", "DockerRootDir": "/var/lib/docker"`:                        true,
		`"OperatingSystem": "Ubuntu 18.04.6 LTS", "DockerRootDir": "/var/snap/docker/common/var-lib-docker"`: false,
		`"OperatingSystem": "Ubuntu Core 24", "DockerRootDir": "/mnt/docker"`:                                false,
	} {
		if host, _ := configFrom(t, fields, ""); slices.Contains(host.SecurityOpt, "no-new-privileges") != want {
			t.Errorf("with %s the options are %q", fields, host.SecurityOpt)
		}
	}
}

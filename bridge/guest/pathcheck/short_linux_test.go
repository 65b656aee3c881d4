package pathcheck

import "testing"

func TestANameWithATildeIsOrdinaryOnlyOnLinuxsOwnFileSystems(t *testing.T) {
	// The first is a tmpfs. The second stands for any file system that is not known to lack short names.
	for dir, want := range map[string]bool{"/dev": false, "/proc": true} {
		if vacant, err := checkShort(dir + "/ABSENT~1"); vacant != want || err != nil {
			t.Errorf("in %s: vacant is %v: %v", dir, vacant, err)
		}
	}
}

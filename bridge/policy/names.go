package policy

import (
	"os"
	"strings"

	"mcp-sandbox/internal/state"
)

// Names returns the names of the stored policies, whether or not they can be read.
func Names(dir state.Dir) (names []string) {
	files, _ := os.ReadDir(dir.Path("servers"))
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".toml"); ok {
			names = append(names, name)
		}
	}
	return names
}

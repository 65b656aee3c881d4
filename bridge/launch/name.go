package launch

import (
	"fmt"
	"strings"

	"mcp-sandbox/internal/lazy"
)

const longestName = 64

var (
	unsafeInName = lazy.Regexp(`[^A-Za-z0-9._-]+`)
	deviceName   = lazy.Regexp(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// CheckName refuses a name that cannot be a file's name on every system.
func CheckName(name string) error {
	if name == "" || len(name) > longestName || unsafeInName().MatchString(name) || strings.ContainsAny(name[:1], ".-") {
		return fmt.Errorf("name %q must be up to %d letters, digits, dots, dashes or underscores, and start with no dot or dash", name, longestName)
	}
	return nil
}

// SafeName turns an entry's name into one that CheckName accepts, with room left for a suffix.
func SafeName(name string) string {
	name = strings.TrimLeft(unsafeInName().ReplaceAllString(name, "-"), ".-")
	name = strings.TrimRight(name[:min(len(name), longestName-16)], ".-")
	if name == "" || deviceName().MatchString(name) {
		return strings.TrimSuffix("server-"+name, "-")
	}
	return name
}

package review

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unicode"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// RefuseSpellings says why the mounts that Begin has returned would not hold. A mount covers one spelling of a name, and
// a share that ignores case lets .ENV go past it to the file. why says why the server's calls cannot be checked instead.
func RefuseSpellings(mounts []policy.Mount, why string) error {
	for _, m := range mounts {
		for _, share := range mounts {
			protects := m.Hidden && !share.Hidden || m.ReadOnly && !share.ReadOnly
			if protects && strings.HasPrefix(m.Path, share.Path+"/") && files.Within(m.Source, share.Source) && hasOtherSpelling(share.Source, m.Source) {
				return hint.With(fmt.Errorf("%s cannot be protected: its volume takes other spellings of that name, and %s", plain.Line(m.Source), why),
					"use Linux 5.19 or later without gVisor (on Windows: wsl --update), or do not share %s", plain.Line(share.Source))
			}
		}
	}
	return nil
}

// hasOtherSpelling takes it for granted on macOS and Windows, where even a volume that minds case has other Unicode forms or short names.
func hasOtherSpelling(share, file string) bool {
	if runtime.GOOS != "linux" {
		return true
	}
	other := share + strings.Map(otherCase, file[len(share):])
	a, _ := os.Lstat(file)
	b, err := os.Lstat(other)
	return other != file && err == nil && os.SameFile(a, b)
}

func otherCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

package userdata

import (
	"crypto/sha512"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/catalog"
	"mcp-sandbox/bridge/policy/owndata"
	"mcp-sandbox/internal/peek"
)

// packageFolder returns the folder from which a command ran its package without a sandbox, or "" if there is none.
func packageFolder(command launch.Command, npmCache string) string {
	dir, _ := policy.InstalledPackage(command)
	if command.Kind == launch.NPM {
		// npx keeps a folder for each spelling, so pkg and pkg@latest have different data.
		key := sha512.Sum512([]byte(strings.Join(slices.Sorted(slices.Values(command.Packages)), "\n")))
		dir = filepath.Join(npmCache, "_npx", fmt.Sprintf("%.8x", key), "node_modules", launch.PackageName(command.Packages[0]))
	}
	if _, err := os.Stat(dir); err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	return dir
}

// HadItsLogins reports whether npx has run this very command's package without a sandbox, and what is named after it can be
// no other kind of program's. A copy of the credentials in there then gives it nothing that it could not read.
func HadItsLogins(m *machine.Machine, command launch.Command) bool {
	return command.Kind == launch.NPM && owndata.OnlyAServers(launch.PackageName(command.Packages[0])) && packageFolder(command, m.NpmCache()) != ""
}

// original returns the first of the item's places that exists, or else the first that could.
func (d UserData) original(item policy.Carry) string {
	var places []string
	for _, from := range item.From {
		if rest, ok := strings.CutPrefix(from, "~/"); ok {
			places = append(places, filepath.Join(d.State.Home, rest))
		} else if rest, ok := strings.CutPrefix(from, catalog.Package); ok && d.Package != "" {
			if place := filepath.Join(d.Package, rest); !leadsOut(place, d.Package) {
				places = append(places, place)
			}
		} else if filepath.IsAbs(from) {
			places = append(places, from)
		}
	}
	for _, place := range places {
		if _, err := os.Stat(place); err == nil {
			return place
		}
	}
	if len(places) == 0 {
		return ""
	}
	return places[0]
}

// leadsOut reports whether place, or the folder that it would be made in, is a link out of a package. The package's
// author could have put it there.
func leadsOut(place, packageDir string) bool {
	target, err := peek.Real(place)
	if err != nil {
		return place != packageDir && leadsOut(filepath.Dir(place), packageDir)
	}
	top, _ := peek.Real(packageDir)
	rest, err := filepath.Rel(top, target)
	return err != nil || !filepath.IsLocal(rest)
}

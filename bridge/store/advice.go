package store

import (
	"slices"
	"strings"
)

// This file turns what a failed installer printed into the user's next step.

const (
	checkHost = "an install reaches a local host or an unusual port only if it is your registry, or if both the entry's packages and the server's policy name it; " +
		"otherwise install the server yourself, and name its script in the entry"
	checkName = "check the package's name and version in the entry"
	nameCA    = "name your network's certificate authority: mcp-sandbox config set ca FILE"
)

// forbidden is in the reason for a host that the machine policy denies.
const forbidden, askAdministrator = "the machine policy denies", "an install cannot reach that host either; only an administrator can change that"

func npmAdvice(output string) string {
	switch {
	case has(output, forbidden):
		return askAdministrator
	case has(output, "E404", "ETARGET"):
		return checkName
	case has(output, "E401", "E403", "ENEEDAUTH"):
		return "check the registry's token in ~/.npmrc"
	case has(output, "CERT", "SELF_SIGNED", "UNABLE_TO_"):
		return nameCA
	case has(output, "EALLOWGIT", "EALLOWREMOTE"):
		return "allow-git or allow-remote in ~/.npmrc forbids a package that the server needs"
	case has(output, "/bin/false"):
		return "git dependencies run code while they download, so they are refused while ~/.npmrc holds credentials; clone the server and name its script in the entry"
	case has(output, Refused):
		return checkHost
	case has(output, "ls-remote"):
		return "check the repository's address; a private one needs https and a login in its URL"
	}
	return "check that the registry can be reached; see registry and proxy in mcp-sandbox config get"
}

func uvAdvice(output string) string {
	output = strings.Join(strings.Fields(output), " ") // uv wraps its lines
	switch {
	case has(output, forbidden):
		return askAdministrator
	case has(output, "401 Unauthorized", "403 Forbidden", "authentication"):
		return "check the index's login in its URL, in uv.toml or in ~/.netrc"
	case has(output, "certificate", "UnknownIssuer"):
		return nameCA
	case has(output, "python-build-standalone", "No interpreter found"):
		return "install that Python with `uv python install`, or name an image that has it: mcp-sandbox config set images.python IMAGE"
	case has(output, "Distribution not found at: file"):
		return "an install sees only the project's own folder; make that dependency a member of its workspace"
	case has(output, "No solution found"):
		return checkName
	case has(output, "Git operation failed"):
		return "check the repository's address; a private one needs https and a login in its URL or in ~/.netrc, and a local one: mcp-sandbox allow NAME --host HOST:443"
	case has(output, "Failed to build"):
		return "a package has to be built and could not be; it may need a compiler or a library that the sandbox lacks"
	case has(output, Refused):
		return checkHost
	}
	return "check that the index can be reached; see python_index and proxy in mcp-sandbox config get"
}

func has(output string, anyOf ...string) bool {
	return slices.ContainsFunc(anyOf, func(words string) bool { return strings.Contains(output, words) })
}

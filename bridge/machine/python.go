package machine

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// Uv returns the user's own uv. Like any installer, it runs only in a sandbox.
func (m *Machine) Uv() (string, error) {
	if path := m.ownProgram("uv", ""); path != "" {
		return path, nil
	}
	return "", hint.With(errors.New("there is no uv on your PATH"), "install uv, or use --backend container")
}

// Python returns the Python that the user's uv would take: one of its own, or else the one on PATH.
func (m *Machine) Python(version string) string {
	if strings.ContainsAny(version, "<>~") {
		version = ""
	}
	version = strings.TrimLeft(version, "=")
	managed := newest("python3", version, filepath.Join(m.Dir.Home, ".local", "share", "uv", "python"), "cpython-*/bin")
	if managed != "" && (version == "" || hasVersion(managed, version)) {
		return peek.Resolved(managed)
	}
	parts := strings.Split(version, ".")
	versioned := "python" + strings.Join(parts[:min(2, len(parts))], ".") // as in python3.12
	return cmp.Or(m.ownProgram(versioned, version), m.ownProgram("python3", version), m.ownProgram("python", version))
}

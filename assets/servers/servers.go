// Package servers holds the catalog of known servers, which bridge/catalog reads. It imports nothing of the project.
package servers

import _ "embed"

//go:embed catalog.toml
var catalog string

// Catalog returns the text of catalog.toml.
func Catalog() string { return catalog }

# shellcheck shell=bash
# Source this to use the Go that go.mod's toolchain line names, even where Go is set to ignore that line.
# Releases and CI do, since older ones have known flaws in their standard library.
GOTOOLCHAIN=$(sed -n 's/^toolchain //p' "$(dirname "${BASH_SOURCE[0]}")/../go.mod")
export GOTOOLCHAIN
